//! Trainable rows.

use hivemem::binding::{self, CombinedGradients};
use hivemem::{DType, Duplicates, Optimizer};
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::{Exclusive, released};
use crate::convert::{Key, Options, inward};
use crate::error::Result;
use crate::lent::Lent;
use crate::rank::Rank;
use crate::store::{Init, Owners, Store};

type NewOptimizer = fn(f64) -> Optimizer;

const OPTIMIZERS: [(&str, NewOptimizer); 6] = [
    ("sgd", Optimizer::sgd),
    ("adagrad", Optimizer::adagrad),
    ("rmsprop", Optimizer::rms_prop),
    ("adam", Optimizer::adam),
    ("sparse_adam", Optimizer::sparse_adam),
    ("adamw", Optimizer::adam_w),
];
const DUPLICATES: [(&str, Duplicates); 3] =
    [("ddp", Duplicates::MeanOfRanks), ("mean", Duplicates::Mean), ("sum", Duplicates::Sum)];

#[pyclass(frozen, module = "hivemem._native")]
pub struct Embedding(Exclusive<hivemem::Embedding>);

#[pymethods]
impl Embedding {
    /// It starts with SGD, which has no state, since torch makes optimizers after modules. `sizes` are the
    /// rows, their width, and the ranks of all machines.
    #[new]
    fn new(
        py: Python,
        rank: &Rank,
        store: &Store,
        key: Key,
        sizes: [usize; 3],
        init: Init,
        owners: Option<Owners>,
    ) -> Result<Self> {
        let [rows, width, ranks] = sizes;
        let embedding = store.collective(py, rank, |store, rank| {
            let options = hivemem::Embedding::builder(inward(key), rows, width).optimizer(Optimizer::sgd(0.0));
            let options = match &owners {
                Some(Owners::Ranks(policy)) => options.policy(&policy.get().0),
                Some(Owners::Machines(shards)) => binding::sharded_embedding(options, shards.get().0.clone()),
                None => options,
            };
            options.gathered_from(ranks).init(init.for_dtype(DType::F32)).build(rank, store)
        })?;
        Ok(Self(Exclusive::new("the embedding", embedding)))
    }

    fn set_optimizer(&self, py: Python, rank: &Rank, store: &Store, options: Options) -> Result<()> {
        let chosen = optimizer_of(&options)?;
        self.0.with(|embedding| {
            store.collective(py, rank, |store, rank| binding::set_optimizer(embedding, rank, store, chosen))
        })
    }

    fn set_options(&self, options: Options) -> Result<()> {
        let chosen = optimizer_of(&options)?;
        self.0.with(|embedding| Ok(binding::set_optimizer_options(embedding, chosen)?))
    }

    fn forget_restored_state(&self) -> Result<()> {
        self.0.with(|embedding| {
            binding::forget_restored_state(embedding);
            Ok(())
        })
    }

    /// Gradients that have `counts` are ones that `take_combined` gave.
    fn add_gradients(&self, py: Python, ids: Lent, values: Lent, counts: Option<Lent>) -> Result<()> {
        released(py, || {
            let (ids, values) = (ids.ids()?, values.elements().typed()?);
            self.0.with(|embedding| {
                let Some(counts) = &counts else { return Ok(embedding.add_gradients(&ids, &values)?) };
                let combined = CombinedGradients { ids, counts: counts.ids()?, values: values.into_owned() };
                Ok(binding::add_combined(embedding, combined)?)
            })
        })
    }

    /// The IDs, the values and the counts.
    fn take_combined(&self, py: Python) -> Result<(Array, Array, Array)> {
        let combined = released(py, || self.0.with(|embedding| Ok(binding::take_combined(embedding))))?;
        Ok((combined.ids.into(), combined.values.into(), combined.counts.into()))
    }

    fn clear_gradients(&self) -> Result<()> {
        self.0.with(|embedding| {
            embedding.clear_gradients();
            Ok(())
        })
    }

    fn count_table_step(&self, py: Python) -> Result<Option<i64>> {
        released(py, || self.0.with(|embedding| Ok(binding::count_table_step(embedding)?)))
    }

    fn step_shard(&self, py: Python, rank: &Rank, table_step: Option<i64>) -> Result<()> {
        self.0.with(|embedding| rank.run(py, |rank| binding::step_shard(embedding, rank, table_step)))
    }

    fn step(&self, py: Python, rank: &Rank) -> Result<()> {
        self.0.with(|embedding| rank.run(py, |rank| embedding.step(rank)))
    }
}

fn optimizer_of(options: &Options) -> Result<(Optimizer, Duplicates)> {
    let mut optimizer = options.choice("kind", &OPTIMIZERS)?(options.get("lr")?);
    optimizer = options.get::<Option<f64>>("eps")?.into_iter().fold(optimizer, Optimizer::eps);
    optimizer = options.get::<Option<f64>>("alpha")?.into_iter().fold(optimizer, Optimizer::alpha);
    optimizer = options.get::<Option<f64>>("momentum")?.into_iter().fold(optimizer, Optimizer::momentum);
    if let Some([first, second]) = options.get::<Option<[f64; 2]>>("betas")? {
        optimizer = optimizer.betas(first, second);
    }
    Ok((optimizer.weight_decay(options.get("weight_decay")?), options.choice("duplicates", &DUPLICATES)?))
}

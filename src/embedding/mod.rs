//! Trainable rows, and their sparse optimizers.

mod gradients;
mod optimizer;
mod step;

use std::sync::Arc;

use gradients::Gradients;
pub use gradients::{CombinedGradients, Duplicates};
pub use optimizer::Optimizer;

use crate::error::{Error, Result};
use crate::group::Rank;
use crate::kernel::DType;
use crate::schema::{Key, Policy};
use crate::shard::Shards;
use crate::store::{Init, LastRestore, NewTensor, Store};
use crate::tensor::Tensor;

/// A table of `f32` rows that ranks train together.
///
/// Its weights and its optimizer's state are tensors of a [`Store`], so [`Store::checkpoint`] and
/// [`Store::restore`] cover both.
///
/// ```standalone_crate
/// use hivemem::{Embedding, Group, Init, Optimizer, Store};
///
/// Group::fork(2, |rank| {
///     let mut store = Store::new();
///     let builder = Embedding::builder("users", 1000, 2).init(Init::constant(1.0));
///     let mut users = builder.optimizer(Optimizer::sgd(0.5)).build(&rank, &mut store)?;
///     users.add_gradients(&[7], &[1.0, 2.0])?;
///     users.step(&rank)?;
///     assert_eq!(users.pull(&[7, 8])?, [0.5, 0.0, 1.0, 1.0]);
///     Ok(())
/// })?;
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Debug)]
pub struct Embedding {
    key: Key,
    weights: Tensor,
    states: Vec<Tensor>,
    steps: Option<Tensor>,
    /// Which of this machine's ranks updates each of the rows that it holds.
    policy: Policy,
    shards: Option<Arc<Shards>>,
    group: u64,
    owners: Vec<usize>,
    optimizer: Optimizer,
    duplicates: Duplicates,
    /// How many ranks' gradients a step has.
    ranks: usize,
    pending: Gradients,
    /// The number of the last step, if the optimizer counts them for the whole table.
    table_step: Option<i64>,
    last_restore: LastRestore,
}

/// The options of an [`Embedding`].
#[derive(Debug)]
#[must_use]
pub struct EmbeddingBuilder<'a> {
    key: Key,
    shape: [usize; 2],
    policy: Option<Policy>,
    init: Init<'a>,
    optimizer: Optimizer,
    duplicates: Duplicates,
    gathered_from: Option<usize>,
    shards: Option<Arc<Shards>>,
}

impl<'a> EmbeddingBuilder<'a> {
    /// What the weights start as. The default is the standard normal distribution, with seed 0.
    pub fn init(self, init: Init<'a>) -> Self {
        Self { init, ..self }
    }

    /// Who owns, and so updates, each row. The default is even ranges.
    pub fn policy(self, policy: &Policy) -> Self {
        Self { policy: Some(policy.clone()), ..self }
    }

    /// The optimizer. The default is Adam at a rate of 0.001.
    pub fn optimizer(self, optimizer: Optimizer) -> Self {
        Self { optimizer, ..self }
    }

    /// How a row's gradients are combined. By default they are summed within a rank and averaged over the ranks.
    pub fn duplicates(self, duplicates: Duplicates) -> Self {
        Self { duplicates, ..self }
    }

    /// Says that the program gathers the gradients of `ranks` ranks, of all machines, and adds each of them once on
    /// every machine. That keeps the machines' copies equal. Without it, a group of one machine of several is refused.
    pub fn gathered_from(self, ranks: usize) -> Self {
        Self { gathered_from: Some(ranks), ..self }
    }

    /// With `shards`, each machine has only its own rows, and must be given only their gradients.
    pub(crate) fn sharded(self, shards: Option<Arc<Shards>>) -> Self {
        Self { shards, ..self }
    }

    /// A collective that adds the weights to `store`, and each state as `NAME.STATE` in the same group.
    ///
    /// If the store has been [restored](Store::restore) from a checkpoint that has them, they start from that.
    pub fn build(self, rank: &Rank, store: &mut Store) -> Result<Embedding> {
        let checked = self.check(rank);
        let Self { key, shape, policy, init, optimizer, duplicates, gathered_from, shards } = self;
        let ranks = gathered_from.unwrap_or(rank.size());
        rank.agree(&format!("the making of embedding {key} ({optimizer:?}, {duplicates:?}, {ranks} ranks)"), checked)?;
        let policy = match (&shards, policy) {
            (Some(shards), _) => Policy::even(shards.own_rows(), rank.size())?,
            (None, policy) => policy.map_or_else(|| Policy::even(shape[0], rank.size()), Ok)?,
        };

        let keys = std::slice::from_ref(&key);
        let saved = store.read_restored(rank, &key, keys, shards.is_some())?;
        let new = NewTensor::new(DType::F32, &shape).init(init).policy(&policy).sharded(shards.clone());
        store.init_data(rank, &key, new).map_err(with_cure_for_a_taken_name)?;
        let mut embedding = Embedding {
            weights: store.tensor(&key)?.clone(),
            key: key.clone(),
            states: Vec::new(),
            steps: None,
            policy,
            shards,
            group: rank.state().group,
            owners: rank.members().into(),
            optimizer: Optimizer::sgd(0.0),
            duplicates,
            ranks,
            pending: Gradients::default(),
            table_step: None,
            last_restore: store.last_restore.clone(),
        };
        let written = store.write_restored(rank, keys, saved);
        match written.and_then(|()| embedding.set_optimizer(rank, store, optimizer, duplicates)) {
            Ok(()) => Ok(embedding),
            Err(error) => store.unmake(rank, keys).and(Err(error)),
        }
    }

    fn check(&self, rank: &Rank) -> Result<()> {
        self.optimizer.check()?;
        if self.shape[1] == 0 {
            return Err(Error::bad_argument("an embedding's rows need a width"));
        }
        if self.gathered_from == Some(0) {
            return Err(Error::bad_argument("an embedding's gradients are gathered from at least one rank"));
        }
        if self.gathered_from.is_none() && rank.global_size() != rank.size() {
            return Err(Error::bad_argument(format!(
                "only {} of the {} ranks are on this machine, so each machine would train another copy of embedding \
                 {}; train on one machine, or give every machine all ranks' gradients and set gathered_from",
                rank.size(),
                rank.global_size(),
                self.key
            )));
        }
        Ok(())
    }
}

fn with_cure_for_a_taken_name(error: Error) -> Error {
    let Error::AlreadyExists { what, .. } = error else { return error };
    let cure = "an embedding's tensors stay in their group when it is dropped, so give this one another name, or call \
                delete_data for each key of the earlier one's store when you are done with it";
    Error::AlreadyExists { what, cure: Some(cure.into()) }
}

impl Embedding {
    /// A table of `rows` rows of `width` values, with options.
    pub fn builder<'a>(key: impl Into<Key>, rows: usize, width: usize) -> EmbeddingBuilder<'a> {
        let (init, optimizer) = (Init::normal(0.0, 1.0, 0), Optimizer::adam(0.001));
        EmbeddingBuilder {
            key: key.into(),
            shape: [rows, width],
            policy: None,
            init,
            optimizer,
            duplicates: Duplicates::default(),
            gathered_from: None,
            shards: None,
        }
    }

    fn state_key(&self, name: &str) -> Key {
        self.key.with_name(format!("{}.{name}", self.key.name()))
    }

    fn state_keys(&self, optimizer: &Optimizer) -> Vec<Key> {
        optimizer.state_names().map(|name| self.state_key(name)).collect()
    }

    /// A collective that drops the optimizer's state, and starts another optimizer's. That is the state of the store's
    /// last restore, if the weights have not been trained since and the checkpoint has one of this kind.
    pub(crate) fn set_optimizer(
        &mut self,
        rank: &Rank,
        store: &mut Store,
        optimizer: Optimizer,
        duplicates: Duplicates,
    ) -> Result<()> {
        rank.agree(&format!("the choice for {} of {optimizer:?} and {duplicates:?}", self.key), optimizer.check())?;
        let (keys, shape) = (self.state_keys(&optimizer), self.weights.shape());
        let saved = store.read_restored(rank, &self.key, &keys, self.shards.is_some())?;
        self.state_keys(&self.optimizer).iter().try_for_each(|key| store.delete_data(rank, key))?;
        (self.states, self.steps, self.optimizer) = (Vec::new(), None, Optimizer::sgd(0.0));

        for (made, key) in keys.iter().enumerate() {
            let (dtype, shape) =
                if made < optimizer.states().len() { (DType::F32, shape) } else { (DType::I64, &shape[..1]) };
            let new = NewTensor::new(dtype, shape).graph_data(false).policy(&self.policy).sharded(self.shards.clone());
            if let Err(error) = store.init_data(rank, key, new).map_err(with_cure_for_a_taken_name) {
                return store.unmake(rank, &keys[..made]).and(Err(error));
            }
        }
        if let Err(error) = store.write_restored(rank, &keys, saved) {
            return store.unmake(rank, &keys).and(Err(error));
        }
        self.states = keys.iter().map(|key| store.tensor(key).cloned()).collect::<Result<_>>()?;
        self.steps = self.states.pop_if(|_| optimizer.counts_steps());
        (self.optimizer, self.duplicates, self.table_step) = (optimizer, duplicates, None);
        Ok(())
    }

    /// Changes the options, and keeps the state. Every rank must have the same at the next step.
    pub(crate) fn set_options(&mut self, optimizer: Optimizer, duplicates: Duplicates) -> Result<()> {
        optimizer.check()?;
        if !optimizer.state_names().eq(self.optimizer.state_names()) {
            return Err(Error::bad_argument(format!("embedding {} has another optimizer's state", self.key)));
        }
        (self.optimizer, self.duplicates) = (optimizer, duplicates);
        Ok(())
    }

    /// From now on, no optimizer starts from the state of the store's last restore.
    pub(crate) fn note_trained(&self) {
        self.last_restore.note_trained(&self.key);
    }

    /// The weights, to put in a dataset for a loader to gather.
    pub fn weights(&self) -> &Tensor {
        &self.weights
    }

    /// Copies the rows `ids`, in that order.
    pub fn pull(&self, ids: &[i64]) -> Result<Vec<f32>> {
        self.weights.pull(ids)
    }

    /// Notes a gradient for each of the rows `ids`, for the next step.
    pub fn add_gradients(&mut self, ids: &[i64], gradients: &[f32]) -> Result<()> {
        self.check_gradients(ids, gradients)?;
        ids.iter()
            .zip(gradients.chunks(self.weights.row_len()))
            .for_each(|(&id, gradient)| self.pending.add([id, 1], gradient));
        Ok(())
    }

    fn check_gradients(&self, ids: &[i64], gradients: &[f32]) -> Result<()> {
        self.weights.layout().check_values(ids.len(), gradients)?;
        self.weights.layout().check_ids(ids)?;
        Gradients::require_room(self.pending.rows.len() + ids.len(), self.weights.row_len())
    }

    /// Takes the noted gradients out, combined as a step would combine them if they were those of all ranks.
    pub(crate) fn take_combined(&mut self) -> CombinedGradients {
        let Gradients { rows, sums: mut values, .. } = std::mem::take(&mut self.pending);
        for (&[_, count], row) in rows.iter().zip(values.chunks_mut(self.weights.row_len())) {
            let divisor = self.duplicates.divisor(count, self.ranks);
            row.iter_mut().for_each(|value| *value /= divisor);
        }
        let (ids, counts) = rows.into_iter().map(|[id, count]| (id, count)).unzip();
        CombinedGradients { ids, counts, values }
    }

    /// Notes gradients that [`take_combined`](Self::take_combined) gave, so that a step applies them as they are.
    pub(crate) fn add_combined(&mut self, combined: CombinedGradients) -> Result<()> {
        let CombinedGradients { ids, counts, mut values } = combined;
        self.check_gradients(&ids, &values)?;
        for ((id, count), row) in ids.into_iter().zip(counts).zip(values.chunks_mut(self.weights.row_len())) {
            let divisor = self.duplicates.divisor(count, self.ranks);
            row.iter_mut().for_each(|value| *value *= divisor);
            self.pending.add([id, count], row);
        }
        Ok(())
    }

    /// Forgets the gradients that were noted since the last step.
    pub fn clear_gradients(&mut self) {
        self.pending.clear();
    }

    /// Changes the learning rate. Every rank must have the same at the next step.
    pub fn set_learning_rate(&mut self, learning_rate: f64) -> Result<()> {
        let mut changed = self.optimizer;
        changed.learning_rate = learning_rate;
        changed.check().map(|()| self.optimizer = changed)
    }
}

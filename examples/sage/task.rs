//! Node classification on a dataset: its features and splits, the training loop, and the test.

use fastrand::Rng;
use hivemem::{Batch, Dataset, Error, NeighborLoader, Rank, Reduce, Result, Seeds, Tensor};
use ndarray::Array2;

use super::Sage;

/// The seeds of one step, over all ranks.
const BATCH_SIZE: usize = 64;
const FANOUT: [i64; 2] = [10, 10];
const MOST_CLASSES: i64 = 100_000;

/// An epoch that has ended.
pub struct Epoch {
    /// From 1.
    pub number: u64,
    pub loss: f32,
    /// Over all ranks.
    pub batches: usize,
}

/// Some nodes' features, from whatever dtype they are stored in.
fn rows_of_x(data: &Dataset, nodes: &[i64]) -> Result<Vec<f32>> {
    let loader = NeighborLoader::builder(data).seeds(nodes).batch_size(usize::MAX).fanout([]).tensors(["x"]);
    let batch = loader.workers(0).build()?.epoch(0).next();
    batch.ok_or_else(|| Error::other("the graph has no nodes"))??.tensor("x")?.to_f32()
}

/// What is to be learnt from a dataset.
pub struct Task {
    features: usize,
    classes: usize,
    /// Whether the features look like counts of words, whose rows are best scaled to sum to 1.
    normalise: bool,
    train: Seeds,
    test: Seeds,
}

impl Task {
    pub fn new(data: &Dataset) -> Result<Self> {
        let (x, y) = (data.tensor("x")?, data.tensor("y")?);
        let classes = y.view()?.to_i64()?.into_iter().fold(0, i64::max).saturating_add(1);
        if y.row_len() != 1 || y.rows() != data.graph().num_nodes() || classes > MOST_CLASSES {
            return Err(Error::other(format!("y must hold one class for each node, below {MOST_CLASSES}")));
        }
        let some_nodes = Vec::from_iter(0..y.rows().min(1024) as i64);
        let normalise = rows_of_x(data, &some_nodes)?.iter().all(|&value| value >= 0.0);

        let part = |name: &str| {
            ["idx", "mask"].map(|end| format!("{name}_{end}")).into_iter().find(|key| data.store().contains(key))
        };
        let (train, test) = match (part("train"), part("test")) {
            (Some(train), Some(test)) => (train.into(), test.into()),
            _ => {
                eprintln!("the dataset has no train_idx and test_idx, so a random fifth of the nodes is tested on");
                let mut nodes = Vec::from_iter(0..y.rows() as i64);
                Rng::with_seed(0).shuffle(&mut nodes);
                let (test, train) = nodes.split_at(nodes.len().div_ceil(5));
                (train.into(), test.into())
            }
        };
        Ok(Self { features: x.row_len(), classes: classes as usize, normalise, train, test })
    }

    /// A collective that trains a model, and tells `report` of each epoch.
    pub fn fit(
        &self,
        rank: &Rank,
        data: &Dataset,
        epochs: u64,
        seed: u64,
        mut report: impl FnMut(Epoch),
    ) -> Result<Sage> {
        let loader = NeighborLoader::builder(data).tensors(["x", "y"]).random_seed(seed).shard(rank);
        let loader = loader.seeds(self.train.clone()).fanout(FANOUT).shuffle(true);
        let loader = loader.batch_size(BATCH_SIZE.div_ceil(rank.size())).build()?;

        // The ranks start from the same weights and take the same steps, so their models stay equal.
        let mut rng = Rng::with_seed(seed);
        let mut model = Sage::new(self.features, self.classes, &mut rng);
        let mut dropout = Rng::with_seed(rng.u64(..) ^ rank.index() as u64);
        // The gradient, the loss and the number of labelled seeds, each summed over the ranks.
        let (parameters, mut sums) = (model.parameters(), vec![0.0; model.parameters() + 2]);

        for epoch in 0..epochs {
            let (mut epoch_loss, mut epoch_seeds) = (0.0, 0.0);
            for batch in loader.epoch(epoch) {
                let batch = batch?;
                let (x, labels) = self.inputs(&batch)?;
                sums[parameters] = model.gradient(&batch.blocks()?, &x, &labels, &mut dropout, &mut sums[..parameters]);
                sums[parameters + 1] = labels.iter().filter(|&&label| label >= 0).count() as f32;
                rank.all_reduce(&mut sums, Reduce::Sum)?;
                model.step(&sums[..parameters], 1.0 / sums[parameters + 1].max(1.0));
                epoch_loss += sums[parameters];
                epoch_seeds += sums[parameters + 1];
            }
            let loss = epoch_loss / epoch_seeds;
            if !loss.is_finite() {
                return Err(Error::other(
                    "the loss is no number: x must be finite, and some training node needs a label",
                ));
            }
            report(Epoch { number: epoch + 1, loss, batches: loader.len() * rank.size() });
        }
        Ok(model)
    }

    /// A collective that gives every node's class.
    pub fn predict(&self, rank: &Rank, data: &Dataset, model: &Sage) -> Result<Tensor> {
        model.predict(rank, data.graph(), |ids| self.features(ids.len(), rows_of_x(data, ids)?))
    }

    /// A collective that gives the share of the test nodes whose class is their label.
    pub fn accuracy(&self, rank: &Rank, data: &Dataset, classes: &Tensor) -> Result<f64> {
        let tests =
            NeighborLoader::builder(data).seeds(self.test.clone()).fanout([]).tensors(["y"]).shard(rank).build()?;
        let mut counts = [0i64; 2];
        for batch in tests.epoch(0) {
            let batch = batch?;
            for (class, label) in classes.pull::<i64>(batch.n_id())?.into_iter().zip(batch.tensor("y")?.to_i64()?) {
                counts = [counts[0] + i64::from(class == label), counts[1] + i64::from(label >= 0)];
            }
        }
        rank.all_reduce(&mut counts, Reduce::Sum)?;
        if counts[1] == 0 {
            return Err(Error::other("no test node has a label"));
        }
        Ok(counts[0] as f64 / counts[1] as f64)
    }

    /// The features of the batch's nodes, and the labels of its seeds.
    fn inputs(&self, batch: &Batch) -> Result<(Array2<f32>, Vec<i64>)> {
        let x = self.features(batch.n_id().len(), batch.tensor("x")?.to_f32()?)?;
        Ok((x, batch.tensor("y")?.to_i64()?[..batch.batch_size()].to_vec()))
    }

    /// Some rows of `x`, as the model takes them.
    pub fn features(&self, rows: usize, values: Vec<f32>) -> Result<Array2<f32>> {
        let mut x = Array2::from_shape_vec((rows, self.features), values).map_err(Error::other)?;
        for mut row in x.rows_mut().into_iter().filter(|_| self.normalise) {
            row /= row.sum().max(1.0);
        }
        Ok(x)
    }
}

//! The model on the whole graph, layer by layer. Each rank computes the rows of one range of nodes
//! into a shared tensor, which is then frozen, and read in place by the step after.

use hivemem::{Aggregate, Element, Error, Graph, Init, NewTensor, Rank, Result, Store, Tensor};
use ndarray::{Array2, ArrayView2, s};

use super::{HIDDEN, Sage, likeliest};

/// The nodes that are computed at a time.
const BLOCK: usize = 1024;

impl Sage {
    /// A collective that gives the likeliest class of every node, from all its neighbours. `features`
    /// gives the rows of some nodes.
    pub fn predict(
        &self,
        rank: &Rank,
        graph: &Graph,
        features: impl Fn(&[i64]) -> Result<Array2<f32>>,
    ) -> Result<Tensor> {
        let (nodes, mut store) = (graph.num_nodes(), Store::new());
        let [first, second] = self.layers().map(Layer::new);
        let mean = |rows: &Tensor, ids: &[i64]| {
            matrix(ids.len(), graph.aggregate(None, rows, ids[0]..ids[0] + ids.len() as i64, Aggregate::Mean)?)
        };

        // A mean is linear, so the weights can come before it. Wide features are then read once for
        // each node, and only narrow rows for each edge.
        let messages =
            compute(&mut store, rank, "messages", [nodes, HIDDEN], |ids| Ok(features(ids)?.dot(&first.neighbours)))?;
        let hidden = compute(&mut store, rank, "hidden", [nodes, HIDDEN], |ids| {
            let sums = features(ids)?.dot(&first.own) + mean(&messages, ids)? + first.bias;
            Ok(sums.mapv_into(|value| value.max(0.0)))
        })?;
        let classes = compute(&mut store, rank, "classes", [nodes, 1], |ids| {
            let own = matrix(ids.len(), hidden.pull(ids)?)?;
            let scores = own.dot(&second.own) + mean(&hidden, ids)?.dot(&second.neighbours) + second.bias;
            Ok(Array2::from_shape_fn((ids.len(), 1), |(row, _)| likeliest(scores.row(row))))
        })?;
        ["messages", "hidden", "classes"].into_iter().try_for_each(|name| store.delete_data(rank, name))?;
        Ok(classes)
    }
}

/// A layer's weights, by what they apply to.
struct Layer<'a> {
    own: ArrayView2<'a, f32>,
    neighbours: ArrayView2<'a, f32>,
    bias: ArrayView2<'a, f32>,
}

impl<'a> Layer<'a> {
    fn new(weights: ArrayView2<'a, f32>) -> Self {
        let width = weights.nrows() / 2;
        let rows = |start: usize, len: usize| weights.slice_move(s![start..start + len, ..]);
        Self { own: rows(0, width), neighbours: rows(width, width), bias: rows(2 * width, 1) }
    }
}

/// A collective that makes a frozen tensor. `rows` gets runs of consecutive IDs, since by default each
/// rank owns one range.
fn compute<T: Element>(
    store: &mut Store,
    rank: &Rank,
    name: &str,
    shape: [usize; 2],
    rows: impl Fn(&[i64]) -> Result<Array2<T>>,
) -> Result<Tensor> {
    let fill = Init::with(|ids, out: &mut [T]| {
        for (ids, out) in ids.chunks(BLOCK).zip(out.chunks_mut(BLOCK * shape[1])) {
            out.iter_mut().zip(rows(ids)?).for_each(|(to, value)| *to = value);
        }
        Ok(())
    });
    store.init_data(rank, name, NewTensor::new(T::DTYPE, &shape).init(fill))?;
    store.freeze(rank, name)?;
    store.tensor(name).cloned()
}

fn matrix(rows: usize, values: Vec<f32>) -> Result<Array2<f32>> {
    Array2::from_shape_vec((rows, HIDDEN), values).map_err(Error::other)
}

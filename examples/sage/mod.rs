//! GraphSAGE with two mean layers, its gradient, and Adam. Nothing here is particular to hivemem
//! but the layout of a batch. Training and inference, which are, have files of their own.

mod infer;
mod task;

use fastrand::Rng;
use hivemem::Block;
use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut2, Axis, s};
use serde::{Deserialize, Serialize};
pub use task::Task;

const HIDDEN: usize = 64;
const DROPOUT: f32 = 0.5;
const LEARNING_RATE: f32 = 0.01;
const WEIGHT_DECAY: f32 = 5e-4;

/// The edges that one layer averages over, as a [`Block`] has them.
pub struct Hop<'a> {
    pub indptr: &'a [i64],
    pub indices: &'a [i64],
}

impl<'a> Hop<'a> {
    pub fn of(block: Block<'a>) -> Self {
        Self { indptr: block.indptr(), indices: block.indices() }
    }

    /// The nodes that get an output.
    fn nodes(&self) -> usize {
        self.indptr.len() - 1
    }

    /// Each edge's source and destination, and its share of that destination's mean.
    fn edges(&self) -> impl Iterator<Item = (usize, usize, f32)> {
        (0..self.nodes()).flat_map(|to| {
            let neighbors = &self.indices[self.indptr[to] as usize..self.indptr[to + 1] as usize];
            neighbors.iter().map(move |&from| (from as usize, to, 1.0 / neighbors.len() as f32))
        })
    }

    /// For each node with an output: its own row, the mean of its neighbours' rows, and a 1 for the bias.
    pub fn inputs(&self, h: ArrayView2<'_, f32>) -> Array2<f32> {
        let (nodes, width) = (self.nodes(), h.ncols());
        let mut inputs = Array2::zeros((nodes, 2 * width + 1));
        inputs.slice_mut(s![.., ..width]).assign(&h.slice(s![..nodes, ..]));
        for (from, to, share) in self.edges() {
            inputs.slice_mut(s![to, width..2 * width]).scaled_add(share, &h.row(from));
        }
        inputs.column_mut(2 * width).fill(1.0);
        inputs
    }

    /// The gradient for the `rows` rows of `h`, from that for [`inputs`](Self::inputs).
    fn backward(&self, d_inputs: &Array2<f32>, rows: usize) -> Array2<f32> {
        let width = d_inputs.ncols() / 2;
        let mut d_h = Array2::zeros((rows, width));
        d_h.slice_mut(s![..self.nodes(), ..]).assign(&d_inputs.slice(s![.., ..width]));
        for (from, to, share) in self.edges() {
            d_h.row_mut(from).scaled_add(share, &d_inputs.slice(s![to, width..2 * width]));
        }
        d_h
    }
}

/// The class with the highest score.
pub fn likeliest(scores: ArrayView1<'_, f32>) -> i64 {
    (0..).zip(scores).max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |best| best.0)
}

/// Both layers' weights lie in one array, so that a gradient takes one all-reduce.
#[derive(Serialize, Deserialize)]
pub struct Sage {
    shapes: [(usize, usize); 2],
    weights: Vec<f32>,
    /// Adam's running means of the gradient and of its square.
    moments: Vec<[f32; 2]>,
    steps: i32,
}

impl Sage {
    pub fn new(features: usize, classes: usize, rng: &mut Rng) -> Self {
        let shapes = [(2 * features + 1, HIDDEN), (2 * HIDDEN + 1, classes)];
        let mut weights = Vec::new();
        for (rows, columns) in shapes {
            let bound = ((rows / 2).max(1) as f32).sqrt().recip();
            weights.extend((0..rows * columns).map(|_| bound * (2.0 * rng.f32() - 1.0)));
        }
        Self { shapes, moments: vec![[0.0; 2]; weights.len()], weights, steps: 0 }
    }

    pub fn parameters(&self) -> usize {
        self.weights.len()
    }

    pub fn layers(&self) -> [ArrayView2<'_, f32>; 2] {
        let parts: [_; 2] = self.weights.split_at(self.shapes[0].0 * HIDDEN).into();
        [0, 1].map(|i| ArrayView2::from_shape(self.shapes[i], parts[i]).expect("the weights have these shapes"))
    }

    /// Writes the gradient of the seeds' summed cross-entropy, and gives that sum. Seeds with a
    /// negative label count for nothing.
    pub fn gradient(&self, blocks: &[Block], x: &Array2<f32>, labels: &[i64], rng: &mut Rng, out: &mut [f32]) -> f32 {
        let ([first, second], outer, inner) = (self.layers(), Hop::of(blocks[0]), Hop::of(blocks[1]));
        let first_inputs = outer.inputs(x.view());
        let mut hidden = first_inputs.dot(&first);
        // The slope of ReLU and dropout together.
        let slope = hidden.mapv(|value| if value > 0.0 && rng.f32() >= DROPOUT { 1.0 / (1.0 - DROPOUT) } else { 0.0 });
        hidden *= &slope;
        let second_inputs = inner.inputs(hidden.view());

        let (mut d_scores, mut loss) = (second_inputs.dot(&second), 0.0);
        for (mut row, &label) in d_scores.axis_iter_mut(Axis(0)).zip(labels) {
            let Ok(label) = usize::try_from(label) else {
                row.fill(0.0);
                continue;
            };
            let largest = row.fold(f32::MIN, |a, &b| a.max(b));
            let log_sum = largest + row.fold(0.0, |sum, score| sum + (score - largest).exp()).ln();
            loss += log_sum - row[label];
            row.mapv_inplace(|score| (score - log_sum).exp());
            row[label] -= 1.0;
        }
        let d_hidden = inner.backward(&d_scores.dot(&second.t()), hidden.nrows()) * slope;

        let parts: [_; 2] = out.split_at_mut(first.len()).into();
        let gradients = [first_inputs.t().dot(&d_hidden), second_inputs.t().dot(&d_scores)];
        for (part, gradient) in parts.into_iter().zip(gradients) {
            ArrayViewMut2::from_shape(gradient.dim(), part).expect("`out` is as long as the weights").assign(&gradient);
        }
        loss
    }

    /// One step of Adam along `gradient * scale`.
    pub fn step(&mut self, gradient: &[f32], scale: f32) {
        const BETAS: [f32; 2] = [0.9, 0.999];
        self.steps += 1;
        let corrections = BETAS.map(|beta| 1.0 - beta.powi(self.steps));
        for ((weight, [mean, square]), gradient) in self.weights.iter_mut().zip(&mut self.moments).zip(gradient) {
            let gradient = gradient * scale + WEIGHT_DECAY * *weight;
            *mean += (1.0 - BETAS[0]) * (gradient - *mean);
            *square += (1.0 - BETAS[1]) * (gradient * gradient - *square);
            *weight -= LEARNING_RATE * (*mean / corrections[0]) / ((*square / corrections[1]).sqrt() + 1e-8);
        }
    }
}

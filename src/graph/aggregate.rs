//! The sum, mean or maximum of each node's neighbours' rows, for inference on the whole graph.

use std::ops::Range;

use super::neighbors::{Aggregate, Neighbors, Rows, total_dtype};
use super::{Csc, Graph};
use crate::error::{Error, Result};
use crate::kernel::Element;
use crate::os::memory::budget;
use crate::tensor::{Tensor, first_out_of_range};

impl Graph {
    /// For each of `nodes`, the sum, mean or maximum of the rows of `tensor` at the sources of its in-edges. A
    /// node with none gets zeros.
    ///
    /// `tensor` has a row of floats for each node of the source type. `T` is `f64` if they are, and
    /// otherwise `f32`. Rows are added in the order of edge IDs, on the calling thread. A frozen
    /// tensor is read where it lies, and any other is pulled a few rows at a time, as is one with a
    /// pull handler.
    ///
    /// ```
    /// use hivemem::{Aggregate, Graph, Tensor};
    ///
    /// let graph = Graph::from_edges(3, &[0, 2, 0], &[1, 1, 2])?;
    /// let x = Tensor::frozen(&[3, 1], &[1f32, 10.0, 4.0])?;
    /// assert_eq!(graph.aggregate::<f32>(None, &x, 0..3, Aggregate::Mean)?, [0.0, 2.5, 1.0]);
    /// # Ok::<(), hivemem::Error>(())
    /// ```
    pub fn aggregate<'t, T: Element>(
        &self,
        edge_type: impl Into<Option<&'t str>>,
        tensor: &Tensor,
        nodes: Range<i64>,
        how: Aggregate,
    ) -> Result<Vec<T>> {
        let aggregation = Aggregation::new::<T>(self.csc(edge_type.into())?, tensor, nodes, how)?;
        budget::require(aggregation.len().saturating_mul(size_of::<T>()), "the aggregated rows")?;
        let mut out = vec![T::default(); aggregation.len()];
        aggregation.run(&mut out).map(|()| out)
    }

    /// Like [`aggregate`](Self::aggregate), into a buffer of exactly the right length.
    pub fn aggregate_into<'t, T: Element>(
        &self,
        edge_type: impl Into<Option<&'t str>>,
        tensor: &Tensor,
        nodes: Range<i64>,
        how: Aggregate,
        out: &mut [T],
    ) -> Result<()> {
        Aggregation::new::<T>(self.csc(edge_type.into())?, tensor, nodes, how)?.run(out)
    }
}

/// Arguments that fit each other.
struct Aggregation<'a> {
    csc: Csc<'a>,
    tensor: &'a Tensor,
    nodes: Range<usize>,
    how: Aggregate,
}

impl<'a> Aggregation<'a> {
    fn new<T: Element>(csc: Csc<'a>, tensor: &'a Tensor, nodes: Range<i64>, how: Aggregate) -> Result<Self> {
        let (label, dtype) = (&tensor.layout().label, tensor.dtype());
        let sum = total_dtype(tensor.layout())?;
        if T::DTYPE != sum {
            return Err(Error::wrong_dtype(format_args!("the output for {dtype} rows"), sum, T::DTYPE));
        }
        if tensor.shape().first() != Some(&csc.sources) {
            let expected = format!("{} rows, one for each node of the source type", csc.sources);
            return Err(Error::wrong_shape(label, expected, format!("shape {:?}", tensor.shape())));
        }
        if nodes.is_empty() {
            return Ok(Self { csc, tensor, nodes: 0..0, how });
        }
        let (ends, count) = ([nodes.start, nodes.end - 1], csc.destinations());
        if let Some(end) = first_out_of_range(&ends, count) {
            return Err(Error::out_of_range(format!("nodes {nodes:?}"), ends[end], "their type", count, "nodes"));
        }
        Ok(Self { csc, tensor, nodes: nodes.start as usize..nodes.end as usize, how })
    }

    fn len(&self) -> usize {
        self.nodes.len().saturating_mul(self.tensor.row_len())
    }

    fn run<T: Element>(&self, out: &mut [T]) -> Result<()> {
        if out.len() != self.len() {
            let expected = format!("{} rows of {} elements", self.nodes.len(), self.tensor.row_len());
            return Err(Error::wrong_shape("the output", expected, format!("{} elements", out.len())));
        }
        let neighbors = Neighbors { indptr: self.csc.indptr, indices: self.csc.indices, weights: None };
        T::fill_bytes(out, |out| neighbors.aggregate(Rows::of(self.tensor), self.how, self.nodes.start, out))
    }
}

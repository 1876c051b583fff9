//! The kernels of a training step, over another runtime's arrays and on its number of threads.

use bytemuck::{cast_slice_mut, try_cast_slice};

use super::elements::Elements;
pub use crate::batch::{BlockPointers, BlockSize, pointers};
use crate::error::{Error, Result};
use crate::graph::{Aggregate, Ids, Neighbors, Rows, total_dtype};
use crate::kernel::gather::copy_past_the_cache;
use crate::kernel::{DType, training};
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel;
use crate::random::{self, Rng};
use crate::tensor::{Layout, Tensor, convert_floats, first_out_of_range};

/// Threads take pieces of an output of about this many bytes.
const PIECE: usize = 256 << 10;
/// An output of this size has left the cache before it is read.
const BEYOND_THE_CACHE: usize = 16 << 20;

/// The rows that are combined.
#[derive(Clone, Copy)]
pub enum Table<'a> {
    /// A tensor's, wherever they lie.
    Shared(&'a Tensor),
    /// Another runtime's, with their shape.
    Lent(Elements<'a>, &'a [usize]),
}

/// Row `i` of an output has the neighbours `indices[indptr[i]..indptr[i + 1]]`.
#[derive(Clone, Copy)]
pub struct NeighborLists<'a>(Neighbors<'a>);

impl<'a> NeighborLists<'a> {
    /// The pointers and the indices have 32 or 64 bits. There may be a weight for each index.
    pub fn new(indptr: Elements<'a>, indices: Elements<'a>, weights: Option<&'a [f32]>) -> Result<Self> {
        let (indptr, indices) = (ids(indptr)?, ids(indices)?);
        let is_rising = (1..indptr.len()).all(|at| indptr.get(at - 1) <= indptr.get(at));
        if indptr.len() == 0 || !is_rising || indptr.get(indptr.len() - 1) > indices.len() {
            let reason = format!("a block's pointers must rise, and lie within its {} indices", indices.len());
            return Err(Error::bad_argument(reason));
        }
        if let Some(weights) = weights
            && weights.len() != indices.len()
        {
            return Err(Error::wrong_shape(
                "the weights",
                format!("one for each of {} edges", indices.len()),
                weights.len(),
            ));
        }
        Ok(Self(Neighbors { indptr, indices, weights }))
    }

    fn rows(&self) -> usize {
        self.0.indptr.len() - 1
    }

    /// Checks that `out` has a row of so many bytes for each list, and has `work` fill it piece by piece. `work` gets
    /// scratch space, and the number of the piece's first row.
    fn fill(
        &self,
        out: &mut [u8],
        row_bytes: usize,
        threads: usize,
        work: impl Fn(&mut Buffer<u8>, usize, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<()> {
        if self.rows().checked_mul(row_bytes) != Some(out.len()) {
            let expected = format!("{} rows of {row_bytes} bytes", self.rows());
            return Err(Error::wrong_shape("the output", expected, format!("{} bytes", out.len())));
        }
        if out.is_empty() {
            return Ok(());
        }
        let rows = PIECE.div_ceil(row_bytes);
        let pieces = (0..).step_by(rows).zip(out.chunks_mut(rows * row_bytes));
        let scratch = || Buffer::new("a kernel's scratch space");
        parallel::map_with(threads.max(1), pieces, scratch, |scratch, (first, out)| work(scratch, first, out)).map(drop)
    }

    /// Combines the rows of `table` into `out`, which holds floats of `out_dtype`.
    pub fn aggregate(
        &self,
        table: Table,
        how: Aggregate,
        (out, out_dtype): (&mut [u8], DType),
        threads: usize,
    ) -> Result<()> {
        let lent_layout;
        let (layout, rows) = match table {
            Table::Shared(tensor) => (tensor.layout(), Rows::of(tensor)),
            Table::Lent(elements, shape) => {
                lent_layout = Layout::new("the table of rows", elements.dtype, shape)?;
                lent_layout.check_len(lent_layout.rows(), elements.bytes.len() / elements.dtype.size())?;
                check_floats(elements.bytes, elements.dtype)?;
                (&lent_layout, Rows::InPlace(&lent_layout, elements.bytes))
            }
        };
        let total = total_dtype(layout)?;
        check_floats(out, out_dtype)?;
        let is_large = out.len() >= BEYOND_THE_CACHE;
        self.fill(out, layout.row_len() * out_dtype.size(), threads, |totals, first, out| {
            if out_dtype == total && !is_large {
                return self.0.aggregate(rows, how, first, out);
            }
            totals.resize(out.len() / out_dtype.size() * total.size())?;
            self.0.aggregate(rows, how, first, totals)?;
            match out_dtype == total {
                true => copy_past_the_cache(totals, out),
                false => convert_floats((totals, total), (out, out_dtype)),
            }
            Ok(())
        })
    }

    /// For each list, sums its neighbours' rows of `values`, in just the columns where its own row of `own` equals the
    /// neighbour's of `others`. With no values it counts those neighbours. All rows have this width.
    ///
    /// The gradient of a maximum takes this twice: to count the ties, and then to share the gradient out among them.
    pub fn sum_where_equal(
        &self,
        [own, others]: [&[f32]; 2],
        values: Option<&[f32]>,
        width: usize,
        out: &mut [f32],
        threads: usize,
    ) -> Result<()> {
        if own.len() != out.len() || values.is_some_and(|values| values.len() != others.len()) {
            return Err(Error::bad_argument("the arrays of a maximum's gradient differ in size"));
        }
        let (Neighbors { indptr, indices, .. }, count) = (self.0, others.len() / width.max(1));
        self.fill(cast_slice_mut(out), width * size_of::<f32>(), threads, |_, first, out| {
            out.fill(0);
            for (node, total) in (first..).zip(cast_slice_mut(out).chunks_exact_mut(width)) {
                for other in (indptr.get(node)..indptr.get(node + 1)).map(|at| indices.get(at)) {
                    if other >= count {
                        return Err(Error::out_of_range("a block's index", other as i64, "the table", count, "rows"));
                    }
                    let (own, columns) = (&own[node * width..][..width], other * width..(other + 1) * width);
                    let values = values.map(|values| &values[columns.clone()]);
                    training::add_where_equal(total, own, &others[columns], values);
                }
            }
            Ok(())
        })
    }
}

fn check_floats(bytes: &[u8], dtype: DType) -> Result<()> {
    if dtype.is_float() && (bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(dtype.size())) {
        return Ok(());
    }
    Err(Error::bad_argument("rows are combined from and into aligned arrays of floats"))
}

fn ids(elements: Elements<'_>) -> Result<Ids<'_>> {
    let misaligned = |_| Error::bad_argument("a block's arrays must be aligned");
    match elements.dtype {
        _ if elements.bytes.is_empty() => Ok(Ids::Wide(&[])),
        DType::I32 => try_cast_slice(elements.bytes).map(Ids::Narrow).map_err(misaligned),
        DType::I64 => try_cast_slice(elements.bytes).map(Ids::Wide).map_err(misaligned),
        other => Err(Error::wrong_dtype("a block's array", "integer", other)),
    }
}

/// The positions of `nodes`, grouped by node and in their own order within a group.
pub struct Grouped {
    /// Where each of the nodes' groups begins, and where the last ends.
    pub indptr: Vec<i64>,
    /// The positions.
    pub order: Vec<i64>,
}

/// Groups the ends of some edges, which are below `count`.
pub fn group_by_node(nodes: &[i64], count: usize) -> Result<Grouped> {
    if let Some(at) = first_out_of_range(nodes, count) {
        return Err(Error::out_of_range(format!("edge {at}"), nodes[at], "its end's type", count, "nodes"));
    }
    budget::require_for_heap(size_of_val(nodes).saturating_add(count.saturating_mul(8)), "grouping edges")?;
    // Each node's pointer is kept one place on while it moves from the start of its group to the end.
    let (mut indptr, mut order) = (vec![0i64; count + 2], vec![0; nodes.len()]);
    nodes.iter().for_each(|&node| indptr[node as usize + 2] += 1);
    (2..indptr.len()).for_each(|at| indptr[at] += indptr[at - 1]);
    for (&node, position) in nodes.iter().zip(0..) {
        let next = &mut indptr[node as usize + 1];
        order[*next as usize] = position;
        *next += 1;
    }
    indptr.pop();
    Ok(Grouped { indptr, order })
}

/// ReLU and then dropout, in place. Each value stays with the chance `kept`, by draws that follow from `seed` alone.
pub fn relu_and_drop(values: &mut [f32], kept: f32, seed: u64, threads: usize) -> Result<()> {
    let pieces = (0..).zip(values.chunks_mut(PIECE / size_of::<f32>()));
    parallel::for_each(threads.max(1), pieces, |(piece, values)| {
        training::relu_and_drop(values, kept, &mut Rng::new(random::key([seed, piece])));
        Ok(())
    })
}

//! The kernels of a training step, and the memory that it reuses.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use hivemem::binding::{
    self, BlockPointers, Elements, Grouped, LentTensor, NeighborLists, Table, change_elements, invalid,
};
use hivemem::{DType, Element};
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::array::Array;
use crate::call::released;
use crate::convert::{self, AGGREGATES, choose};
use crate::error::Result;
use crate::lent::Lent;
use crate::tensor::Tensor;

#[pyclass(frozen, module = "hivemem._native")]
pub struct Buffers {
    buffers: binding::Buffers,
    most_idle: usize,
}

#[pymethods]
impl Buffers {
    #[new]
    fn new(most_idle: usize) -> Self {
        Self { buffers: binding::Buffers::new(most_idle), most_idle }
    }

    /// A copy starts with no memory.
    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (usize,)) {
        (py.get_type::<Self>(), (self.most_idle,))
    }

    fn empty(&self, py: Python, shape: Vec<usize>, dtype: &str) -> Result<Array> {
        let dtype = convert::dtype(dtype)?;
        released(py, || Ok(self.buffers.empty(dtype, &shape)?.into()))
    }

    fn gather(&self, py: Python, values: Lent, ids: Lent, threads: usize) -> Result<Array> {
        released(py, || {
            let tensor = LentTensor::new(values.dtype, &values.shape, values.changing_bytes())?;
            Ok(self.buffers.gather(&tensor, &ids.integers()?, threads)?.into())
        })
    }
}

/// The OpenMP runtime that a loaded library uses, if it uses one.
#[pyclass(frozen, module = "hivemem._native")]
pub struct OpenMp(Option<binding::OpenMp>);

#[pymethods]
impl OpenMp {
    #[new]
    fn new(library: PathBuf) -> Self {
        Self(CString::new(library.as_os_str().as_bytes()).ok().and_then(|path| binding::OpenMp::of_library(&path)))
    }

    fn __bool__(&self) -> bool {
        self.0.is_some()
    }

    /// From now on the calling thread's parallel loops use it. Gives the one that they used before.
    fn borrow(&self) -> Self {
        Self(binding::OpenMp::borrow(self.0))
    }
}

fn change_floats(array: &mut Lent, change: impl FnOnce(&mut [f32]) -> hivemem::Result<()>) -> Result<()> {
    if array.dtype != f32::DTYPE {
        return Err(invalid(format!("the kernel writes float32 values, and not {}", array.dtype)).into());
    }
    Ok(change_elements::<f32>(array.bytes_mut()?, change)?)
}

fn lists<'a>(indptr: &'a Lent, indices: &'a Lent, weights: Option<&'a [f32]>) -> Result<NeighborLists<'a>> {
    Ok(NeighborLists::new(indptr.elements(), indices.elements(), weights)?)
}

#[derive(FromPyObject)]
pub enum GivenTable {
    Shared(Py<Tensor>),
    Lent(Lent),
}

/// `lists` are the pointers, the indices and the weights.
#[pyfunction]
pub fn aggregate(
    py: Python,
    table: GivenTable,
    lists: (Lent, Lent, Option<Lent>),
    how: &str,
    mut out: Lent,
    threads: usize,
) -> Result<()> {
    let (how, (indptr, indices, weights)) = (choose("how", how, &AGGREGATES)?, lists);
    released(py, || {
        let weights = weights.as_ref().map(|weights| weights.elements().typed::<f32>()).transpose()?;
        let (lists, dtype): (_, DType) = (self::lists(&indptr, &indices, weights.as_deref())?, out.dtype);
        let table = match &table {
            GivenTable::Shared(tensor) => Table::Shared(&tensor.get().0),
            GivenTable::Lent(array) => Table::Lent(array.elements(), &array.shape),
        };
        Ok(lists.aggregate(table, how, (out.bytes_mut()?, dtype), threads)?)
    })
}

/// `rows` are the lists' own, their neighbours', and the values to sum.
#[pyfunction]
pub fn sum_where_equal(
    py: Python,
    rows: (Lent, Lent, Option<Lent>),
    lists: (Lent, Lent),
    mut out: Lent,
    threads: usize,
) -> Result<()> {
    let ((own, others, values), width) = (rows, out.shape.iter().skip(1).product());
    released(py, || {
        let (own, others) = (own.elements().typed::<f32>()?, others.elements().typed::<f32>()?);
        let values = values.as_ref().map(Lent::elements).map(Elements::typed::<f32>).transpose()?;
        let lists = self::lists(&lists.0, &lists.1, None)?;
        change_floats(&mut out, |out| lists.sum_where_equal([&own, &others], values.as_deref(), width, out, threads))
    })
}

#[pyfunction]
pub fn relu_and_drop(py: Python, mut values: Lent, kept: f32, seed: u64, threads: usize) -> Result<()> {
    released(py, || change_floats(&mut values, |values| binding::relu_and_drop(values, kept, seed, threads)))
}

/// The pointers of `count` nodes, and the order that groups `nodes` unless they are sorted.
#[pyfunction]
pub fn group_by_node(py: Python, nodes: Lent, count: usize) -> Result<(Array, Option<Array>)> {
    released(py, || {
        let nodes = nodes.integers()?;
        if let Some(indptr) = binding::pointers(&nodes, count)? {
            return Ok((indptr.into(), None));
        }
        let Grouped { indptr, order } = binding::group_by_node(&nodes, count)?;
        Ok((indptr.into(), Some(order.into())))
    })
}

/// The pointers that an edge type's blocks share, and each block's sources, destinations and edges.
#[pyfunction]
pub fn blocks(py: Python, expanded: Lent, counts: [Vec<usize>; 3]) -> Result<(Array, Vec<[usize; 3]>)> {
    let [edges, sources, destinations] = &counts;
    released(py, || {
        let BlockPointers { indptr, sizes } = BlockPointers::new(&expanded.integers()?, edges, sources, destinations)?;
        Ok((indptr.into(), sizes.iter().map(|size| [size.sources, size.destinations, size.edges]).collect()))
    })
}

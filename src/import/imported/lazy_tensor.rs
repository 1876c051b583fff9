//! A tensor of an imported graph, which is read only when the dataset is written.

use std::rc::Rc;

use super::id_list::IdList;
use super::tensor_sink::TensorSink;
use crate::error::Result;
use crate::kernel::{DType, Element};

/// What a tensor belongs to, by the position of a type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Owner {
    Nodes(usize),
    Edges(usize),
    /// It concerns a type, and has no row for each member: a list of training nodes, say.
    AboutNodes(usize),
    AboutEdges(usize),
    Nothing,
}

/// A tensor whose elements go from their file to the dataset's without being held.
#[derive(Clone)]
pub(crate) struct LazyTensor {
    pub name: String,
    pub owner: Owner,
    /// Its dtype, unless the user asks for another.
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub read: Rc<ElementReader>,
    /// Whether it is a part of a list of names that the import has made itself.
    pub is_of_names: bool,
}

/// Gives a sink the elements. Those of an edge tensor come in order.
pub(crate) type ElementReader = dyn Fn(&mut TensorSink) -> Result<()>;

impl LazyTensor {
    pub fn new(
        name: impl Into<String>,
        owner: Owner,
        dtype: DType,
        shape: Vec<usize>,
        read: impl Fn(&mut TensorSink) -> Result<()> + 'static,
    ) -> Self {
        Self { name: name.into(), owner, dtype, shape, read: Rc::new(read), is_of_names: false }
    }

    /// A tensor whose element `i` is `element(i)`.
    pub fn computed<T: Element>(
        name: impl Into<String>,
        owner: Owner,
        shape: Vec<usize>,
        element: impl Fn(usize) -> T + 'static,
    ) -> Self {
        const BLOCK: usize = 1 << 16;
        let len: usize = shape.iter().product();
        Self::new(name, owner, T::DTYPE, shape, move |sink| {
            let mut block = Vec::new();
            (0..len).step_by(BLOCK).try_for_each(|start| {
                block.clear();
                block.extend((start..len.min(start + BLOCK)).map(&element));
                sink.push(T::DTYPE, bytemuck::cast_slice(&block))
            })
        })
    }

    pub fn integers(name: impl Into<String>, owner: Owner, list: IdList) -> Self {
        Self::computed(name, owner, vec![list.len()], move |at| list.ids().get(at) as i64)
    }
}

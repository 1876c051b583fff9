//! Getting at the arrays in `.npy`, `.npz` and safetensors files, and in those of DGL.

mod array;
mod container;
mod dense;
mod dgl;
mod location;
mod npy;
mod sparse;
mod time_unit;
mod transpose;

pub(crate) use self::array::{Array, EDGE_INDEX};
pub(crate) use self::container::{ZIP, is_ending, is_safetensors, keys, members, members_of_any_kind, open};
pub(crate) use self::dgl::{DglEdges, dgl_graph, dgl_tensors};
pub(crate) use self::npy::MAGIC as NPY;

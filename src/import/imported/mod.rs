//! What every format is read into, and what the dataset is written from.

pub(crate) mod convert;
pub(crate) mod graph;
pub(crate) mod id_list;
pub(crate) mod keys;
pub(crate) mod lazy_tensor;
pub(crate) mod numbering;
pub(crate) mod tensor_sink;
pub(crate) mod values;

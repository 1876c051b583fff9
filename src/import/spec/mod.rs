//! What an import takes its files to mean. `infer` makes it, and `read` follows it.

pub(crate) mod dgl_spec;
pub(crate) mod graph_spec;
mod graph_words;
pub(crate) mod import_spec;
mod json;
pub(crate) mod matrix_spec;
pub(crate) mod table_spec;
mod words;

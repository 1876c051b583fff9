//! What an import read and wrote.

use super::file_report::FileReport;
use super::spec::import_spec::ImportSpec;
use crate::schema::Schema;
use crate::store::TensorInfo;

/// What an [`Import`](crate::Import) read and wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportReport {
    /// What the files were taken to mean.
    pub spec: ImportSpec,
    /// The graph's types, and their counts.
    pub schema: Schema,
    /// How many of the edges are reverses that were added.
    pub added_edges: usize,
    /// How many edges [`Import::drop_loops`](crate::Import::drop_loops) left out.
    pub dropped_loops: usize,
    /// How many more [`Import::drop_duplicates`](crate::Import::drop_duplicates) left out.
    pub dropped_duplicates: usize,
    /// How many references of related tables led to no row, and were left out.
    pub dropped_dangling: usize,
    /// The files in the words of the spec, with what they turned out to hold.
    pub files: Vec<FileReport>,
    /// The tensors, with what their rows were taken for.
    pub tensors: Vec<TensorInfo>,
    /// What was passed over or should be checked, as sentences for the user.
    pub notes: Vec<String>,
}

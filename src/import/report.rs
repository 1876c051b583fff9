//! An import's account of itself.

use std::path::PathBuf;

use crate::schema::Schema;
use crate::store::TensorInfo;

/// What an [`Import`](crate::Import) read and wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportReport {
    /// The graph's types, and their counts.
    pub schema: Schema,
    /// How many of the edges are reverses that [`Import::undirected`](crate::Import::undirected) added.
    pub added_edges: usize,
    /// How many edges [`Import::drop_loops`](crate::Import::drop_loops) left out.
    pub dropped_loops: usize,
    /// How many more [`Import::drop_duplicates`](crate::Import::drop_duplicates) left out.
    pub dropped_duplicates: usize,
    /// The files that were read.
    pub files: Vec<FileReport>,
    /// The tensors, with what their rows were taken for.
    pub tensors: Vec<TensorInfo>,
    /// What was guessed or passed over, as sentences for the user.
    pub notes: Vec<String>,
}

/// How a file or a folder was read. Its texts are for people, and their wording may change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileReport {
    /// The file or folder.
    pub path: PathBuf,
    /// Such as `5429 rows of text with tabs and no header`.
    pub read_as: String,
    /// The columns of a table.
    pub columns: Vec<ColumnReport>,
}

/// What a column, or a run of them, was taken for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnReport {
    /// Such as `column 3` or `column "Weight"`.
    pub column: String,
    /// Such as `source` or `tensor "weight"`.
    pub taken_for: String,
}

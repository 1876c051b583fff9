//! Where the edges of a partition of DGL's lie, and how its IDs map to types.

use std::ops::Range;
use std::path::PathBuf;

/// DGL numbers all nodes in one sequence, part by part and within that type by type. So it does the edges.
#[derive(Clone, Debug)]
pub(crate) struct DglParts {
    /// The file with the graph of each part.
    pub graphs: Vec<PathBuf>,
    /// For each node type, the IDs that it has in each part. They ascend.
    pub nodes: Vec<Vec<Range<i64>>>,
    /// The same for each edge type.
    pub edges: Vec<Vec<Range<i64>>>,
}

pub(crate) fn count(ids: &Range<i64>) -> usize {
    (ids.end - ids.start) as usize
}

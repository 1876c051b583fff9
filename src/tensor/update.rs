//! The ways in which a push can change rows.

use serde::{Deserialize, Serialize};

/// How a push changes the rows that are there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Update {
    /// Replaces them. Of repeated IDs, the last wins.
    #[default]
    Assign,
    /// Adds to them. Integers wrap, and booleans are ORed.
    Add,
    /// Keeps the lesser of each pair of elements.
    Min,
    /// Keeps the greater of each pair of elements.
    Max,
}

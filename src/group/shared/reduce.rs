//! The operations of an all-reduce.

use serde::{Deserialize, Serialize};

/// How an all-reduce combines the ranks' values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Reduce {
    /// Their sum. Integers wrap, and booleans are ORed.
    Sum,
    /// Their mean, for floats only.
    Mean,
    /// The least of them.
    Min,
    /// The greatest of them.
    Max,
}

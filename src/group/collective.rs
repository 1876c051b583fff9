//! Which collective a rank is in. Ranks compare this, so a disagreement is an error and no hang.

use std::fmt;

use crate::tensor::DType;

/// How an all-reduce combines the ranks' values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Collective {
    Barrier,
    AllReduce { reduce: Reduce, dtype: DType, len: usize },
}

impl Collective {
    /// One word: the kind, the reduction and the dtype in four bits each, and the length above.
    /// No slice in memory is too long for that.
    pub fn tag(self) -> u64 {
        match self {
            Self::Barrier => 0,
            Self::AllReduce { reduce, dtype, len } => {
                1 | (reduce as u64) << 4 | (dtype as u64) << 8 | (len as u64) << 12
            }
        }
    }

    pub fn from_tag(tag: u64) -> Self {
        let field = |at: u32| (tag >> at & 0xF) as usize;
        match field(0) {
            0 => Self::Barrier,
            _ => Self::AllReduce {
                reduce: [Reduce::Sum, Reduce::Mean, Reduce::Min, Reduce::Max][field(4)],
                dtype: DType::ALL[field(8)],
                len: (tag >> 12) as usize,
            },
        }
    }
}

impl fmt::Display for Collective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Barrier => f.write_str("a barrier"),
            Self::AllReduce { reduce, dtype, len } => {
                write!(f, "an all-reduce ({} of {len} {dtype})", format!("{reduce:?}").to_lowercase())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_gives_its_collective_back() {
        assert_eq!(Collective::from_tag(Collective::Barrier.tag()), Collective::Barrier);
        for reduce in [Reduce::Sum, Reduce::Mean, Reduce::Min, Reduce::Max] {
            for dtype in DType::ALL {
                let collective = Collective::AllReduce { reduce, dtype, len: (1 << 47) + 5 };
                assert_eq!(Collective::from_tag(collective.tag()), collective);
            }
        }
    }
}

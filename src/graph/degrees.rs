//! How many edges the nodes of a graph have.

use super::csc::{Csc, Id, with_ids};
use crate::error::Result;
use crate::os::memory::buffer::Buffer;

/// The spread of degrees over the nodes of one type. With no nodes, all of it is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Degrees {
    /// The least degree.
    pub min: usize,
    /// The middle degree, or the lower of the middle two.
    pub median: usize,
    /// The mean degree.
    pub mean: f64,
    /// The greatest degree.
    pub max: usize,
    /// How many nodes have degree zero.
    pub zeros: usize,
}

impl Degrees {
    pub(super) fn incoming(csc: &Csc) -> Result<Self> {
        Self::of(csc.destinations(), |degrees| {
            degrees.iter_mut().enumerate().for_each(|(node, degree)| *degree = csc.column(node).len());
        })
    }

    pub(super) fn outgoing(csc: &Csc) -> Result<Self> {
        Self::of(csc.sources, |degrees| {
            with_ids!(csc.indices, |sources| sources.iter().for_each(|s| degrees[s.get()] += 1))
        })
    }

    fn of(nodes: usize, count: impl FnOnce(&mut [usize])) -> Result<Self> {
        if nodes == 0 {
            return Ok(Self::default());
        }
        let mut degrees = Buffer::zeroed(nodes, "counting degrees")?;
        count(&mut degrees);
        Ok(Self {
            min: degrees.iter().copied().fold(usize::MAX, usize::min),
            max: degrees.iter().copied().fold(0, usize::max),
            mean: degrees.iter().sum::<usize>() as f64 / nodes as f64,
            zeros: degrees.iter().filter(|&&degree| degree == 0).count(),
            median: *degrees.select_nth_unstable((nodes - 1) / 2).1,
        })
    }
}

//! How many edges the nodes of a graph have.

use super::csc::{Csc, Id, with_ids};
use crate::error::Result;
use crate::os::memory::budget;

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
    /// The spread of these degrees.
    pub fn of(mut degrees: Vec<i64>) -> Self {
        let nodes = degrees.len();
        if nodes == 0 {
            return Self::default();
        }
        Self {
            min: degrees.iter().copied().fold(i64::MAX, i64::min) as usize,
            max: degrees.iter().copied().fold(0, i64::max) as usize,
            mean: degrees.iter().sum::<i64>() as f64 / nodes as f64,
            zeros: degrees.iter().filter(|&&degree| degree == 0).count(),
            median: *degrees.select_nth_unstable((nodes - 1) / 2).1 as usize,
        }
    }
}

pub(super) fn incoming(csc: &Csc) -> Result<Vec<i64>> {
    let mut degrees = zeros(csc.destinations())?;
    degrees.iter_mut().enumerate().for_each(|(node, degree)| *degree = csc.column(node).len() as i64);
    Ok(degrees)
}

pub(super) fn outgoing(csc: &Csc) -> Result<Vec<i64>> {
    let mut degrees = zeros(csc.sources)?;
    with_ids!(csc.indices, |sources| sources.iter().for_each(|source| degrees[source.get()] += 1));
    Ok(degrees)
}

fn zeros(nodes: usize) -> Result<Vec<i64>> {
    budget::require(nodes.saturating_mul(size_of::<i64>()), "counting degrees")?;
    Ok(vec![0; nodes])
}

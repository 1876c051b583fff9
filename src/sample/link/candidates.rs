//! The nodes that one end of a negative link may be, by their times and weights.

use std::sync::Arc;

use bytemuck::cast_slice_mut;

use crate::error::{Error, Result};
use crate::graph::index::{Clock, Index, Limit, Numbers};
use crate::kernel::DType;
use crate::random::Rng;
use crate::tensor::{Layout, Tensor};

const WHAT: &str = "the candidates for negative links";

#[derive(Clone, Copy)]
pub(super) struct Candidates<'a> {
    pub count: usize,
    /// The nodes from the oldest on, and their ticks. Both are empty where nodes have no time.
    order: &'a [i64],
    ticks: &'a [i64],
    /// The running sums of the weights, in that order. It is empty where all are equal.
    sums: &'a [f64],
}

impl<'a> Candidates<'a> {
    /// The arrays for nodes that have these times and weights.
    pub fn index(times: Option<(&Tensor, Clock)>, weights: Option<&Tensor>) -> Result<Arc<Index>> {
        let (clock, times) = (times.map(|(_, clock)| clock), times.map(|(times, _)| times));
        Index::shared(format!("candidates by {clock:?}"), times.into_iter().chain(weights), || {
            let [timed, weighted] = [times, weights].map(|tensor| [tensor.map_or(0, Tensor::rows)]);
            let layouts = [(DType::I64, timed), (DType::I64, timed), (DType::F64, weighted)];
            let layouts = layouts.iter().map(|(dtype, shape)| Layout::new(WHAT, *dtype, shape));
            Tensor::pack(WHAT, layouts.collect::<Result<_>>()?, |mut parts| {
                let [order, ticks, sums] = &mut parts.as_chunks_mut().0[0];
                let (order, ticks) = (cast_slice_mut(order), cast_slice_mut(ticks));
                times.zip(clock).map(|(times, clock)| sort(Numbers::new(times)?, clock, order, ticks)).transpose()?;
                weights.map_or(Ok(()), |weights| add_up(weights, order, cast_slice_mut(sums)))
            })
        })
    }

    /// `count` is not zero.
    pub fn new(count: usize, [order, ticks, sums]: &'a [Tensor; 3]) -> Result<Self> {
        Ok(Self { count, order: order.as_slice()?, ticks: ticks.as_slice()?, sums: sums.as_slice()? })
    }

    /// A node that is no later than `limit` or, if there is none, the oldest.
    pub fn draw(&self, limit: Limit, rng: &mut Rng) -> i64 {
        let count = if self.ticks.is_empty() {
            self.count
        } else {
            self.ticks.partition_point(|&t| Limit::from(t) <= limit).max(1)
        };
        let at = match self.sums.get(count - 1) {
            None => rng.below(count),
            Some(total) => {
                let draw = (rng.fraction() * total).min(total.next_down()).max(0.0);
                self.sums.partition_point(|&sum| sum <= draw)
            }
        };
        self.order.get(at).map_or(at as i64, |&node| node)
    }
}

fn sort(times: Numbers, clock: Clock, order: &mut [i64], ticks: &mut [i64]) -> Result<()> {
    clock.check(times)?;
    let tick = |node: &i64| clock.tick(times.get(*node as usize));
    order.iter_mut().zip(0..).for_each(|(to, node)| *to = node);
    order.sort_unstable_by_key(|node| (tick(node), *node));
    ticks.iter_mut().zip(&*order).for_each(|(to, node)| *to = tick(node));
    Ok(())
}

fn add_up(tensor: &Tensor, order: &[i64], sums: &mut [f64]) -> Result<()> {
    let weights = Numbers::new(tensor)?;
    weights.check_weights()?;
    let greatest = weights.iter().map(|weight| weight.to_f64()).fold(0.0, f64::max);
    if greatest == 0.0 {
        return Err(Error::bad_argument(format!("{} has no weight above 0 to draw by", tensor.layout().label)));
    }
    let mut total = 0.0;
    for (at, sum) in sums.iter_mut().enumerate() {
        total += weights.get(order.get(at).map_or(at, |&node| node as usize)).to_f64() / greatest;
        *sum = total;
    }
    Ok(())
}

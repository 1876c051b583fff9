//! Choosing edges in columns: uniformly, by weight, or by LABOR's shared random numbers.

use std::ops::Range;

use foldhash::HashMap;

use super::columns::Column;
use super::race::{self, Race};
use super::request::{ALL, Mode, Naming, Relation, TemporalStrategy};
use super::uniform::Uniform;
use crate::error::Result;
use crate::graph::index::{HubColumn, Hubs, Weights};
use crate::graph::{Ids, with_ids};
use crate::os::cpu::prefetch_range;
use crate::random::Rng;

/// Up to this many picks by weight are drawn one by one. More are quicker by a race.
const FEW: usize = 64;
const COLUMNS_AHEAD: usize = 4;

/// How the edges of one type are chosen in one hop.
#[derive(Clone, Copy)]
pub(super) struct Rule<'a> {
    most: usize,
    replace: bool,
    last: bool,
    /// What LABOR's number for each neighbour follows from.
    labor: Option<u64>,
    weights: Option<Weights<'a>>,
    pub banned: &'a [[i64; 2]],
    neighbours: Ids<'a>,
    hubs: Option<Hubs<'a>>,
}

impl<'a> Rule<'a> {
    pub fn new(relation: &Relation<'a>, mode: Mode, most: usize, labor_key: u64) -> Self {
        let some = most != ALL;
        Self {
            most,
            replace: some && mode.replace,
            last: relation.ticks.is_some() && mode.strategy == TemporalStrategy::Last,
            labor: (some && mode.labor).then_some(labor_key),
            weights: relation.weights.filter(|_| some),
            banned: relation.banned,
            neighbours: relation.csc.indices,
            hubs: relation.hubs,
        }
    }

    /// The number of picks from `len` edges that may all be picked.
    #[inline(always)]
    pub fn count(&self, len: usize) -> usize {
        if self.replace && len > 0 { self.most } else { self.most.min(len) }
    }

    /// The bans whose near end is this node.
    pub fn banned_at(&self, node: i64) -> &'a [[i64; 2]] {
        let from = &self.banned[self.banned.partition_point(|[near, _]| *near < node)..];
        &from[..from.partition_point(|[near, _]| *near == node)]
    }

    /// When the edge at a position finishes a [`Race`].
    #[inline(always)]
    fn finish(&self, at: usize, rng: &mut Rng) -> u64 {
        let word = self.labor.map_or_else(|| rng.word(), |key| race::labor_word(key, self.neighbours.get(at)));
        self.weights.map_or(word, |weights| race::at_rate(word, weights.relative[at]))
    }

    /// The part of a column that the strategy leaves.
    #[inline(always)]
    fn narrow(&self, [start, len]: Column) -> Column {
        if self.last { [start + len.saturating_sub(self.most), len.min(self.most)] } else { [start, len] }
    }
}

pub(super) struct Picker {
    uniform: Uniform,
    /// The positions that may be picked, in a column where some may not.
    allowed: Vec<usize>,
    /// For each hub's column of this hop, by its start, the position of each banned edge and the number of allowed
    /// ones before it. A disjoint batch may come to one hub from every seed.
    gaps: HashMap<usize, Vec<[usize; 2]>>,
    sums: Vec<f64>,
    race: Race,
}

impl Picker {
    pub fn new() -> Self {
        Self {
            uniform: Uniform::new(),
            allowed: Vec::new(),
            gaps: HashMap::default(),
            sums: Vec::new(),
            race: Race::default(),
        }
    }

    /// Writes each column's positions to `picks`, and its number, counted from `first`, to `owners`.
    /// Both have room for [`Rule::count`] of every column. It gives the number of picks.
    pub fn pick(
        &mut self,
        rule: &Rule,
        (columns, nodes, naming): (&[Column], &[i64], Naming),
        first: usize,
        rng: &mut Rng,
        [picks, owners]: [&mut [i64]; 2],
    ) -> Result<usize> {
        let mut done = 0;
        if rule.weights.is_none() && rule.labor.is_none() && rule.banned.is_empty() {
            for (&column, owner) in columns.iter().zip(first as i64..) {
                let count = rule.count(column[1]);
                self.uniform.pick(rule.narrow(column), rule.replace, rng, &mut picks[done..][..count])?;
                owners[done..][..count].fill(owner);
                done += count;
            }
            return Ok(done);
        }
        self.gaps.clear();
        for (i, (&column, &node)) in columns.iter().zip(nodes).enumerate() {
            columns.get(i + COLUMNS_AHEAD).inspect(|&&later| prefetch(rule, later));
            let banned = rule.banned_at(naming.id(node));
            let room = &mut picks[done..][..rule.count(column[1])];
            let count = if room.is_empty() { 0 } else { self.pick_one(rule, column, banned, rng, room)? };
            owners[done..][..count].fill((first + i) as i64);
            done += count;
        }
        Ok(done)
    }

    fn pick_one(
        &mut self,
        rule: &Rule,
        column: Column,
        banned: &[[i64; 2]],
        rng: &mut Rng,
        room: &mut [i64],
    ) -> Result<usize> {
        let [start, len] = if banned.is_empty() { rule.narrow(column) } else { column };
        let positions = start..start + len;
        match (rule.weights, rule.labor) {
            (None, None) if !banned.is_empty() => {
                if let Some(hub) = rule.hubs.and_then(|hubs| hubs.column(rule.neighbours, column, 1)) {
                    return self.pick_at_hub(rule, column, hub, banned, rng, room);
                }
            }
            _ if !banned.is_empty() => {}
            (None, Some(key)) if len > rule.most => {
                return Ok(self.race.by_labor(rule.neighbours, key, positions, room));
            }
            (None, _) => return self.uniform.pick([start, len], rule.replace, rng, room).map(|()| room.len()),
            (Some(weights), None) if rule.replace || len > rule.most && rule.most <= FEW => {
                return Ok(self.draw_by_weight(rule, weights, positions, rng, room));
            }
            _ => {}
        }
        self.allowed.clear();
        self.allowed.extend(positions.filter(|&at| {
            let is_banned = || banned.binary_search_by_key(&(rule.neighbours.get(at) as i64), |[_, far]| *far).is_ok();
            rule.weights.is_none_or(|weights| weights.relative[at] > 0.0) && (banned.is_empty() || !is_banned())
        }));
        self.pick_allowed(rule, rng, room)
    }

    /// Picks what [`pick_allowed`](Self::pick_allowed) would uniformly, and lists only the edges that are banned.
    fn pick_at_hub(
        &mut self,
        rule: &Rule,
        [start, len]: Column,
        hub: HubColumn,
        banned: &[[i64; 2]],
        rng: &mut Rng,
        room: &mut [i64],
    ) -> Result<usize> {
        let gaps = self.gaps.entry(start).or_insert_with(|| {
            let neighbours = banned.chunk_by(PartialEq::eq).map(|equal| equal[0][1] as usize);
            let mut positions = Vec::from_iter(neighbours.flat_map(|far| hub.whole().positions(far)));
            positions.sort_unstable();
            positions.into_iter().enumerate().map(|(earlier, at)| [at, at - start - earlier]).collect()
        });
        let allowed = rule.narrow([0, len - gaps.partition_point(|&[at, _]| at < start + len)]);
        let picks = &mut room[..rule.count(allowed[1])];
        self.uniform.pick(allowed, rule.replace, rng, picks)?;
        for pick in &mut *picks {
            *pick += (start + gaps.partition_point(|&[_, before]| before <= *pick as usize)) as i64;
        }
        Ok(picks.len())
    }

    fn pick_allowed(&mut self, rule: &Rule, rng: &mut Rng, room: &mut [i64]) -> Result<usize> {
        let allowed = &self.allowed[rule.narrow([0, self.allowed.len()])[0]..];
        let picks = &mut room[..rule.count(allowed.len())];
        match rule.weights {
            Some(weights) if rule.replace => {
                let mut total = 0.0;
                self.sums.clear();
                self.sums.extend(allowed.iter().map(|&at| {
                    total += f64::from(weights.relative[at]);
                    total
                }));
                for pick in &mut *picks {
                    let draw = rng.fraction() * total;
                    *pick = allowed[self.sums[..allowed.len() - 1].partition_point(|&sum| sum <= draw)] as i64;
                }
            }
            weights if allowed.len() > picks.len() && (weights.is_some() || rule.labor.is_some()) => {
                self.race.run(allowed.iter().map(|&at| (rule.finish(at, rng), at)), picks);
            }
            _ => {
                self.uniform.pick([0, allowed.len()], rule.replace, rng, picks)?;
                picks.iter_mut().for_each(|pick| *pick = allowed[*pick as usize] as i64);
            }
        }
        Ok(picks.len())
    }

    /// Each draw is a binary search of the sums. Without replacement a repeat is drawn again, and
    /// where a few heavy edges keep coming up, a race among the others decides the rest.
    fn draw_by_weight(
        &mut self,
        rule: &Rule,
        weights: Weights,
        positions: Range<usize>,
        rng: &mut Rng,
        picks: &mut [i64],
    ) -> usize {
        let sums = &weights.sums[positions.clone()];
        let Some(&total @ 1..) = sums.last() else { return 0 };
        let mut count = 0;
        for _ in 0..picks.len() + positions.len().min(2 * picks.len() + 4) {
            let draw = rng.below(total as usize) as u32;
            let at = (positions.start + sums.partition_point(|&sum| sum <= draw)) as i64;
            picks[count] = at;
            count += usize::from(rule.replace || !picks[..count].iter().fold(false, |any, &pick| any | (pick == at)));
            if count == picks.len() {
                return count;
            }
        }
        let (picked, rest) = picks.split_at_mut(count);
        let others = positions.filter(|&at| weights.relative[at] > 0.0 && !picked.contains(&(at as i64)));
        count + self.race.run(others.map(|at| (rule.finish(at, rng), at)), rest)
    }
}

/// Asks for what picking from a column will read.
#[inline(always)]
fn prefetch(rule: &Rule, [start, len]: Column) {
    fn part<T>(items: &[T], start: usize, len: usize) {
        prefetch_range(items.as_ptr().wrapping_add(start).cast(), len * size_of::<T>());
    }
    match rule.weights {
        Some(weights) if rule.labor.is_none() && (rule.replace || len > rule.most) => part(weights.sums, start, len),
        Some(weights) => part(weights.relative, start, len),
        None => {}
    }
    if rule.labor.is_some() {
        with_ids!(rule.neighbours, |neighbours| part(neighbours, start, len));
    }
}

//! Choosing edges in columns: uniformly, by weight, or by LABOR's shared random numbers.

use std::ops::Range;

use foldhash::HashMap;

use super::bans::Bans;
use super::columns::Column;
use super::latest::Latest;
use super::options::{ALL, Mode, TemporalStrategy};
use super::race::{self, Race};
use super::request::{Naming, Relation};
use crate::error::Result;
use crate::graph::index::{HubColumn, Weights};
use crate::graph::{Ids, with_ids};
use crate::os::cpu::prefetch_range;
use crate::random::Rng;
use crate::sample::uniform::Uniform;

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
    pub banned: Bans<'a>,
    neighbours: Ids<'a>,
    relation: &'a Relation<'a>,
}

impl<'a> Rule<'a> {
    pub fn new(relation: &'a Relation<'a>, mode: Mode, most: usize, labor_key: u64) -> Self {
        let some = most != ALL;
        Self {
            most,
            replace: some && mode.replace,
            last: some && relation.ticks.is_some() && mode.temporal_strategy == TemporalStrategy::Last,
            labor: (some && mode.labor).then_some(labor_key),
            weights: relation.weights.filter(|_| some),
            banned: Bans::of(relation),
            neighbours: relation.csc.indices,
            relation,
        }
    }

    /// The number of picks from `len` edges that may all be picked.
    #[inline(always)]
    pub fn count(&self, len: usize) -> usize {
        if self.replace && len > 0 { self.most } else { self.most.min(len) }
    }

    /// Whether the latest edges are wanted, and columns are not in the order of the edges' own times.
    fn seeks_latest(&self) -> bool {
        self.last && self.relation.own_ticks.is_some()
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
    latest: Latest,
}

impl Picker {
    pub fn new() -> Self {
        Self {
            uniform: Uniform::new(),
            allowed: Vec::new(),
            gaps: HashMap::default(),
            sums: Vec::new(),
            race: Race::default(),
            latest: Latest::default(),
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
        if rule.weights.is_none() && rule.labor.is_none() && rule.banned.is_empty() && !rule.seeks_latest() {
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
            let banned = rule.banned.at(naming.id(node));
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
        banned: Bans,
        rng: &mut Rng,
        room: &mut [i64],
    ) -> Result<usize> {
        if rule.seeks_latest() || rule.last && !banned.is_empty() {
            self.allowed.clear();
            self.latest.list(rule.relation, column[0]..column[0] + column[1], banned, rule.most, &mut self.allowed);
            return self.pick_allowed(rule, rng, room);
        }
        let [start, len] = rule.narrow(column);
        let positions = start..start + len;
        match (rule.weights, rule.labor) {
            (Some(weights), None) if rule.replace || len > rule.most && rule.most <= FEW => {
                return self.draw_by_weight(rule, weights, positions, banned, rng, room);
            }
            (None, None) if !banned.is_empty() => {
                if let Some(hub) = rule.relation.hub_column(column, 1) {
                    return self.pick_at_hub(rule, column, hub, banned, rng, room);
                }
            }
            _ if !banned.is_empty() => {}
            (None, Some(key)) if len > rule.most => {
                return Ok(self.race.by_labor(rule.neighbours, key, positions, room));
            }
            (None, _) => return self.uniform.pick([start, len], rule.replace, rng, room).map(|()| room.len()),
            _ => {}
        }
        self.list_allowed(rule, positions, banned);
        self.pick_allowed(rule, rng, room)
    }

    fn list_allowed(&mut self, rule: &Rule, positions: Range<usize>, banned: Bans) {
        let has_weight = |at: usize| rule.weights.is_none_or(|weights| weights.relative[at] > 0.0);
        self.allowed.clear();
        self.allowed.extend(positions.filter(|&at| has_weight(at) && !banned.has(at)));
    }

    /// Picks what [`pick_allowed`](Self::pick_allowed) would uniformly, and lists only the edges that are banned.
    fn pick_at_hub(
        &mut self,
        rule: &Rule,
        [start, len]: Column,
        hub: HubColumn,
        banned: Bans,
        rng: &mut Rng,
        room: &mut [i64],
    ) -> Result<usize> {
        let gaps = self.gaps.entry(start).or_insert_with(|| {
            let positions = banned.positions(hub.whole());
            positions.into_iter().enumerate().map(|(earlier, at)| [at, at - start - earlier]).collect()
        });
        let allowed = [0, len - gaps.partition_point(|&[at, _]| at < start + len)];
        let picks = &mut room[..rule.count(allowed[1])];
        self.uniform.pick(allowed, rule.replace, rng, picks)?;
        for pick in &mut *picks {
            *pick += (start + gaps.partition_point(|&[_, before]| before <= *pick as usize)) as i64;
        }
        Ok(picks.len())
    }

    fn pick_allowed(&mut self, rule: &Rule, rng: &mut Rng, room: &mut [i64]) -> Result<usize> {
        let allowed = &self.allowed;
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

    /// Each draw is a binary search of the sums. A banned edge is drawn again, and without replacement so is a repeat.
    /// Where a few heavy edges keep coming up, the rest is picked from a list of the others.
    fn draw_by_weight(
        &mut self,
        rule: &Rule,
        weights: Weights,
        positions: Range<usize>,
        banned: Bans,
        rng: &mut Rng,
        picks: &mut [i64],
    ) -> Result<usize> {
        let sums = &weights.sums[positions.clone()];
        let Some(&total @ 1..) = sums.last() else { return Ok(0) };
        let mut count = 0;
        for _ in 0..picks.len() + positions.len().min(2 * picks.len() + 4) {
            let draw = rng.below(total as usize) as u32;
            let at = (positions.start + sums.partition_point(|&sum| sum <= draw)) as i64;
            picks[count] = at;
            let is_new = rule.replace || !picks[..count].iter().fold(false, |any, &pick| any | (pick == at));
            count += usize::from(is_new && !banned.has(at as usize));
            if count == picks.len() {
                return Ok(count);
            }
        }
        let (picked, rest) = picks.split_at_mut(count);
        if rule.replace {
            self.list_allowed(rule, positions, banned);
            return Ok(count + self.pick_allowed(&Rule { most: rest.len(), ..*rule }, rng, rest)?);
        }
        let is_left = |&at: &usize| weights.relative[at] > 0.0 && !picked.contains(&(at as i64)) && !banned.has(at);
        Ok(count + self.race.run(positions.filter(is_left).map(|at| (rule.finish(at, rng), at)), rest))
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

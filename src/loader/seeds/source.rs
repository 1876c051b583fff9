//! A loader's seeds, with their times and labels.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::labels::labels;
use super::list::SeedList;
use super::options::{SeedArrays, SeedOptions};
use super::pairs::{Ends, check_pairs};
use super::per_seed::{ChosenSeeds, ListedSeeds, PerSeed, Row};
use super::repeats::Repeats;
use super::request::{RequestedSeeds, SampleRequest};
use super::schedule::SeedSchedule;
use super::seed_type::SeedType;
use crate::dataset::Dataset;
use crate::error::option_names::PARTITION;
use crate::error::{Error, Result};
use crate::graph::index::Numbers;
use crate::os::memory::buffer::Buffer;
use crate::os::process;
use crate::random;
use crate::sample::{NegativeMode, SeedBatch, SeedIds, SeedRows, Times};
use crate::schema::{self, Domain, Placement};
use crate::tensor::{Layout, first_out_of_range};

/// It keeps the keys of requests apart from those of epochs.
const REQUEST: u64 = u64::from_le_bytes(*b"requests");

/// What a source is built from, besides its options and arrays.
pub(in crate::loader) struct SourceInputs<'a> {
    pub data: &'a Dataset,
    pub seed_type: SeedType,
    /// In temporal sampling, the name of the graph's times, and those.
    pub times: Option<(&'a str, &'a Times)>,
    pub negatives: Option<NegativeMode>,
}

pub(in crate::loader) struct SeedSource {
    seed_type: SeedType,
    list: SeedList,
    /// Only a link loader has these.
    links: Option<LinkSeeds>,
    /// Only temporal sampling has these.
    times: Option<SeedTimes>,
    schedule: SeedSchedule,
    repeats: Repeats,
    random_seed: u64,
    /// How many requests have drawn afresh.
    requests: AtomicU64,
    /// The process that has built it.
    process: u32,
}

struct LinkSeeds {
    ends: Ends,
    end_types: [SeedType; 2],
    labels: Option<PerSeed>,
    /// The times of the edges, where the seeds are edges that have any.
    own_times: Option<PerSeed>,
}

struct SeedTimes {
    /// Of the graph's times.
    name: String,
    /// Without them, a loader serves only requests that bring their times.
    rows: Option<PerSeed>,
}

/// # Building
impl SeedSource {
    pub fn new(options: &SeedOptions, arrays: &SeedArrays, inputs: SourceInputs) -> Result<Self> {
        let SourceInputs { data, ref seed_type, .. } = inputs;
        let (list, mut links) = match seed_type.domain {
            Domain::Node => (SeedList::new(arrays.seeds.as_ref(), seed_type, data)?, None),
            _ => Self::link_seeds(arrays, &inputs).map(|(list, links)| (list, Some(links)))?,
        };
        let pairs = links.as_ref().and_then(|links| links.ends.pairs()).cloned();
        let listed = ListedSeeds { of: seed_type, count: list.len(), pairs: pairs.as_ref() };
        if let Some(links) = &mut links {
            links.labels = labels(arrays.labels.as_ref(), inputs.negatives, &listed, data)?;
        }
        let mut source = Self {
            times: Self::seed_times(arrays, &listed, &inputs)?,
            schedule: SeedSchedule::new(options, list.len())?,
            seed_type: inputs.seed_type,
            list,
            links,
            repeats: Repeats::default(),
            random_seed: options.random_seed,
            requests: AtomicU64::new(0),
            process: process::current(),
        };
        match (options.local_seeds, source.placement(data, options.shard[1])) {
            (None | Some(true), Some(placement)) => {
                let mut owners = source.owners(|node| placement.machine_of(node))?;
                source.schedule.keep_to(placement.share(&mut owners, options.shard[0]));
            }
            (Some(true), None) => source.keep_to_own_parts(data, options.shard)?,
            _ => {}
        }
        if source.links.is_some() || source.list.may_repeat()? {
            source.repeats = source.find_repeats()?;
        }
        Ok(source)
    }

    fn link_seeds(arrays: &SeedArrays, inputs: &SourceInputs) -> Result<(SeedList, LinkSeeds)> {
        let SourceInputs { data, ref seed_type, times, .. } = *inputs;
        let end_types = seed_type.end_types(data.graph().schema())?;
        let (list, ends, own_times) = match &arrays.pairs {
            Some(_) if arrays.seeds.is_some() => {
                let reason = "a link loader takes edge IDs as its seeds or pairs of nodes, not both";
                return Err(Error::bad_argument(reason));
            }
            Some(pairs) => {
                let pairs = pairs.resolve(data, &end_types)?;
                (SeedList::Range(0..pairs.row_len() as i64), Ends::Pairs(pairs), None)
            }
            None => {
                let list = SeedList::new(arrays.seeds.as_ref(), seed_type, data)?;
                let own_times = times.and_then(|(_, times)| times.of(Domain::Edge, seed_type.position));
                let own_times = own_times.map(|times| PerSeed { tensor: times.plain(), row: Row::Id });
                (list, Ends::of_edges(data.graph(), seed_type.position)?, own_times)
            }
        };
        Ok((list, LinkSeeds { ends, end_types, labels: None, own_times }))
    }

    /// The times that the seeds are given, or else their own.
    fn seed_times(arrays: &SeedArrays, seeds: &ListedSeeds, inputs: &SourceInputs) -> Result<Option<SeedTimes>> {
        let Some((name, times)) = inputs.times else { return Ok(None) };
        let rows = match (&arrays.times, times.of(seeds.of.domain, seeds.of.position)) {
            (Some(given), _) => Some(PerSeed::new(given, "the list of seed times", seeds, inputs.data)?),
            (None, Some(own)) if seeds.pairs.is_none() => Some(PerSeed { tensor: own.clone(), row: Row::Id }),
            (None, _) => None,
        };
        let has_chosen_seeds = (arrays.seeds.is_some() || arrays.pairs.is_some()) && seeds.count > 0;
        match &rows {
            Some(rows) => Numbers::new(&rows.tensor)?.check_times()?,
            None if has_chosen_seeds => return Err(needs_seed_times(name)),
            None => {}
        }
        Ok(Some(SeedTimes { name: name.into(), rows }))
    }

    /// The type of the nodes that own the seeds. A link belongs to its destination.
    fn owning_type(&self) -> usize {
        self.links.as_ref().map_or(&self.seed_type, |links| &links.end_types[1]).position
    }

    /// Which machines own those nodes, if a tensor of theirs is sharded among so many `ranks`.
    fn placement<'a>(&self, data: &'a Dataset, ranks: usize) -> Option<&'a Placement> {
        let type_name = &data.graph().schema().node_types()[self.owning_type()].name;
        let of_type =
            data.store().entries.iter().filter(|(key, entry)| {
                entry.domain == Domain::Node && key.group().is_none_or(|group| group == type_name)
            });
        of_type.filter_map(|(_, entry)| entry.tensor.placement()).find(|placement| placement.ranks() == ranks)
    }

    /// Has the schedule deal the seeds by their parts.
    fn keep_to_own_parts(&mut self, data: &Dataset, [rank, ranks]: [usize; 2]) -> Result<()> {
        let policies = data.node_policies()?.ok_or_else(|| {
            Error::bad_argument(format!("local seeds need a partitioned dataset; {PARTITION} makes one"))
        })?;
        let policy = &policies[self.owning_type()];
        let owners = self.owners(|node| policy.owner_of(node))?;
        self.schedule.keep_to(schema::share(&owners, policy.parts(), rank, ranks));
        Ok(())
    }

    /// For each seed, the owner of its node.
    fn owners(&self, owner_of: impl Fn(usize) -> usize) -> Result<Buffer<u16>> {
        const BLOCK: usize = 1 << 16;
        let mut owners = Buffer::<u16>::zeroed(self.list.len(), "the owners of the seeds")?;
        for (first, owners) in (0..).step_by(BLOCK).zip(owners.chunks_mut(BLOCK)) {
            let mut nodes = self.list.ids(&Vec::from_iter(first..first + owners.len() as i64))?;
            if let Some(links) = &self.links {
                [_, nodes] = links.ends.of(&nodes)?;
            }
            owners.iter_mut().zip(nodes).for_each(|(owner, node)| *owner = owner_of(node as usize) as u16);
        }
        Ok(owners)
    }

    fn find_repeats(&self) -> Result<Repeats> {
        let (name, listed) = match &self.list {
            SeedList::Range(range) => (format!("repeats among {range:?}"), None),
            SeedList::Ids(ids) | SeedList::Mask(ids) => ("repeats".into(), Some(ids)),
        };
        let ends = self.links.iter().flat_map(|links| links.ends.tensors());
        Repeats::find(name, ends.chain(listed), self.list.len(), |positions| self.words(positions))
    }

    /// For the seeds at these positions, a word that equal seeds share. Links are equal if their ends are.
    fn words(&self, positions: &[i64]) -> Result<Vec<u64>> {
        let ids = self.list.ids(positions)?;
        let Some(links) = &self.links else { return Ok(bytemuck::cast_vec(ids)) };
        let [sources, destinations] = links.ends.of(&ids)?;
        let word = |(source, destination): (i64, i64)| (source as u64).rotate_left(32) ^ destination as u64;
        Ok(sources.into_iter().zip(destinations).map(word).collect())
    }
}

/// # Batches
impl SeedSource {
    pub fn steps(&self) -> usize {
        self.schedule.steps()
    }

    /// The seeds of one step of an epoch.
    pub fn scheduled(&self, epoch: u64, step: usize) -> Result<SeedBatch> {
        let mut key = random::key([self.random_seed, epoch]);
        let positions = self.schedule.positions(key, step);
        if self.repeats.has_all(&positions)? {
            key = random::key([key, positions[0] as u64]);
        }
        let ids = self.list.ids(&positions)?;
        let chosen = ChosenSeeds { count: ids.len(), positions: Some(&positions), ids: Some(&ids) };
        let times = self.times_of(chosen)?;
        let seeds = match &self.links {
            Some(links) => links.seeds(links.ends.of(&ids)?, chosen)?,
            None => SeedIds::Nodes(ids.clone()),
        };
        let input_id = if matches!(self.list, SeedList::Mask(_)) { ids } else { positions };
        Ok(SeedBatch { ids: seeds, input_id, times, key })
    }

    /// The seeds that a caller gives, once they are checked.
    pub fn requested(&self, request: SampleRequest) -> Result<SeedBatch> {
        let (count, ids, seeds) = self.requested_seeds(request.seeds)?;
        let times = match request.times {
            Some(times) => Some(self.checked_times(times, count)?),
            None => self.times_of(ChosenSeeds { count, positions: None, ids: ids.as_deref() })?,
        };
        let key = match request.random_seed {
            Some(given) => random::key([self.random_seed, given]),
            // Each forked child has a copy of the count, and would draw what its siblings do.
            None if self.process != process::current() => random::fresh(),
            None => random::key([self.random_seed, REQUEST, self.requests.fetch_add(1, Relaxed)]),
        };
        Ok(SeedBatch { ids: seeds, input_id: Vec::from_iter(0..count as i64), times, key })
    }

    /// Their number, their IDs unless they are pairs, and what the sampler needs of them.
    fn requested_seeds(&self, seeds: RequestedSeeds) -> Result<(usize, Option<Vec<i64>>, SeedIds)> {
        match (seeds, &self.links) {
            (RequestedSeeds::Ids(ids), None) => {
                self.check_ids(&ids)?;
                Ok((ids.len(), Some(ids.clone()), SeedIds::Nodes(ids)))
            }
            (RequestedSeeds::Ids(_), Some(LinkSeeds { ends: Ends::Pairs(_), .. })) => {
                Err(Error::bad_argument("this loader's seeds are pairs of nodes, so it takes pairs, and no edge IDs"))
            }
            (RequestedSeeds::Ids(ids), Some(links)) => {
                self.check_ids(&ids)?;
                let chosen = ChosenSeeds { count: ids.len(), positions: None, ids: Some(&ids) };
                let seeds = links.seeds(links.ends.of(&ids)?, chosen)?;
                Ok((ids.len(), Some(ids), seeds))
            }
            (RequestedSeeds::Pairs(_), None) => {
                Err(Error::bad_argument("this loader's seeds are nodes; pairs of nodes need a link loader"))
            }
            (RequestedSeeds::Pairs(ends), Some(links)) => {
                check_pairs([&ends[0], &ends[1]], &links.end_types, "the list of pairs")?;
                let chosen = ChosenSeeds { count: ends[0].len(), positions: None, ids: None };
                Ok((chosen.count, None, links.seeds(ends, chosen)?))
            }
        }
    }

    fn check_ids(&self, ids: &[i64]) -> Result<()> {
        match first_out_of_range(ids, self.seed_type.count) {
            Some(at) => Err(self.seed_type.out_of_range(format!("seed {at}"), ids[at])),
            None => Ok(()),
        }
    }

    fn checked_times(&self, times: SeedRows, seeds: usize) -> Result<SeedRows> {
        if self.times.is_none() {
            return Err(Error::bad_argument("the seeds' times have no effect without the name of the graph's times"));
        }
        let layout = Layout::new("the list of seed times", times.dtype, &times.shape)?;
        if layout.rows() != seeds {
            return Err(Error::wrong_shape(&layout.label, format!("a time for each of {seeds} seeds"), layout.rows()));
        }
        Numbers::over(&layout, &times.bytes)?.check_times()?;
        Ok(times)
    }

    fn times_of(&self, seeds: ChosenSeeds) -> Result<Option<SeedRows>> {
        let Some(SeedTimes { name, rows }) = &self.times else { return Ok(None) };
        let Some(rows) = rows else { return Err(needs_seed_times(name)) };
        let unknown = "the loader knows no time for these seeds, so they need times of their own";
        rows.rows(seeds)?.map(Some).ok_or_else(|| Error::bad_argument(unknown))
    }
}

impl LinkSeeds {
    fn seeds(&self, ends: [Vec<i64>; 2], chosen: ChosenSeeds) -> Result<SeedIds> {
        let rows = |of: &Option<PerSeed>| of.as_ref().map_or(Ok(None), |of| of.rows(chosen));
        Ok(SeedIds::Links { ends, labels: rows(&self.labels)?, own_times: rows(&self.own_times)? })
    }
}

fn needs_seed_times(name: &str) -> Error {
    Error::bad_argument(format!("the seeds have no {name:?} of their own, so they need seed times"))
}

//! All that decides a batch's subgraph, and sampling one from it.

use serde::{Deserialize, Serialize};

use super::exclusion::Exclusion;
use super::link_options::Context;
use super::links::Links;
use super::options::Options;
use super::order::Order;
use super::pool::{IdArrays, assign};
use super::reverses::Reverses;
use super::seeds::{PerSeed, Row, SeedList, SeedRows, SeedType};
use super::table::Table;
use super::times::Times;
use super::topology::Topology;
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::index::{Limit, Numbers};
use crate::os::memory::buffer::Buffer;
use crate::random;
use crate::sample::{Ban, Request, Sampler, Stop};
use crate::schema::Domain;

#[derive(Serialize, Deserialize)]
pub(super) struct Recipe {
    pub topology: Topology,
    pub order: Order,
    seeds: SeedList,
    /// The node type of the seeds, or of their sources.
    pub node_type: usize,
    pub links: Option<Links>,
    pub times: Option<PerSeed>,
    strictly_before: bool,
    random_seed: u64,
}

/// The seeds of one batch.
pub(super) struct Picked {
    pub epoch_key: u64,
    /// Among the loader's seeds.
    pub positions: Vec<i64>,
    pub ids: Vec<i64>,
    /// Each one's row of the times, and the last tick that it may see. Without time these are empty.
    pub time_rows: Vec<i64>,
    pub limits: Vec<Limit>,
    /// The tick of each one's very time, if it has one.
    pub ticks: Vec<Option<i64>>,
}

/// What the sampler starts from.
pub(super) struct Start {
    /// Nodes with their type. Each is the root of a tree.
    pub seeds: Vec<(usize, Vec<i64>)>,
    pub limits: Vec<Limit>,
    /// Where seeds are links, the one that each tree belongs to.
    pub owners: Vec<usize>,
    pub banned: Vec<(usize, Vec<Ban>)>,
    pub key: u64,
}

impl Recipe {
    pub fn new(data: &Dataset, options: &Options, table: &mut Table) -> Result<Self> {
        let domain = if options.links.is_some() { Domain::Edge } else { Domain::Node };
        let key = options.seeds.as_ref().and_then(|seeds| seeds.key()).or(options.links.as_ref().and_then(|l| l.key()));
        key.map(|key| data.tensor(key)).transpose()?;
        let seed_type = SeedType::new(data.graph().schema(), domain, options.seed_type.as_deref(), key)?;
        let (graph, sampling) = (data.graph(), &options.sampling);
        let reverses = Reverses::new(graph.schema(), &sampling.reverses)?;
        let times = sampling.time.as_deref().map(|name| Times::new(data, name, &reverses)).transpose()?;
        let times = times.as_ref();
        let exclusion = match &options.links {
            None => Exclusion::default(),
            Some(links) => Exclusion::new(links.exclude, graph, seed_type.position, sampling.mode, &reverses, times)?,
        };
        let topology = Topology::new(data, sampling, &reverses, times, &exclusion, table)?;
        let context = Context { data, options, seed_type: &seed_type, times };
        let (seeds, links) = match &options.links {
            None => (SeedList::new(options.seeds.as_ref(), &seed_type, data, table)?, None),
            Some(links) => links.resolve(&context, exclusion, table).map(|(seeds, links)| (seeds, Some(links)))?,
        };
        let pairs = links.as_ref().and_then(|links| links.ends.pairs(table));
        let times = seed_times(&context, &SeedRows { of: &seed_type, count: seeds.len(table), pairs }, table)?;
        let mut recipe = Self {
            topology,
            order: Order::new(&options.dealing, seeds.len(table))?,
            seeds,
            node_type: links.as_ref().map_or(seed_type.position, |links| links.node_types[0]),
            links,
            times,
            strictly_before: options.strictly_before,
            random_seed: options.random_seed,
        };
        if options.dealing.local {
            let (owners, parts) = recipe.seed_owners(data, table)?;
            recipe.order.keep_local(&owners, parts, options.dealing.ranks, table)?;
        }
        Ok(recipe)
    }

    /// The part of each seed, and the number of parts.
    fn seed_owners(&self, data: &Dataset, table: &Table) -> Result<(Buffer<u16>, usize)> {
        const BLOCK: usize = 1 << 16;
        let unpartitioned =
            || Error::bad_argument("local seeds need a partitioned dataset; `hivemem partition` makes one");
        let policies = data.node_policies()?.ok_or_else(unpartitioned)?;
        let policy = &policies[self.links.as_ref().map_or(self.node_type, |links| links.node_types[1])];
        let mut owners = Buffer::zeroed(self.seeds.len(table), "the owners of the seeds")?;
        for (first, owners) in (0..).step_by(BLOCK).zip(owners.chunks_mut(BLOCK)) {
            let mut nodes = self.seeds.ids(table, &Vec::from_iter(first..first + owners.len() as i64))?;
            if let Some(links) = &self.links {
                [_, nodes] = links.sides(table, &nodes)?;
            }
            owners.iter_mut().zip(nodes).for_each(|(owner, node)| *owner = policy.owner_of(node as usize) as u16);
        }
        Ok((owners, policy.parts()))
    }

    pub fn sampler(&self) -> Sampler {
        Sampler::new(&self.topology.nodes, self.topology.mode.disjoint)
    }

    /// Writes all the IDs of one batch.
    pub fn sample(
        &self,
        table: &Table,
        (epoch, step): (u64, usize),
        sampler: &mut Sampler,
        stop: &Stop,
        out: &mut IdArrays,
    ) -> Result<()> {
        let picked = self.pick(table, epoch, step)?;
        let input_id = if matches!(self.seeds, SeedList::Mask(_)) { &picked.ids } else { &picked.positions };
        assign(&mut out.input_id, input_id.clone())?;
        let start = match &self.links {
            Some(links) => links.start(table, &self.topology, picked, stop, out)?,
            None => {
                let Picked { epoch_key, ids, time_rows, limits, .. } = picked;
                assign(&mut out.time_rows, time_rows)?;
                let key = random::key([epoch_key].into_iter().chain(ids.iter().map(|&seed| seed as u64)));
                Start { seeds: vec![(self.node_type, ids)], limits, owners: Vec::new(), banned: Vec::new(), key }
            }
        };

        let Topology { mode, hops, .. } = self.topology;
        let mut relations = self.topology.relations(table)?;
        start.banned.iter().for_each(|(edge_type, bans)| relations[*edge_type].banned = bans);
        let seeds = Vec::from_iter(start.seeds.iter().map(|(node_type, ids)| (*node_type, &ids[..])));
        let request =
            Request { relations: &relations, mode, hops, seeds: &seeds, limits: &start.limits, key: start.key, stop };
        sampler.sample(&request, &mut out.subgraph)?;
        for nodes in out.subgraph.nodes.iter_mut().filter(|_| self.links.is_some()) {
            nodes.tree.iter_mut().for_each(|tree| *tree = start.owners[*tree as usize] as i64);
        }
        Ok(())
    }

    fn pick(&self, table: &Table, epoch: u64, step: usize) -> Result<Picked> {
        let epoch_key = random::key([self.random_seed, epoch]);
        let positions = self.order.positions(table, epoch_key, step)?;
        let ids = self.seeds.ids(table, &positions)?;
        let (mut time_rows, mut limits, mut ticks) = (Vec::new(), Vec::new(), Vec::new());
        if let Some((times, clock)) = self.times.zip(self.topology.clock) {
            time_rows = times.rows(table, &positions, &ids)?;
            let times = Numbers::new(table.one(times.tensor))?;
            for time in time_rows.iter().map(|&row| times.get(row as usize)) {
                limits.push(if self.strictly_before { clock.limit_before(time) } else { clock.limit_at(time) });
                ticks.push(clock.exact_tick(time));
            }
        }
        Ok(Picked { epoch_key, positions, ids, time_rows, limits, ticks })
    }
}

/// The times that the seeds are given, or else their own.
fn seed_times(context: &Context, seeds: &SeedRows, table: &mut Table) -> Result<Option<PerSeed>> {
    let Context { data, options, times, .. } = *context;
    let Some((name, times)) = options.sampling.time.as_deref().zip(times) else {
        if options.seed_times.is_some() || options.strictly_before {
            return Err(Error::bad_argument("the seeds' times have no effect without the name of the graph's times"));
        }
        return Ok(None);
    };
    let (times, row) = match (&options.seed_times, times.of(seeds.of)) {
        (Some(given), _) => seeds.resolve(given, "the list of seed times", data, table)?,
        (None, Some(own)) if seeds.pairs.is_none() => (own.clone(), Row::Id),
        (None, _) => {
            let reason = format!("the seeds have no {name:?} of their own, so they need seed times");
            return Err(Error::bad_argument(reason));
        }
    };
    Numbers::new(&times)?.check_times()?;
    Ok(Some(PerSeed { tensor: table.add([&times]), row }))
}

//! All that decides a batch's subgraph, and sampling one from it.

use serde::{Deserialize, Serialize};

use super::link_options::{Context, Exclude};
use super::links::Links;
use super::options::Options;
use super::order::Order;
use super::pool::{IdArrays, assign};
use super::seeds::{PerSeed, Row, SeedList, SeedType};
use super::table::Table;
use super::topology::{Topology, tensor_of};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::index::Numbers;
use crate::os::buffer::Buffer;
use crate::random;
use crate::sample::{Request, Sampler, Stop};
use crate::schema::Domain;
use crate::tensor::Tensor;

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
    /// Each one's row of the times, and the last tick that it may see. Without time both are empty.
    pub time_rows: Vec<i64>,
    pub limits: Vec<i64>,
}

/// What the sampler starts from.
pub(super) struct Start {
    /// Nodes with their type. Each is the root of a tree.
    pub seeds: Vec<(usize, Vec<i64>)>,
    pub limits: Vec<i64>,
    /// Where seeds are links, the one that each tree belongs to.
    pub owners: Vec<usize>,
    pub banned: Vec<(usize, Vec<[i64; 2]>)>,
    pub key: u64,
}

impl Recipe {
    pub fn new(data: &Dataset, options: &Options, table: &mut Table) -> Result<Self> {
        let domain = if options.links.is_some() { Domain::Edge } else { Domain::Node };
        let key = options.seeds.as_ref().and_then(|seeds| seeds.key()).or(options.links.as_ref().and_then(|l| l.key()));
        key.map(|key| data.tensor(key)).transpose()?;
        let seed_type = SeedType::new(data.graph().schema(), domain, options.seed_type.as_deref(), key)?;
        let excludes = options.links.as_ref().is_some_and(|links| links.exclude != Exclude::Nothing);
        let topology = Topology::new(data, &options.sampling, excludes, table)?;
        let (seeds, links) = match &options.links {
            None => (SeedList::new(options.seeds.as_ref(), &seed_type, data, table)?, None),
            Some(links) => {
                let context = Context { data, options, seed_type: &seed_type, topology: &topology };
                links.resolve(&context, table).map(|(seeds, links)| (seeds, Some(links)))?
            }
        };
        let are_pairs = options.links.as_ref().is_some_and(|links| links.pairs.is_some());
        let times = seed_times(data, options, (!are_pairs).then_some(&seed_type), seeds.len(table))?;
        let mut recipe = Self {
            topology,
            order: Order::new(&options.dealing, seeds.len(table))?,
            seeds,
            node_type: links.as_ref().map_or(seed_type.position, |links| links.node_types[0]),
            links,
            times: times.map(|(times, row)| PerSeed { tensor: table.add([&times]), row }),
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
        start.banned.iter().for_each(|(edge_type, pairs)| relations[*edge_type].banned = pairs);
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
        let (mut time_rows, mut limits) = (Vec::new(), Vec::new());
        if let Some((times, clock)) = self.times.zip(self.topology.clock) {
            time_rows = times.rows(&positions, &ids);
            let times = Numbers::new(table.one(times.tensor))?;
            let limit = |time| if self.strictly_before { clock.tick_before(time) } else { clock.tick(time) };
            limits.extend(time_rows.iter().map(|&row| limit(times.get(row as usize))));
        }
        Ok(Picked { epoch_key, positions, ids, time_rows, limits })
    }
}

/// The times of `count` seeds, which are members `of` a type unless they are pairs of nodes.
fn seed_times(data: &Dataset, options: &Options, of: Option<&SeedType>, count: usize) -> Result<Option<(Tensor, Row)>> {
    let Some(name) = options.sampling.time.as_deref() else {
        if options.seed_times.is_some() || options.strictly_before {
            return Err(Error::bad_argument("the seeds' times have no effect without the name of the graph's times"));
        }
        return Ok(None);
    };
    let own = of.map(|of| tensor_of(data, of.domain, of.group.as_deref(), Some(name)));
    let (times, row) = match &options.seed_times {
        Some(times) => PerSeed::resolve(times, "the list of seed times", (of, count), data)?,
        None => match own.transpose()?.flatten() {
            Some(times) => (times, Row::Id),
            None => {
                return Err(Error::bad_argument(format!(
                    "the seeds have no {name:?} of their own, so they need seed times"
                )));
            }
        },
    };
    Numbers::new(&times)?.check_times()?;
    Ok(Some((times, row)))
}

//! Which of a loader's options go with the methods other than neighbour sampling, and what those take for seeds.

use super::options::LoaderOptions;
use super::seeds::{SeedOptions, SeedType};
use crate::error::{Error, Result};
use crate::graph::index::Parts;
use crate::sample::{Guides, MethodOptions, NeighborOptions};
use crate::schema::Schema;

/// `neighbors` are the options of neighbour sampling that were set, besides the method.
pub(super) fn check(
    options: &LoaderOptions,
    neighbors: &NeighborOptions,
    has_links: bool,
    schema: &Schema,
) -> Result<()> {
    let (sampler, name) = (&options.sampler, options.sampler.method.name());
    let reason = match &sampler.method {
        MethodOptions::Neighbor(_) => return Ok(()),
        _ if has_links => format!("{name} cannot start from links"),
        method if method.needs_homogeneous_graph() && !schema.is_homogeneous() => {
            format!("{name} needs a graph of one node type and one edge type")
        }
        _ if sampler.time.is_some() => format!("{name} cannot follow times; only neighbour sampling does"),
        _ if sampler.weights.is_some() => format!("{name} cannot follow weights; only neighbour sampling does"),
        _ if !options.gather.aggregate.is_empty() => format!("{name} cannot aggregate; only neighbour sampling does"),
        _ => match neighbors.first_changed() {
            Some(option) => format!("{option} is an option of neighbour sampling, and has no effect on {name}"),
            None => return Ok(()),
        },
    };
    Err(Error::bad_argument(reason))
}

/// The name of the seeds' type, as the options or else the method give it.
pub(super) fn seed_type<'a>(options: &'a LoaderOptions, schema: &'a Schema) -> Result<Option<&'a str>> {
    match (options.seeds.seed_type.as_deref(), options.sampler.method.seed_type(schema)?) {
        (Some(named), Some(needed)) if named != needed => {
            Err(Error::bad_argument(format!("the walks start at type {needed:?}, so the seeds cannot be {named:?}")))
        }
        (named, needed) => Ok(named.or(needed)),
    }
}

/// How to deal the seeds, and what they are. Those of some methods are numbers that stand for no nodes.
pub(super) fn seeds(
    options: &LoaderOptions,
    guides: &Guides,
    has_seeds: bool,
    of_nodes: SeedType,
) -> Result<(SeedOptions, SeedType)> {
    let (mut dealing, name) = (options.seeds.clone(), options.sampler.method.name());
    let (count, unit) = match (&options.sampler.method, &guides.parts) {
        (MethodOptions::GraphSaint(_), _) if has_seeds => {
            return Err(Error::bad_argument("GraphSAINT draws from the whole graph, so it takes no seeds"));
        }
        (MethodOptions::GraphSaint(saint), _) => {
            dealing.batch_size = 1;
            let most = i64::MAX as usize;
            (saint.steps.checked_next_multiple_of(dealing.shard[1]).unwrap_or(most).min(most), "steps")
        }
        (_, Some(parts)) => (Parts::count_in(parts), "parts"),
        _ => return Ok((dealing, of_nodes)),
    };
    if dealing.local_seeds.replace(false) == Some(true) {
        return Err(Error::bad_argument(format!("the seeds of {name} are {unit}, so they cannot be local")));
    }
    Ok((dealing, SeedType { count, unit, ..of_nodes }))
}

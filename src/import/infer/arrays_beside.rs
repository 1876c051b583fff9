//! What the arrays beside an edge list mean. Its IDs are the numbers of their rows.

use std::collections::HashMap;

use super::{arrays, stated_graph};
use crate::error::{Error, Result};
use crate::import::arrays::Array;
use crate::import::cells::chunk::Chunk;
use crate::import::options::{ColumnRole, Options};
use crate::import::spec::graph_spec::{Ends, GraphSpec};
use crate::import::spec::table_spec::TableSpec;
use crate::progress::Progress;

/// `None` if there are no arrays.
pub(super) fn spec(
    mut beside: Vec<Array>,
    lists: &[TableSpec],
    options: &Options,
    notes: &mut Vec<String>,
) -> Result<Option<GraphSpec>> {
    if beside.is_empty() {
        return Ok(None);
    }
    arrays::check_names(&mut beside)?;
    if let Some(array) = beside.iter().find(|array| array.holds_edges()) {
        return Err(Error::bad_file(array.path(), "it holds edges, and so does an edge list; import one of them"));
    }
    let mut graph = GraphSpec::default();
    // Only the rows tell which relations there are.
    let has_relations = lists.iter().any(|list| list.position(ColumnRole::Relation).is_some());
    if has_relations {
        scan(lists, &mut graph, &options.progress)?;
    }
    for list in lists {
        let types = node_types(list, &mut graph);
        if graph.edge_sets.iter().all(|set| set.types != types) {
            graph.add_edges(types, (types[0] != types[1]).then_some("to"), Ends::Tables, None);
        }
    }
    let scan = |graph: &mut GraphSpec| if has_relations { Ok(()) } else { scan(lists, graph, &options.progress) };
    arrays::add_tensors(beside, &mut graph, scan, notes)?;
    stated_graph::mark_times(&mut graph);
    Ok(Some(graph))
}

fn node_types(list: &TableSpec, graph: &mut GraphSpec) -> [usize; 2] {
    [0, 1].map(|end| graph.node_type(Some(&list.node_types[end])))
}

/// Counts the edges of each type, adding those types that rows name, and finds the fewest nodes that they need.
fn scan(lists: &[TableSpec], graph: &mut GraphSpec, progress: &Progress) -> Result<()> {
    let mut of_relations = HashMap::new();
    graph.edge_sets.iter_mut().for_each(|set| set.count = Some(0));
    for list in lists {
        let types = node_types(list, graph);
        let roles = [ColumnRole::Source, ColumnRole::Destination, ColumnRole::Relation];
        let requests =
            Vec::from_iter(roles.into_iter().filter_map(|role| list.position(role)).map(|at| list.request(at)));
        list.file.read(&requests, progress, &mut |chunks, _| {
            for (chunk, node_type) in chunks.iter().zip(types) {
                let Chunk::Ints(ids) = chunk else { continue };
                let nodes = &mut graph.node_sets[node_type];
                nodes.least = ids.iter().map(|&id| id as usize + 1).fold(nodes.least, usize::max);
            }
            let Some(Chunk::Texts(relations)) = chunks.get(2) else {
                let own = graph.edge_sets.iter_mut().filter(|set| set.types == types);
                own.for_each(|set| *set.count.get_or_insert(0) += chunks[0].len());
                return Ok(());
            };
            let known: &mut HashMap<String, usize> = of_relations.entry(types).or_default();
            for relation in relations.iter() {
                if !known.contains_key(relation) {
                    known.insert(relation.into(), graph.add_edges(types, Some(relation), Ends::Tables, None));
                }
                *graph.edge_sets[known[relation]].count.get_or_insert(0) += 1;
            }
            Ok(())
        })?;
    }
    Ok(())
}

//! Leaving out loops and duplicates, and adding reverses.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use crate::error::Result;
use crate::graph::{BitSet, repeated_edges, unpaired_edges};
use crate::import::imported::graph::{EdgeSet, ImportedGraph, Reverses};
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::{LazyTensor, Owner};
use crate::import::imported::tensor_sink::EdgeSelection;
use crate::import::options::Options;
use crate::progress::Progress;

/// What a relation's reverse is named with, as in PyG.
const REVERSE: &str = "rev_";

/// How the edges that are written differ from those that were read.
#[derive(Default)]
pub(super) struct Changes {
    pub added: usize,
    pub loops: usize,
    pub duplicates: usize,
    /// For each edge set, which rows its tensors keep and repeat, unless they stay as they were read.
    pub selections: Vec<Option<EdgeSelection>>,
}

/// Drops edges as the options ask, and then adds the reverses that each edge set asks for.
pub(super) fn drop_and_mirror(imported: &mut ImportedGraph, options: &Options) -> Result<Changes> {
    let (mut changes, mut selections) = (Changes::default(), Vec::new());
    for set in &mut imported.edge_sets {
        let (read, nodes) = (set.len(), set.types.map(|t| imported.node_types[t].count));
        let mut selection =
            EdgeSelection { dropped: unwanted(set, nodes, options, &mut changes)?, ..EdgeSelection::default() };
        leave_out(set, &selection.dropped)?;
        if set.types[0] == set.types[1]
            && let Some(lone) = needing_a_reverse(set, nodes[0], &options.progress)?
        {
            selection.mirrored = as_read(&lone, &selection.dropped, read)?;
            changes.added += lone.count();
            set.append_reverses(&lone)?;
        }
        set.times.clear();
        selections.push(selection);
    }
    add_reverse_types(imported, &mut selections, &mut changes)?;
    let changes_rows = |selection: &EdgeSelection| selection.dropped.count() + selection.mirrored.count() > 0;
    changes.selections = selections.into_iter().map(|selection| Some(selection).filter(changes_rows)).collect();
    Ok(changes)
}

/// The loops and the duplicates that the options leave out.
fn unwanted(set: &EdgeSet, nodes: [usize; 2], options: &Options, changes: &mut Changes) -> Result<BitSet> {
    let dropped = match (options.drop_duplicates, options.drop_loops) {
        (true, _) => repeated_edges(nodes, set.ids(), &options.progress)?,
        (false, true) => BitSet::new(set.len())?,
        (false, false) => return Ok(BitSet::default()),
    };
    let mut loops = 0;
    if options.drop_loops && set.types[0] == set.types[1] {
        let [sources, destinations] = set.ids();
        for edge in (0..set.len()).filter(|&edge| sources.get(edge) == destinations.get(edge)) {
            dropped.insert(edge);
            loops += 1;
        }
    }
    changes.loops += loops;
    changes.duplicates += dropped.count() - loops;
    Ok(dropped)
}

fn without(list: &IdList, dropped: &BitSet) -> Result<IdList> {
    let kept = list.iter().enumerate().filter(|&(edge, _)| !dropped.contains(edge));
    IdList::collect(list.len() - dropped.count(), kept.map(|(_, id)| id))
}

/// Takes the dropped edges out of all that the set has for each edge.
fn leave_out(set: &mut EdgeSet, dropped: &BitSet) -> Result<()> {
    if dropped.count() == 0 {
        return Ok(());
    }
    let read = set.len();
    if let Reverses::MissingAmong(marked) = &mut set.reverses {
        let still_marked = BitSet::new(read)?;
        let kept = (0..read).filter(|&edge| !dropped.contains(edge)).enumerate();
        kept.filter(|&(_, as_read)| marked.contains(as_read)).for_each(|(edge, _)| still_marked.insert(edge));
        *marked = still_marked;
    }
    for list in set.ends.iter_mut().chain(&mut set.times) {
        *list = without(list, dropped)?;
    }
    Ok(())
}

/// The positions that some of the kept edges had among the `read` edges.
fn as_read(edges: &BitSet, dropped: &BitSet, read: usize) -> Result<BitSet> {
    let positions = BitSet::new(read)?;
    let kept = (0..read).filter(|&edge| !dropped.contains(edge)).enumerate();
    kept.filter(|&(edge, _)| edges.contains(edge)).for_each(|(_, as_read)| positions.insert(as_read));
    Ok(positions)
}

fn edges_where(len: usize, is_wanted: impl Fn(usize) -> bool) -> Result<BitSet> {
    let edges = BitSet::new(len)?;
    (0..len).filter(|&edge| is_wanted(edge)).for_each(|edge| edges.insert(edge));
    Ok(edges)
}

/// The edges that get a reverse, in a set whose ends have one type.
fn needing_a_reverse(set: &EdgeSet, nodes: usize, progress: &Progress) -> Result<Option<BitSet>> {
    let times = Vec::from_iter(set.times.iter().map(IdList::ids));
    let by_time = |a: usize, b: usize| -> Ordering {
        times.iter().map(|time| time.get(a)).cmp(times.iter().map(|time| time.get(b)))
    };
    Ok(match &set.reverses {
        Reverses::None => None,
        Reverses::All => Some(edges_where(set.len(), |_| true)?),
        Reverses::Missing => Some(unpaired_edges(nodes, set.ids(), by_time, progress)?),
        Reverses::MissingAmong(marked) => {
            let by_mark_and_time = |a, b| marked.contains(a).cmp(&marked.contains(b)).then_with(|| by_time(a, b));
            let lone = unpaired_edges(nodes, set.ids(), by_mark_and_time, progress)?;
            Some(edges_where(set.len(), |edge| marked.contains(edge) && lone.contains(edge))?)
        }
    })
}

/// Puts the reverses of edges between two node types into a type of their own, with the same tensors.
fn add_reverse_types(
    imported: &mut ImportedGraph,
    selections: &mut Vec<EdgeSelection>,
    changes: &mut Changes,
) -> Result<()> {
    let mut known: HashSet<_> = imported.edge_sets.iter().map(|set| (set.types, set.relation.clone())).collect();
    let mut reverse_sets = HashMap::new();
    for position in 0..imported.edge_sets.len() {
        let set = &imported.edge_sets[position];
        let (types, reverse) = ([set.types[1], set.types[0]], format!("{REVERSE}{}", set.relation));
        let exists = |relation: &str| known.contains(&(types, relation.into()));
        if types[0] == types[1] || exists(&reverse) || set.relation.strip_prefix(REVERSE).is_some_and(exists) {
            continue;
        }
        let one_way = match &set.reverses {
            Reverses::None => continue,
            Reverses::Missing | Reverses::All => BitSet::default(),
            Reverses::MissingAmong(marked) => edges_where(set.len(), |edge| !marked.contains(edge))?,
        };
        let ends = [without(&set.ends[1], &one_way)?, without(&set.ends[0], &one_way)?];
        let dropped = &selections[position].dropped;
        let left_out = as_read(&one_way, dropped, set.len() + dropped.count())?;
        dropped.iter().for_each(|edge| left_out.insert(edge));
        selections.push(EdgeSelection { dropped: left_out, ..EdgeSelection::default() });
        changes.added += ends[0].len();
        reverse_sets.insert(position, imported.add_edges(types, Some(&reverse), ends));
        known.insert((types, reverse));
    }
    let reversed = |tensor: &LazyTensor| match tensor.owner {
        Owner::Edges(set) => Some(LazyTensor { owner: Owner::Edges(*reverse_sets.get(&set)?), ..tensor.clone() }),
        _ => None,
    };
    let tensors = Vec::from_iter(imported.tensors.iter().filter_map(reversed));
    imported.tensors.extend(tensors);
    Ok(())
}

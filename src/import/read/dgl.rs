//! The edges and the features of a partition of DGL's.

use std::ops::Range;
use std::path::Path;

use crate::error::{Error, Result};
use crate::import::arrays::{Array, DglEdges, dgl_graph};
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::{LazyTensor, Owner};
use crate::import::spec::dgl_spec::{DglParts, count};
use crate::import::spec::graph_spec::GraphSpec;
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::progress::Progress;

/// The name under which a part has the IDs that its nodes and edges have in the whole graph.
const GLOBAL_ID: &str = "_ID";

/// The sources and the destinations of each edge type.
pub(super) fn edges(graph: &GraphSpec, parts: &DglParts, progress: &Progress) -> Result<Vec<[IdList; 2]>> {
    let numberings = Vec::from_iter(parts.nodes.iter().map(|ranges| Numbering::new(ranges)));
    let mut all = Vec::from_iter(parts.edges.iter().map(|_| <[IdList; 2]>::default()));
    let step = progress.step("reading the parts", parts.graphs.len());
    for (part, path) in parts.graphs.iter().enumerate() {
        let own = Vec::from_iter(parts.edges.iter().map(|ranges| ranges[part].clone()));
        let (first, mut pairs) = own_edges(path, &own)?;
        for ((ids, set), lists) in
            own.iter().zip(&graph.edge_sets).zip(&mut all).filter(|((ids, _), _)| !ids.is_empty())
        {
            for (end, list) in lists.iter_mut().enumerate() {
                let (nodes, numbering) =
                    (&mut pairs[end][(ids.start - first) as usize..][..count(ids)], &numberings[set.types[end]]);
                for (edge, node) in ids.clone().zip(nodes.iter_mut()) {
                    let misfit = || {
                        Error::bad_file(
                            path,
                            format!("it lacks edge {edge}, or that joins other types than the JSON file says"),
                        )
                    };
                    *node = numbering.typed_id(*node).ok_or_else(misfit)?;
                }
                list.extend(nodes, (part + 1) as f64 / parts.graphs.len() as f64)?;
            }
        }
        step.advance(1);
    }
    Ok(all)
}

/// The first ID of the edges that a part owns, and from there on their ends in the whole graph, or -1 for one that it
/// lacks. Its other edges are copies from the parts around it.
fn own_edges(path: &Path, own: &[Range<i64>]) -> Result<(i64, [Buffer<i64>; 2])> {
    let graph = dgl_graph(path)?;
    let damaged = || Error::bad_file(path, "it is damaged: its edges do not fit its nodes or their IDs");
    let [node_ids, edge_ids] =
        [&graph.node_data, &graph.edge_data].map(|data| data.get(GLOBAL_ID).ok_or_else(damaged)?.integers());
    let (node_ids, edge_ids, rows) = (node_ids?, edge_ids?, graph.edges.rows.integers()?);
    let ends = local_ends(&graph.edges, edge_ids.len())?.ok_or_else(damaged)?;

    let filled = || own.iter().filter(|ids| !ids.is_empty());
    let span = filled().map(|ids| ids.start).min().unwrap_or(0)..filled().map(|ids| ids.end).max().unwrap_or(0);
    if count(&span) > edge_ids.len() {
        return Err(Error::bad_file(
            path,
            format!("it has {} edges, and the JSON file gives its part {}", edge_ids.len(), count(&span)),
        ));
    }
    let look_up = |list: &IdList, at: i64| {
        ((at as usize) < list.len()).then(|| list.ids().get(at as usize) as i64).ok_or_else(damaged)
    };
    let mut pairs = [Buffer::zeroed(count(&span), "a part's edges")?, Buffer::zeroed(count(&span), "a part's edges")?];
    for (local, global) in ends.iter().zip(&mut pairs) {
        global.fill(-1);
        for (position, node) in (0..).zip(local.iter()) {
            let edge = look_up(&edge_ids, if rows.len() == 0 { position } else { look_up(&rows, position)? })?;
            if span.contains(&edge) {
                global[(edge - span.start) as usize] = look_up(&node_ids, node)?;
            }
        }
    }
    Ok((span.start, pairs))
}

/// The ends of a part's edges among its own nodes, unless they are not `count` pairs.
fn local_ends(edges: &DglEdges, count: usize) -> Result<Option<[IdList; 2]>> {
    let mut ends = [edges.ends[0].integers()?, edges.ends[1].integers()?];
    if let Some(end) = edges.compressed {
        let pointers = &ends[end];
        if pointers.iter().next() != Some(0) || pointers.greatest != count as i64 || !pointers.iter().is_sorted() {
            return Ok(None);
        }
        let lengths = pointers.iter().zip(pointers.iter().skip(1)).map(|(start, end)| (end - start) as usize);
        ends[end] = IdList::collect(count, (0..).zip(lengths).flat_map(|(node, len)| std::iter::repeat_n(node, len)))?;
    }
    Ok(ends.iter().all(|end| end.len() == count).then_some(ends))
}

/// From the IDs in the whole graph to those within one type.
struct Numbering<'a> {
    ranges: &'a [Range<i64>],
    /// How many of the type come before each range.
    before: Vec<i64>,
}

impl<'a> Numbering<'a> {
    fn new(ranges: &'a [Range<i64>]) -> Self {
        let before = ranges.iter().scan(0, |total, ids| Some(std::mem::replace(total, *total + ids.end - ids.start)));
        Self { ranges, before: before.collect() }
    }

    fn typed_id(&self, id: i64) -> Option<i64> {
        let part = self.ranges.partition_point(|ids| ids.end <= id);
        self.ranges.get(part).filter(|ids| ids.contains(&id)).map(|ids| self.before[part] + id - ids.start)
    }
}

/// The tensor of the parts' rows, end to end.
///
/// DGL saves booleans as bytes, and a loader would take a mask of bytes for a list of IDs. So bytes that are all 0 or 1
/// become booleans again, if each row is one or the name speaks of a mask.
pub(super) fn stacked(name: &str, owner: Owner, arrays: &[Array]) -> Result<LazyTensor> {
    let parts = arrays.iter().map(|array| array.tensor(name, owner)).collect::<Result<Vec<_>>>()?;
    let (mut dtype, mut shape) = (parts[0].dtype, parts[0].shape.clone());
    shape[0] = parts.iter().map(|part| part.shape[0]).sum();
    if dtype == DType::U8 && (shape.len() == 1 || name.contains("mask")) {
        let greatest = arrays
            .iter()
            .try_fold(0, |greatest, array| array.integers().map(|values| values.greatest.max(greatest)))?;
        dtype = if greatest <= 1 { DType::Bool } else { dtype };
    }
    Ok(LazyTensor::new(name, owner, dtype, shape, move |sink| parts.iter().try_for_each(|part| (part.read)(sink))))
}

/// The part of each member, where the parts have so many each.
pub(super) fn owners(name: &str, owner: Owner, sizes: &[usize]) -> LazyTensor {
    let ends = Vec::from_iter(sizes.iter().scan(0, |total, size| {
        *total += size;
        Some(*total)
    }));
    LazyTensor::computed(name, owner, vec![sizes.iter().sum()], move |id| ends.partition_point(|&end| end <= id) as i16)
}

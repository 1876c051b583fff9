//! Tensors that have an array or a file of their own.

use std::path::Path;

use super::dgl;
use super::numeric_file::{self, wrong_rows};
use crate::error::{Error, Result};
use crate::import::arrays::Array;
use crate::import::cells::reading::{ColumnRequest, ReadAs};
use crate::import::imported::graph::ImportedGraph;
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::{LazyTensor, Owner};
use crate::import::imported::values::CollectedColumn;
use crate::import::imported::values::ColumnCollector;
use crate::import::spec::graph_spec::{Content, GraphSpec, TensorSpec};
use crate::import::spec::table_spec::EdgeDirection;
use crate::import::table::numeric::{self, commas};
use crate::import::table::text::TextTable;
use crate::progress::Progress;
use crate::schema::Domain;

/// Adds a tensor to nodes and edges that have been counted.
pub(super) fn add(
    graph: &GraphSpec,
    spec: &TensorSpec,
    direction: EdgeDirection,
    progress: &Progress,
    imported: &mut ImportedGraph,
) -> Result<()> {
    let (name, owner) = (spec.name.as_str(), spec.owner);
    let (domain, members) = match owner {
        Owner::Nodes(node_type) => (Domain::Node, imported.node_types[node_type].count),
        Owner::Edges(set) => (Domain::Edge, imported.edge_sets[set].len()),
        _ => (Domain::Other, 0),
    };
    // Only reverses that pair off are told apart by their times.
    let needs_times = spec.is_time && matches!(direction, EdgeDirection::BothWays | EdgeDirection::AsMarked);
    let mut times = Vec::new();
    let tensor = match &spec.content {
        Content::Array(array) => {
            if domain != Domain::Other && array.rows() != Some(members) {
                let found = format!("{} rows", array.rows().unwrap_or(0));
                return Err(Error::wrong_shape(array.label(), format!("a row for each of {members} {domain}s"), found));
            }
            if needs_times {
                times = (0..array.width()).map(|column| array.column(column)).collect::<Result<_>>()?;
            }
            array.tensor(name, owner)?
        }
        Content::Numbers { file, rows } => {
            let numbers = numeric_file::check(file, rows.unwrap_or(members), progress)?;
            if needs_times {
                times = numbers.columns()?;
            }
            imported.notes.extend(numbers.note_on_floats(name, false));
            imported.notes.extend(numbers.note_on_last_column());
            numbers.tensor(name, owner)
        }
        Content::Features { numbers, labels } => {
            let numbers = numbers.as_ref().map(|file| numeric_file::check(file, members, progress)).transpose()?;
            imported.notes.extend(numbers.as_ref().and_then(|numbers| numbers.note_on_floats(name, true)));
            numeric_file::features(name, owner, members, numbers, labels.as_ref(), progress)?
        }
        Content::Classes { path, read, rows } => return add_classes(spec, path, read, *rows, progress, imported),
        Content::Indices { path, first, count } => {
            let [list] = numeric::lists(path, *first, [*count], progress)?;
            LazyTensor::integers(name, owner, list)
        }
        Content::GraphOfNode(_) => {
            let Owner::Nodes(node_type) = owner else { return Err(Error::internal("only nodes have a graph")) };
            let sizes = graph.node_sets[node_type].per_graph.iter().zip(0..);
            let graphs = sizes.flat_map(|(&nodes, graph)| std::iter::repeat_n(graph, nodes as usize));
            LazyTensor::integers(name, owner, IdList::collect(members, graphs)?)
        }
        Content::Stacked(arrays) => {
            for column in (0..arrays[0].width()).filter(|_| needs_times) {
                let of_parts = arrays.iter().map(|array| array.column(column)).collect::<Result<Vec<_>>>()?;
                times.push(IdList::collect(members, of_parts.iter().flat_map(IdList::iter))?);
            }
            dgl::stacked(name, owner, arrays)?
        }
        Content::Parts(sizes) => dgl::owners(name, owner, sizes),
        Content::FirstMask(masks) => LazyTensor::integers(name, owner, first_mask(masks)?),
        Content::Names(array) => {
            let changed = || Error::bad_file(array.path(), "it changed while it was being read");
            return imported.add_names(name, owner, array.names()?.ok_or_else(changed)?);
        }
    };
    imported.tensors.push(tensor);
    if let Owner::Edges(set) = owner {
        imported.edge_sets[set].times.append(&mut times);
    }
    Ok(())
}

fn add_classes(
    spec: &TensorSpec,
    path: &Path,
    read: &ReadAs,
    rows: usize,
    progress: &Progress,
    imported: &mut ImportedGraph,
) -> Result<()> {
    let (mut classes, mut found) = (ColumnCollector::new(&ReadAs::Class { missing: Vec::new() }, None, &[])?, 0);
    TextTable::plain(path, commas(), 1, 1).read(
        &[ColumnRequest::one(0, read.clone())],
        progress,
        &mut |chunks, share| {
            found += chunks[0].len();
            classes.push(&chunks[0], share)
        },
    )?;
    if found != rows {
        return Err(wrong_rows(path, found, rows));
    }
    let CollectedColumn { values, names } = classes.finish()?;
    imported.tensors.push(values.tensor(&spec.name, spec.owner, rows, Some));
    names.map_or(Ok(()), |names| imported.add_names(&spec.name, spec.owner, names))
}

fn first_mask(masks: &Array) -> Result<IdList> {
    let mask = masks.column(0)?;
    IdList::collect(0, mask.iter().zip(0..).filter(|&(is_set, _)| is_set != 0).map(|(_, node)| node))
}

//! Edge lists with their node tables or arrays, joined by the IDs of the nodes.

use super::edge_list::EdgeLists;
use super::graph;
use super::node_table::NodeTable;
use crate::dataset::Dataset;
use crate::error::option_names::{IDS_FROM, IDS_RENUMBER};
use crate::error::{Error, Result};
use crate::import::imported::graph::ImportedGraph;
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::imported::numbering::{IdNamespace, NameList, Numbering};
use crate::import::options::Options;
use crate::import::spec::graph_spec::GraphSpec;
use crate::import::spec::import_spec::ImportSpec;
use crate::schema::ORIGINAL_ID;

pub(super) fn read(
    spec: &ImportSpec,
    arrays: Option<&GraphSpec>,
    earlier: Option<Dataset>,
    options: &Options,
    imported: &mut ImportedGraph,
) -> Result<()> {
    let mut spaces = Vec::new();
    for name in &spec.node_types {
        imported.node_type(Some(name));
        spaces.push(namespace(earlier.as_ref(), name, spec.node_types.len())?);
    }

    let mut edges = EdgeLists::by_node_types(spec, &mut spaces, earlier.as_ref(), imported)?;
    for lists in &mut edges {
        lists.read(&mut spaces, &options.progress)?;
    }
    let mut node_tables = Vec::new();
    for table in &spec.node_tables {
        let node_type = imported.node_type(Some(&table.node_types[0]));
        node_tables.push(NodeTable::read(table, node_type, &mut spaces[node_type], earlier.as_ref(), options)?);
    }

    // For each node type, its lists of IDs as numbers of nodes.
    let mut numbered: Vec<Vec<IdList>> = Vec::new();
    for (node_type, space) in spaces.into_iter().enumerate() {
        if arrays.is_some() {
            numbered.push(space.into_lists());
            continue;
        }
        let numbering = space.finish(options.ids)?;
        imported.node_types[node_type].count = numbering.names.len();
        imported.notes.extend(note_on_numbering(&numbering, imported, node_type));
        for table in node_tables.iter_mut().filter(|table| table.node_type == node_type) {
            table.join(&numbering, options.allow_missing_nodes, imported)?;
        }
        imported.add_names(ORIGINAL_ID, Owner::AboutNodes(node_type), numbering.names)?;
        numbered.push(numbering.lists);
    }
    for lists in &mut edges {
        lists.add_edges(&mut numbered, spec.direction, imported)?;
    }
    drop(numbered);
    node_tables.into_iter().try_for_each(|table| table.add_tensors(imported))?;

    if let Some(arrays) = arrays {
        graph::attach(arrays, spec.direction, &options.progress, imported)?;
        edges.iter().try_for_each(|lists| lists.check_range(imported, &options.progress))?;
    }
    Ok(())
}

/// The IDs of a node type, which begin as those of the `earlier` import.
fn namespace(earlier: Option<&Dataset>, node_type: &str, types: usize) -> Result<IdNamespace> {
    let space = IdNamespace::new(0);
    let Some(earlier) = earlier else { return Ok(space) };
    let schema = earlier.graph().schema();
    let old = match schema.node_types() {
        [only] if types == 1 => only,
        _ => schema
            .node_type(node_type)
            .map_err(|error| Error::bad_argument(format!("in the dataset of {IDS_FROM}, {error}")))?,
    };
    match earlier.original_ids(&*old.name)? {
        None => space.continuing_plain(old.count),
        names => space.continuing(names),
    }
}

/// How a type's nodes were numbered, in words.
fn note_on_numbering(numbering: &Numbering, imported: &ImportedGraph, node_type: usize) -> Option<String> {
    let Numbering { names, earlier, kept, .. } = numbering;
    let (count, name) = (names.len(), &imported.node_types[node_type].name);
    let ids = if imported.node_types.len() == 1 { "IDs".into() } else { format!("IDs of {name:?}") };
    Some(match *kept {
        _ if count == 0 => return None,
        _ if *earlier > 0 => {
            format!("{earlier} {ids} keep their earlier numbers, and {} new ones follow", count - earlier)
        }
        Some(used) if used == count => format!("the {count} {ids} are kept as they are"),
        Some(used) => format!(
            "the {used} {ids} are kept as they are, which makes {count} nodes with those between them; \
             {IDS_RENUMBER} makes {used}"
        ),
        None => {
            let kind = if matches!(names, NameList::Texts(_)) { "text" } else { "integer" };
            format!("the {count} {kind} {ids} are numbered from 0 in their order, and the originals are kept")
        }
    })
}

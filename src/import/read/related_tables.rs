//! Related tables. Each row is a node, and each reference an edge in both directions.
//!
//! Parents are read before the tables that refer to them, so that each reference is looked up as it comes. Those of a
//! table to itself, or around a circle of tables, take one more pass.

use super::node_columns::{NodeColumns, Placement};
use super::references::Links;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::import::cells::chunk::Chunk;
use crate::import::imported::graph::ImportedGraph;
use crate::import::imported::id_list::IdList;
use crate::import::imported::keys::{self, KeyIndex};
use crate::import::imported::lazy_tensor::Owner;
use crate::import::imported::numbering::{IdNamespace, NameList};
use crate::import::options::{ColumnRole, IdRule, Options};
use crate::import::spec::table_spec::{Reference, TableSpec};
use crate::import::text::fault::shown;
use crate::os::memory::buffer::Buffer;
use crate::schema::ORIGINAL_ID;

/// A table after the first pass.
struct Table<'a> {
    columns: NodeColumns<'a>,
    /// They are empty where it has no key.
    keys: NameList,
    order: Option<IdList>,
    /// Only a parent has one.
    index: Option<KeyIndex>,
}

pub(super) fn read(
    specs: &[TableSpec],
    references: &[Reference],
    earlier: Option<&Dataset>,
    options: &Options,
    imported: &mut ImportedGraph,
) -> Result<()> {
    let mut links = Vec::from_iter(references.iter().map(Links::new));
    let mut tables = Vec::from_iter(specs.iter().map(|_| None::<Table>));
    let mut are_resolved = vec![false; links.len()];
    while let Some(next) = next_to_read(&tables, references) {
        let (mut ready, mut parents) = (Vec::new(), Vec::new());
        for (link, is_resolved) in links.iter_mut().zip(&mut are_resolved).filter(|(link, _)| link.spec.table == next) {
            if let Some(parent) = as_parent(&tables[link.spec.parent]) {
                *is_resolved = true;
                ready.push(link);
                parents.push(parent);
            }
        }
        let is_parent = references.iter().any(|reference| reference.parent == next);
        tables[next] = Some(read_table(&specs[next], (&mut ready, &parents), is_parent, earlier, options)?);
    }
    for (link, is_resolved) in links.iter_mut().zip(are_resolved) {
        if let (false, Some(parent)) = (is_resolved, as_parent(&tables[link.spec.parent])) {
            let mut rows = 0..0;
            specs[link.spec.table].file.read(&[link.request()], &options.progress, &mut |cells, share| {
                rows = rows.end..rows.end + cells[0].len();
                link.push(&cells[0], rows.clone(), parent, share)
            })?;
        }
        link.check(specs, options.drop_dangling, imported)?;
    }

    let (mut placements, mut columns) = (Vec::new(), Vec::new());
    for (number, (spec, table)) in specs.iter().zip(tables.into_iter().flatten()).enumerate() {
        if let Some(total) = &table.columns.total_row {
            total.check(spec, links.iter().any(|link| link.touches(number, total.row)))?;
        }
        let node_type = imported.node_type(Some(&spec.node_types[0]));
        let mut placement = Placement::InOrder(table.columns.rows);
        if spec.position(ColumnRole::Id).is_some() {
            placement = add_keys((table.keys, table.order), node_type, earlier, imported)?;
        }
        imported.node_types[node_type].count = placement.nodes();
        placements.push(placement);
        columns.push(table.columns);
    }
    links.into_iter().try_for_each(|link| link.add_edges(&placements, imported))?;
    for (node_type, (columns, placement)) in columns.into_iter().zip(placements).enumerate() {
        columns.add_tensors(node_type, placement, imported)?;
    }
    Ok(())
}

/// The first table whose other parents have all been read, or else the first that is left.
fn next_to_read(tables: &[Option<Table>], references: &[Reference]) -> Option<usize> {
    let mut unread = (0..tables.len()).filter(|&table| tables[table].is_none());
    let waits = |table: usize| {
        references.iter().any(|one| one.table == table && one.parent != table && tables[one.parent].is_none())
    };
    unread.clone().find(|&table| !waits(table)).or(unread.next())
}

fn as_parent<'a>(table: &'a Option<Table>) -> Option<(&'a NameList, &'a KeyIndex)> {
    table.as_ref().and_then(|table| Some((&table.keys, table.index.as_ref()?)))
}

/// The first pass over a table, which also takes those of its references whose parents are given.
fn read_table<'a>(
    spec: &'a TableSpec,
    (links, parents): (&mut [&mut Links], &[(&NameList, &KeyIndex)]),
    is_parent: bool,
    earlier: Option<&Dataset>,
    options: &Options,
) -> Result<Table<'a>> {
    let (key, mut keys) = (spec.position(ColumnRole::Id), NameList::Numbers(IdList::default()));
    let requests = links.iter().map(|link| link.request()).chain(key.map(|key| spec.request(key))).collect();
    let columns = NodeColumns::read(spec, requests, earlier, options, |chunks, rows, share| {
        for ((link, &parent), cells) in links.iter_mut().zip(parents).zip(chunks) {
            link.push(cells, rows.clone(), parent, share)?;
        }
        chunks.get(links.len()).map_or(Ok(()), |cells| keys::extend(&mut keys, cells, share))
    })?;
    check_times(spec, &columns)?;

    let order = keys.order()?;
    if let (Some(key), Some(row)) = (key, keys::repeats(&keys, order.as_ref()).min()) {
        let reason = format!(
            "a row further up has the key {} too, and {} of the table's {} rows repeat a key; remove those, or leave \
             the key out of the schema if nothing refers to this table",
            shown(keys.get(row).to_string().as_bytes()),
            keys::repeats(&keys, order.as_ref()).count(),
            keys.len()
        );
        return Err(spec.file.fault(row, key, reason));
    }
    let index = is_parent.then(|| KeyIndex::new(&keys)).transpose()?;
    Ok(Table { columns, keys, order, index })
}

/// A row with no time could be neither shown to a seed nor kept from it.
fn check_times(spec: &TableSpec, columns: &NodeColumns) -> Result<()> {
    for ((column, _), values) in spec.tensors().zip(&columns.collectors) {
        if let (ColumnRole::Time, Some(row)) = (spec.columns[column].role, values.rows_without_a_number().next()) {
            let reason = format!(
                "the time is missing in {} of the table's {} rows, of which this is the first; fill them in, or leave \
                 the time out of the schema",
                values.rows_without_a_number().count(),
                columns.rows
            );
            return Err(spec.file.fault(row, column, reason));
        }
    }
    Ok(())
}

/// Keeps the keys as the original IDs. Those that the `earlier` dataset has keep their numbers.
fn add_keys(
    (keys, order): (NameList, Option<IdList>),
    node_type: usize,
    earlier: Option<&Dataset>,
    imported: &mut ImportedGraph,
) -> Result<Placement> {
    let (name, owner, count) = (imported.node_types[node_type].name.clone(), Owner::AboutNodes(node_type), keys.len());
    let earlier = earlier.filter(|data| data.graph().schema().node_type(&name).is_ok());
    let Some(earlier_keys) = earlier.map(|data| data.original_ids(name.as_str())).transpose()?.flatten() else {
        imported.add_names_in_order(ORIGINAL_ID, owner, keys, order);
        return Ok(Placement::InOrder(count));
    };
    let mut space = IdNamespace::new(1).continuing(Some(earlier_keys))?;
    match keys {
        NameList::Numbers(numbers) => space.push(0, &Chunk::Ints(numbers.iter().collect()), 1.0)?,
        NameList::Texts(texts) => space.push(0, &Chunk::Texts(texts), 1.0)?,
    }
    let mut numbering = space.finish(IdRule::Renumber)?;
    let (nodes, mut rows) = (numbering.lists.remove(0), Buffer::zeroed(numbering.names.len(), "placing the rows")?);
    nodes.iter().zip(1..).for_each(|(node, row)| rows[node as usize] = row);
    imported.notes.push(format!(
        "{} keys of {name:?} keep their earlier numbers, of which {} have no row now, and {} new ones follow",
        numbering.earlier,
        rows.len() - count,
        rows.len() - numbering.earlier
    ));
    imported.add_names(ORIGINAL_ID, owner, numbering.names)?;
    Ok(Placement::Joined { nodes, rows })
}

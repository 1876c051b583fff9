//! From a column of references to the edges between the rows of two tables.

use std::ops::Range;

use super::node_columns::Placement;
use crate::dataset::Name;
use crate::error::Result;
use crate::error::option_names::DROP_DANGLING;
use crate::import::cells::chunk::{Chunk, NO_REFERENCE};
use crate::import::cells::number::is_missing;
use crate::import::cells::reading::ColumnRequest;
use crate::import::imported::graph::ImportedGraph;
use crate::import::imported::id_list::IdList;
use crate::import::imported::keys::KeyIndex;
use crate::import::imported::numbering::NameList;
use crate::import::spec::table_spec::{Reference, TableSpec};
use crate::import::text::fault::shown;
use crate::os::memory::buffer::Buffer;

const WHAT: &str = "the reverses of a table's references";

/// The references of one column that have been read so far.
pub(super) struct Links<'a> {
    pub spec: &'a Reference,
    /// The rows that refer, in order, and the parent's rows that they refer to.
    ends: [IdList; 2],
    dangling: usize,
    /// The row of the first that leads to no row, and its cell.
    first_dangling: Option<(usize, String)>,
}

impl<'a> Links<'a> {
    pub fn new(spec: &'a Reference) -> Self {
        Self { spec, ends: Default::default(), dangling: 0, first_dangling: None }
    }

    pub fn request(&self) -> ColumnRequest {
        ColumnRequest::one(self.spec.column, self.spec.read.clone())
    }

    /// Takes the cells of these rows. A word such as `NULL` is an empty cell, unless the parent has it as a key.
    pub fn push(
        &mut self,
        cells: &Chunk,
        rows: Range<usize>,
        parent: (&NameList, &KeyIndex),
        share: f64,
    ) -> Result<()> {
        let ((keys, index), mut found) = (parent, [Vec::new(), Vec::new()]);
        for (at, row) in rows.enumerate() {
            let key = match cells {
                Chunk::Ints(cells) if cells[at] != NO_REFERENCE => Name::Number(cells[at]),
                Chunk::Texts(cells) if !cells.get(at).is_empty() => Name::Text(cells.get(at)),
                _ => continue,
            };
            if let Some(parent_row) = index.find(keys, key) {
                found[0].push(row as i64);
                found[1].push(parent_row as i64);
                continue;
            }
            let cell = key.to_string();
            if !is_missing(cell.as_bytes()) && !self.spec.missing.contains(&cell) {
                self.dangling += 1;
                self.first_dangling.get_or_insert((row, cell));
            }
        }
        self.ends.iter_mut().zip(&found).try_for_each(|(ends, rows)| ends.extend(rows, share))
    }

    /// Refuses the references that lead to no row, unless they may be dropped.
    pub fn check(&self, tables: &[TableSpec], may_drop: bool, imported: &mut ImportedGraph) -> Result<()> {
        let Some((row, cell)) = &self.first_dangling else { return Ok(()) };
        let (table, parent) = (&tables[self.spec.table], &tables[self.spec.parent].node_types[0]);
        let (count, all, cell) = (self.dangling, self.dangling + self.ends[0].len(), shown(cell.as_bytes()));
        if may_drop {
            imported.dangling += count;
            imported.notes.push(format!(
                "{count} of the {all} references in {} of {} lead to no row of {parent:?}, and give no edge; the first \
                 is {cell}",
                table.label(self.spec.column),
                table.path.display()
            ));
            return Ok(());
        }
        let cure = match count < all {
            true => format!("add those rows, or pass {DROP_DANGLING} to give them no edge"),
            false => "check that the schema names the right key, and that both files spell it alike".into(),
        };
        let reason = format!(
            "no row of {parent:?} has the key {cell}; {count} of this column's {all} references lead to no row, so {cure}"
        );
        Err(table.file.fault(*row, self.spec.column, reason))
    }

    /// Whether one of the references is from or to this row of this table.
    pub fn touches(&self, table: usize, row: usize) -> bool {
        let mut ends = self.ends.iter().zip([self.spec.table, self.spec.parent]);
        ends.any(|(rows, owner)| owner == table && rows.iter().any(|end| end == row as i64))
    }

    /// Adds the edges to the parent in the order of the rows, and those from it in the order of the parent's nodes.
    pub fn add_edges(mut self, placements: &[Placement], imported: &mut ImportedGraph) -> Result<()> {
        let Reference { table, parent, relation, .. } = self.spec;
        for (ends, placement) in self.ends.iter_mut().zip([&placements[*table], &placements[*parent]]) {
            if let Placement::Joined { nodes, .. } = placement {
                ends.renumber(placement.nodes(), |row| nodes.ids().get(row as usize) as i64)?;
            }
        }
        let reverses = by_parent(&self.ends, placements[*parent].nodes())?;
        imported.add_edges([*table, *parent], Some(relation), self.ends);
        imported.add_edges([*parent, *table], Some(&format!("rev_{relation}")), reverses);
        Ok(())
    }
}

/// The parents in rising order, and their children.
fn by_parent([children, parents]: &[IdList; 2], parent_count: usize) -> Result<[IdList; 2]> {
    let mut next = Buffer::<usize>::zeroed(parent_count, WHAT)?;
    parents.iter().for_each(|parent| next[parent as usize] += 1);
    let repeated = next.iter().zip(0..).flat_map(|(&count, parent)| std::iter::repeat_n(parent, count));
    let sorted_parents = IdList::collect(parents.len(), repeated)?;

    let mut start = 0;
    for count in next.iter_mut() {
        start += std::mem::replace(count, start);
    }
    let mut sorted_children = Buffer::<i64>::zeroed(children.len(), WHAT)?;
    for (child, parent) in children.iter().zip(parents.iter()) {
        sorted_children[next[parent as usize]] = child;
        next[parent as usize] += 1;
    }
    Ok([sorted_parents, IdList::collect(children.len(), sorted_children.iter().copied())?])
}

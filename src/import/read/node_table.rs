//! Node tables, which are joined on the IDs in the edges.

use super::node_columns::{NodeColumns, Placement};
use crate::dataset::Dataset;
use crate::error::option_names::{ALLOW_MISSING_NODES, NODE_ID};
use crate::error::{Error, Result};
use crate::graph::BitSet;
use crate::import::cells::chunk::Chunk;
use crate::import::imported::graph::ImportedGraph;
use crate::import::imported::id_list::IdList;
use crate::import::imported::numbering::{IdNamespace, Numbering};
use crate::import::options::{ColumnRole, Options};
use crate::import::spec::table_spec::TableSpec;
use crate::os::memory::buffer::Buffer;

/// A node table after the first pass.
pub(super) struct NodeTable<'a> {
    pub node_type: usize,
    spec: &'a TableSpec,
    /// Which list of the type's namespace has its IDs.
    list: usize,
    columns: NodeColumns<'a>,
    /// It is known once the table is joined.
    placement: Placement,
}

impl<'a> NodeTable<'a> {
    pub fn read(
        spec: &'a TableSpec,
        node_type: usize,
        space: &mut IdNamespace,
        earlier: Option<&Dataset>,
        options: &Options,
    ) -> Result<Self> {
        let (list, id) = (space.add_list(), spec.position(ColumnRole::Id).map(|position| spec.request(position)));
        let columns = NodeColumns::read(spec, Vec::from_iter(id), earlier, options, |ids, rows, share| match ids {
            [ids] => space.push(list, ids, share),
            _ => space.push(list, &Chunk::Ints(rows.map(|row| row as i64).collect()), share),
        })?;
        Ok(Self { node_type, spec, list, columns, placement: Placement::InOrder(0) })
    }

    /// Finds each node's row. Nodes in edges must have one, unless `allow_missing` is set.
    pub fn join(&mut self, numbering: &Numbering, allow_missing: bool, imported: &mut ImportedGraph) -> Result<()> {
        let (Numbering { lists, names, .. }, id) = (numbering, self.spec.position(ColumnRole::Id));
        let name = |node: usize| format!("{:?}", names.get(node).to_string());
        let own = &lists[self.list];
        let mut rows = Buffer::<usize>::zeroed(names.len(), "joining the node table")?;
        for (row, node) in own.iter().enumerate() {
            if std::mem::replace(&mut rows[node as usize], row + 1) > 0 {
                let reason = format!(
                    "ID {} has a row further up already; remove one or, if this column holds no IDs, pass {NODE_ID} \
                     with the one that does",
                    name(node as usize)
                );
                return Err(self.spec.file.fault(row, id.unwrap_or(0), reason));
            }
        }
        let [missing, found] = [BitSet::new(names.len())?, BitSet::new(names.len())?];
        for (_, list) in lists.iter().enumerate().filter(|&(list, _)| list != self.list) {
            let rows = &rows[..];
            list.visit(|node| {
                let seen = if rows[node as usize] == 0 { &missing } else { &found };
                if !seen.contains(node as usize) {
                    seen.insert(node as usize);
                }
            })?;
        }
        if !allow_missing && let Some(node) = missing.iter().next() {
            return Err(self.lacking(&name(node), missing.count(), found.count(), own.len()));
        }
        if let Some(total) = &self.columns.total_row {
            total.check(self.spec, found.contains(own.ids().get(total.row)))?;
        }
        if let without @ 1.. = names.len() - own.len() {
            let path = self.spec.path.display();
            imported
                .notes
                .push(format!("{without} nodes have no row in {path}, and get zeros for features and the label -1"));
        }
        self.placement = Placement::Joined { nodes: IdList::collect(own.len(), own.iter())?, rows };
        Ok(())
    }

    /// The error for nodes in edges that have no row. It offers to go without them only where the IDs otherwise match.
    fn lacking(&self, example: &str, missing: usize, found: usize, rows: usize) -> Error {
        let Some(id) = self.spec.position(ColumnRole::Id) else {
            let reason = format!(
                "it has no column of IDs, so its {rows} rows are the nodes from 0 up, and the edges have {missing} \
                 other IDs, such as {example}; add a column of IDs, or name one with {NODE_ID}"
            );
            return Error::bad_file(&self.spec.path, reason);
        };
        let cure = match found {
            0 => format!(
                "they share no ID at all, so pass {NODE_ID} with the column that has them, or spell them alike in \
                 both files"
            ),
            _ => format!(
                "pass {NODE_ID} if the IDs are in another column or, if those nodes really have no row and both files \
                 number the nodes alike, {ALLOW_MISSING_NODES}"
            ),
        };
        let reason =
            format!("its {} lacks {missing} of the IDs in the edges, such as {example}; {cure}", self.spec.label(id));
        Error::bad_file(&self.spec.path, reason)
    }

    /// The edges' tensors have been added, and keep their names.
    pub fn add_tensors(self, imported: &mut ImportedGraph) -> Result<()> {
        self.columns.add_tensors(self.node_type, self.placement, imported)
    }
}

//! Node tables: an ID, features and a label in each row.
//!
//! A table is read twice. The first pass takes the IDs and the narrow columns. The second sends each
//! row's features to their node's place in the dataset's file, so they need not fit in memory.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Import;
use super::columns::{Columns, bare, has_chosen_names};
use super::edge_list::TABLE_LIST;
use super::id_list::IdList;
use super::numbering::{Namespace, Numbering};
use super::options::{ColumnRole, TableOptions};
use super::parts::{Owner, Parts, Pending};
use super::sink::Sink;
use super::table::chunk::Read;
use super::table::{Kind, Purpose, Table, Want};
use super::values::{Collector, ValueColumn};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::BitSet;
use crate::os::buffer::Buffer;
use crate::progress::Progress;
use crate::store::Key;
use crate::tensor::DType;

/// Bare names, the likeliest first.
const IDS: [&str; 3] = ["node", "id", "vertex"];
const LABELS: [&str; 5] = ["label", "class", "y", "target", "category"];

pub(super) struct NodeTable {
    pub node_type: usize,
    type_name: String,
    table: Table,
    id: usize,
    features: Vec<usize>,
    values: Vec<ValueColumn>,
    collectors: Vec<Collector>,
    ignored: Vec<usize>,
    /// How many features are missing.
    missing: usize,
}

/// A node table whose rows have found their nodes.
pub(super) struct Join {
    table: NodeTable,
    /// The node of each row.
    nodes: IdList,
    /// One more than the row of each node, or 0.
    rows: Rc<Buffer<usize>>,
}

impl NodeTable {
    pub fn open_all(tables: &[(Option<String>, PathBuf)], options: &TableOptions, parts: &Parts) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for (name, path) in tables {
            let types = &parts.node_types;
            let found = parts.find_node_type(name.as_deref());
            let cure = "a node table is given as TYPE=FILE, for one of the types that --node-types names";
            let node_type = found.ok_or_else(|| Error::bad_file(path, cure))?;
            if all.iter().any(|other| other.node_type == node_type) {
                return Err(Error::bad_file(path, "its node type has another table already; join the two"));
            }
            all.push(Self::open(path, options, node_type, &types[node_type].name)?);
        }
        Ok(all)
    }

    fn open(path: &Path, options: &TableOptions, node_type: usize, type_name: &str) -> Result<Self> {
        let is_header = |names: &[String]| {
            let is = |name: &String, known: &[&str]| known.contains(&bare(name).as_str());
            names.first().is_some_and(|name| is(name, &IDS)) && names.iter().filter(|name| !name.is_empty()).count() > 1
                || names.iter().any(|name| is(name, &IDS)) && names.iter().any(|name| is(name, &LABELS[..2]))
                || has_chosen_names(options, names)
        };
        let table =
            Table::open(path, None, options, &Purpose { is_header: &is_header, row: "a node", flag: "--node-" })?;
        let mut columns =
            Columns::new(&table, options, &[ColumnRole::Id, ColumnRole::Label, ColumnRole::Time], "a node table")?;

        let index = columns.free().find(|&at| columns.is_index(at));
        let ends_in_id = |&at: &usize| table.columns[at].name().is_some_and(|name| name.ends_with("_id"));
        let first = columns.free().find(|&at| Some(at) != index);
        let id = columns.with(ColumnRole::Id).or(columns.named(&IDS)).or(first.filter(ends_in_id)).or(index).or(first);
        let id = id.ok_or_else(|| Error::bad_file(path, "it has no column of IDs"))?;
        columns.assign(id, ColumnRole::Id);
        if let Some(index) = index.filter(|&at| at != id) {
            columns.assign(index, ColumnRole::Ignore);
        }
        let last_text = || {
            columns.free().next_back().filter(|&at| table.columns[at].title.is_none() && columns.kind(at) == Kind::Text)
        };
        if let (None, Some(label)) = (
            columns.with(ColumnRole::Label),
            columns.named(&LABELS).filter(|&at| !is_coordinate(&table, at)).or_else(last_text),
        ) {
            columns.assign(label, ColumnRole::Label);
        }

        let is_feature = |&at: &usize| matches!(columns.kind(at), Kind::Number | Kind::Empty) && !columns.is_time(at);
        let features = Vec::from_iter(columns.free().filter(is_feature));
        let all = || 0..table.columns.len();
        let is_value = |&at: &usize| {
            columns.role(at).map_or(!is_feature(&at), |role| matches!(role, ColumnRole::Label | ColumnRole::Time))
        };
        let values = all().filter(is_value).map(|at| ValueColumn::new(&columns, at)).collect();
        let ignored = all()
            .filter(|&at| columns.role(at) == Some(ColumnRole::Ignore) && !table.columns[at].is_unused())
            .collect();
        let type_name = type_name.into();
        Ok(Self { node_type, type_name, table, id, features, values, collectors: Vec::new(), ignored, missing: 0 })
    }

    /// Reads all but the features.
    pub fn read_ids(&mut self, import: &Import, space: &mut Namespace, earlier: Option<&Dataset>) -> Result<()> {
        for value in &self.values {
            let key = |data: &Dataset| {
                Key::within((!data.graph().schema().is_homogeneous()).then_some(&self.type_name), &value.name)
            };
            let names = earlier.map(|data| data.class_names(key(data))).transpose()?.flatten();
            self.collectors.push(Collector::new(value.kind, names)?);
        }
        let mut wants = vec![Want::one(self.id, import.id_read(&self.table, self.id))];
        wants.extend(self.values.iter().map(ValueColumn::want));
        // They are checked now, so that a fault is found before the graph is built.
        wants.push(Want { columns: self.features.clone(), read: Read::Number });
        self.table.read(&wants, &import.progress, &mut |chunks, share| {
            space.push(TABLE_LIST, &chunks[0], share)?;
            self.missing += chunks[wants.len() - 1].missing();
            self.collectors.iter_mut().zip(&chunks[1..]).try_for_each(|(collector, chunk)| collector.push(chunk, share))
        })
    }

    /// Finds each node's row. Nodes in edges must have one, unless `allow_missing` is set.
    pub fn join(self, numbering: &Numbering, allow_missing: bool, parts: &mut Parts) -> Result<Join> {
        let Numbering { lists, names, .. } = numbering;
        let name = |node: usize| format!("{:?}", names.get(node).to_string());
        let mut rows = Buffer::<usize>::zeroed(names.len(), "joining the node table")?;
        for (row, node) in lists[TABLE_LIST].iter().enumerate() {
            if std::mem::replace(&mut rows[node as usize], row + 1) > 0 {
                return Err(self.table.fault(
                    row,
                    self.id,
                    format!("ID {} has a row further up already", name(node as usize)),
                ));
            }
        }
        let missing = BitSet::new(names.len())?;
        for list in &lists[..TABLE_LIST] {
            let rows = &rows[..];
            list.visit(|node| {
                if rows[node as usize] == 0 {
                    missing.insert(node as usize);
                }
            })?;
        }
        if let Some(node) = missing.iter().next().filter(|_| !allow_missing) {
            let reason = format!(
                "its {} lacks {} of the IDs in the edges, such as {}; pass --node-id if the IDs are in another column, \
                 or --allow-missing-nodes",
                self.table.label(self.id),
                missing.count(),
                name(node)
            );
            return Err(Error::bad_file(&self.table.path, reason));
        }
        if let without @ 1.. = names.len() - lists[TABLE_LIST].len() {
            let path = self.table.path.display();
            parts
                .notes
                .push(format!("{without} nodes have no row in {path}, and get zeros for features and the label -1"));
        }
        let nodes = IdList::collect(lists[TABLE_LIST].len(), lists[TABLE_LIST].iter())?;
        Ok(Join { table: self, nodes, rows: Rc::new(rows) })
    }
}

/// Whether the column is a `y` that goes with an `x`.
fn is_coordinate(table: &Table, column: usize) -> bool {
    let is = |at: usize, name: &str| table.columns[at].name().is_some_and(|found| found == name);
    is(column, "y") && (0..table.columns.len()).filter(|&at| is(at, "x")).count() == 1
}

impl Join {
    /// The edges' tensors have been added, and keep their names.
    pub fn add_tensors(self, parts: &mut Parts) -> Result<()> {
        let Self {
            table: NodeTable { node_type, mut table, id, features, values, collectors, ignored, missing, .. },
            nodes,
            rows,
        } = self;
        let (owner, is_homogeneous) =
            (Owner::Nodes(node_type), parts.node_types.len() == 1 && parts.edge_sets.len() == 1);
        let free_name = |parts: &Parts, name: &str| match is_homogeneous
            && parts.tensors.iter().any(|tensor| tensor.name == name)
        {
            true => format!("node_{name}"),
            false => name.into(),
        };
        let mut taken = vec![(id, "ID".into())];
        taken.extend(ignored.into_iter().map(|column| (column, "ignored".into())));
        for (column, collector) in values.into_iter().zip(collectors) {
            let ((values, names), rows) = (collector.finish()?, rows.clone());
            let column = ValueColumn { name: free_name(parts, &column.name), ..column };
            parts.tensors.push(values.tensor(&column.name, owner, rows.len(), move |node| rows[node].checked_sub(1)));
            taken.push((column.column, format!("node {}", values.account(&column, names.as_ref()))));
            names.map(|names| parts.add_names(&column.name, Owner::AboutNodes(node_type), names)).transpose()?;
        }
        let name = free_name(parts, "x");
        let missing = if missing > 0 { format!(", {missing} missing") } else { String::new() };
        taken.extend(features.iter().map(|&column| (column, format!("node tensor {name:?}: features{missing}"))));
        table.account(nodes.len(), taken, parts);
        if !features.is_empty() {
            let (shape, want) = (vec![rows.len(), features.len()], Want { columns: features, read: Read::Number });
            parts
                .tensors
                .push(Pending::new(name, owner, DType::F32, shape, move |sink| scatter(&table, &want, &nodes, sink)));
        }
        Ok(())
    }
}

/// Sends each row's features to the row of its node.
fn scatter(table: &Table, want: &Want, nodes: &IdList, sink: &mut Sink) -> Result<()> {
    let (width, mut nodes) = (want.columns.len(), nodes.iter().peekable());
    let changed = || Error::bad_file(&table.path, "it changed while it was being read");
    table.read(std::slice::from_ref(want), &Progress::default(), &mut |chunks, _| {
        let (dtype, mut bytes) = chunks[0].as_bytes();
        let row_bytes = width * dtype.size();
        while !bytes.is_empty() {
            let (first, mut run) = (nodes.next().ok_or_else(changed)?, 1);
            while run * row_bytes < bytes.len() && nodes.next_if_eq(&(first + run as i64)).is_some() {
                run += 1;
            }
            let rows;
            (rows, bytes) = bytes.split_at(run * row_bytes);
            sink.put(first as usize * width, dtype, rows)?;
        }
        Ok(())
    })?;
    nodes.next().map_or(Ok(()), |_| Err(changed()))
}

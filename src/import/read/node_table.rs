//! Node tables: an ID, features and a label in each row.
//!
//! A table is read twice. The first pass takes the IDs and the narrow columns. The second sends each
//! row's features to their node's place in the dataset's file, so they need not fit in memory.

use std::collections::HashMap;
use std::rc::Rc;

use crate::dataset::Dataset;
use crate::error::option_names::{ALLOW_MISSING_NODES, DTYPE_F32, DTYPE_I64, FEATURES, NODE_ID};
use crate::error::{Error, Result};
use crate::graph::BitSet;
use crate::import::cells::chunk::Chunk;
use crate::import::cells::number::fits_a_float;
use crate::import::cells::reading::ColumnRequest;
use crate::import::imported::graph::ImportedGraph;
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::{LazyTensor, Owner};
use crate::import::imported::numbering::{IdNamespace, Numbering};
use crate::import::imported::tensor_sink::TensorSink;
use crate::import::imported::values::{CollectedColumn, ColumnCollector};
use crate::import::options::{ColumnRole, Options};
use crate::import::spec::table_spec::TableSpec;
use crate::import::table::file::TableFile;
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::progress::Progress;
use crate::schema::Key;

/// A node table after the first pass.
pub(super) struct NodeTable<'a> {
    pub node_type: usize,
    spec: &'a TableSpec,
    /// Which list of the type's namespace has its IDs.
    list: usize,
    /// One for each of `spec.tensors()`.
    collectors: Vec<ColumnCollector>,
    features: Features,
    /// Once it is joined, the node of each row.
    nodes: IdList,
    /// Once it is joined, one more than the row of each node, or 0.
    rows: Rc<Buffer<usize>>,
}

/// The columns of features, and what the first pass found in them.
struct Features {
    request: ColumnRequest,
    /// How many numbers a row has.
    width: usize,
    missing: usize,
    /// The first number of which an `f32` would change more than the fraction.
    too_large: Option<f64>,
    /// Whether the user has chosen their dtype, and so has said that they may be rounded to it.
    has_dtype: bool,
}

impl Features {
    fn new(spec: &TableSpec, options: &Options) -> Self {
        let features = || spec.columns.iter().enumerate().filter(|(_, column)| column.role == ColumnRole::Feature);
        let request =
            ColumnRequest { columns: features().map(|(position, column)| (position, column.read.clone())).collect() };
        let name = features().find_map(|(_, column)| column.tensor.as_deref()).unwrap_or_default();
        let keys = [Key::from(name), Key::from((spec.node_types[0].as_str(), name))];
        let has_dtype = options.dtypes.iter().any(|(key, _)| keys.contains(key));
        let width = request.columns.iter().map(|(_, read)| read.width()).sum();
        Self { request, width, missing: 0, too_large: None, has_dtype }
    }

    fn look_at(&mut self, chunk: &Chunk, spec: &TableSpec) -> Result<()> {
        const EXACT: f64 = (1 << 24) as f64;
        let is_too_large = |value: &f64| value.abs() > EXACT && f64::from(*value as f32) != *value;
        let too_large = match chunk {
            Chunk::Floats(values) => {
                self.missing += values.iter().filter(|value| value.is_nan()).count();
                values.iter().copied().find(is_too_large)
            }
            Chunk::Ints(values) => match values.iter().find(|&&value| !fits_a_float(value)) {
                Some(value) if !self.has_dtype => {
                    let reason = format!(
                        "the feature {value} would be rounded; name the other columns with {FEATURES}, or pass {}",
                        DTYPE_I64.to("x")
                    );
                    return Err(Error::bad_file(&spec.path, reason));
                }
                _ => values.iter().map(|&value| value as f64).find(is_too_large),
            },
            Chunk::Texts(_) => None,
        };
        self.too_large = self.too_large.or(too_large);
        Ok(())
    }
}

impl<'a> NodeTable<'a> {
    /// Reads all but the features, and checks those, so that a fault is found before the graph is built.
    pub fn read(
        spec: &'a TableSpec,
        node_type: usize,
        space: &mut IdNamespace,
        earlier: Option<&Dataset>,
        options: &Options,
    ) -> Result<Self> {
        let mut collectors = Vec::new();
        for (position, name) in spec.tensors() {
            let key = |data: &Dataset| {
                Key::within((!data.graph().schema().is_homogeneous()).then_some(&*spec.node_types[0]), name)
            };
            let names = earlier.map(|data| data.class_names(key(data))).transpose()?.flatten();
            collectors.push(ColumnCollector::new(
                &spec.columns[position].read,
                names,
                spec.file.ordered_classes(position),
            )?);
        }
        let (list, id, mut features) = (space.add_list(), spec.position(ColumnRole::Id), Features::new(spec, options));
        let mut requests = Vec::from_iter(spec.tensors().map(|(position, _)| spec.request(position)));
        requests.push(ColumnRequest { columns: features.request.columns.clone() });
        requests.extend(id.map(|position| spec.request(position)));
        let widths =
            Vec::from_iter(requests.iter().map(|request| request.columns.iter().map(|(_, read)| read.width()).sum()));
        let mut rows = 0;
        spec.file.read(&requests, &options.progress, &mut |chunks, share| {
            let len = chunks.iter().zip(&widths).find_map(|(chunk, &width)| chunk.len().checked_div(width));
            let numbers = rows..rows + len.unwrap_or(0) as i64;
            rows = numbers.end;
            match chunks.get(collectors.len() + 1) {
                Some(ids) => space.push(list, ids, share)?,
                None => space.push(list, &Chunk::Ints(numbers.collect()), share)?,
            }
            features.look_at(&chunks[collectors.len()], spec)?;
            collectors.iter_mut().zip(&chunks).try_for_each(|(collector, chunk)| collector.push(chunk, share))
        })?;
        let rows = Rc::new(Buffer::new("joining the node table"));
        Ok(Self { node_type, spec, list, collectors, features, nodes: IdList::default(), rows })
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
        if let without @ 1.. = names.len() - own.len() {
            let path = self.spec.path.display();
            imported
                .notes
                .push(format!("{without} nodes have no row in {path}, and get zeros for features and the label -1"));
        }
        (self.nodes, self.rows) = (IdList::collect(own.len(), own.iter())?, Rc::new(rows));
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
        let Self { node_type, spec, collectors, features, nodes, rows, .. } = self;
        let (owner, mut findings) = (Owner::Nodes(node_type), HashMap::new());
        // A column of relations that turns out to have one value leaves a graph whose tensors have no types.
        let is_homogeneous = imported.node_types.len() == 1 && imported.edge_sets.len() == 1;
        let free_name = |imported: &ImportedGraph, name: &str| {
            let is_taken = is_homogeneous && imported.tensors.iter().any(|tensor| tensor.name == name);
            if is_taken { format!("node_{name}") } else { name.into() }
        };
        for ((position, name), collector) in spec.tensors().zip(collectors) {
            let CollectedColumn { values, names } = collector.finish()?;
            let column = &spec.columns[position];
            let (name, rows) = (free_name(imported, name), rows.clone());
            let (len, row_of) = (rows.len(), move |node: usize| rows[node].checked_sub(1));
            imported.tensors.push(values.tensor_of(&column.read, &name, owner, len, row_of));
            findings.insert(position, values.findings(names.as_ref()));
            if let Some(names) = names {
                imported.add_names(&name, Owner::AboutNodes(node_type), names)?;
            }
        }
        let Some(&(first, _)) = features.request.columns.first() else {
            imported.files.push(spec.report(Some(nodes.len()), &findings));
            return Ok(());
        };
        let name = free_name(imported, spec.columns[first].tensor.as_deref().unwrap_or_default());
        if features.missing > 0 {
            findings.insert(first, vec![format!("{} of the features missing", features.missing)]);
        }
        imported.files.push(spec.report(Some(nodes.len()), &findings));
        if let (Some(value), false) = (features.too_large, features.has_dtype) {
            imported.notes.push(format!(
                "node tensor {name:?} is f64, since f32 would round the feature {value}; {} does so, and \
                 {FEATURES} chooses the columns",
                DTYPE_F32.to(&name)
            ));
        }
        let dtype = if features.too_large.is_some() { DType::F64 } else { DType::F32 };
        let (file, shape) = (spec.file.clone(), vec![rows.len(), features.width]);
        imported
            .tensors
            .push(LazyTensor::new(name, owner, dtype, shape, move |sink| scatter(&file, &features, &nodes, sink)));
        Ok(())
    }
}

/// Sends each row's features to the row of its node.
fn scatter(table: &TableFile, features: &Features, nodes: &IdList, sink: &mut TensorSink) -> Result<()> {
    let (width, mut nodes) = (features.width, nodes.iter().peekable());
    let changed = || Error::bad_file(table.path(), "it changed while it was being read");
    table.read(std::slice::from_ref(&features.request), &Progress::default(), &mut |chunks, _| {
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

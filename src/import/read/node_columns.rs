//! The features, the label and the other values in a table whose rows are nodes.
//!
//! A table is read twice. The first pass takes the IDs and the narrow columns. The second sends each
//! row's features to their node's place in the dataset's file, so they need not fit in memory.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::total_row::TotalRow;
use crate::dataset::Dataset;
use crate::error::option_names::{DTYPE_F32, DTYPE_I64, FEATURES};
use crate::error::{Error, Result};
use crate::import::cells::chunk::Chunk;
use crate::import::cells::number::fits_a_float;
use crate::import::cells::reading::ColumnRequest;
use crate::import::imported::graph::ImportedGraph;
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::{LazyTensor, Owner};
use crate::import::imported::tensor_sink::TensorSink;
use crate::import::imported::values::{CollectedColumn, ColumnCollector};
use crate::import::options::{ColumnRole, Options};
use crate::import::spec::table_spec::TableSpec;
use crate::import::table::file::TableFile;
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::progress::Progress;
use crate::schema::Key;

/// A table's values after the first pass.
pub(super) struct NodeColumns<'a> {
    spec: &'a TableSpec,
    pub rows: usize,
    /// One for each of `spec.tensors()`.
    pub collectors: Vec<ColumnCollector>,
    features: Features,
    pub total_row: Option<TotalRow>,
}

/// Which node each row of a table is.
pub(super) enum Placement {
    /// There are so many nodes, and each is the row of its number.
    InOrder(usize),
    Joined {
        /// The node of each row.
        nodes: IdList,
        /// One more than the row of each node, or 0.
        rows: Buffer<usize>,
    },
}

impl Placement {
    pub fn nodes(&self) -> usize {
        match self {
            Self::InOrder(count) => *count,
            Self::Joined { rows, .. } => rows.len(),
        }
    }

    pub fn node_of(&self, row: usize) -> i64 {
        match self {
            Self::InOrder(_) => row as i64,
            Self::Joined { nodes, .. } => nodes.ids().get(row) as i64,
        }
    }

    fn row_of(&self, node: usize) -> Option<usize> {
        match self {
            Self::InOrder(_) => Some(node),
            Self::Joined { rows, .. } => rows[node].checked_sub(1),
        }
    }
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
                        "the feature {value} would be rounded; name the other columns with {}, or pass {}",
                        FEATURES.of(spec.kind),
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

impl<'a> NodeColumns<'a> {
    /// Reads all but the features, and checks those, so that a fault is found before the graph is built.
    ///
    /// `take_ids` gets a chunk for each of the columns of `ids`, with the numbers of their rows and the share of the
    /// file that has been read. If the table has IDs of its own, they are the last of those columns.
    pub fn read(
        spec: &'a TableSpec,
        ids: Vec<ColumnRequest>,
        earlier: Option<&Dataset>,
        options: &Options,
        mut take_ids: impl FnMut(&[Chunk], Range<usize>, f64) -> Result<()> + Send,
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
        let mut features = Features::new(spec, options);
        let mut requests = Vec::from_iter(spec.tensors().map(|(position, _)| spec.request(position)));
        requests.push(ColumnRequest { columns: features.request.columns.clone() });
        requests.extend(ids);
        let widths =
            Vec::from_iter(requests.iter().map(|request| request.columns.iter().map(|(_, read)| read.width()).sum()));
        // A row is named by its ID, or else by its first cell. This is that column, and the request that has it.
        let naming = match spec.position(ColumnRole::Id) {
            Some(column) => Some((column, requests.len() - 1)),
            None => spec.tensors().position(|(column, _)| column == 0).map(|request| (0, request)),
        };
        let (mut rows, mut total_row) = (0, None);
        spec.file.read(&requests, &options.progress, &mut |chunks, share| {
            let len = chunks.iter().zip(&widths).find_map(|(chunk, &width)| chunk.len().checked_div(width));
            let numbers = rows..rows + len.unwrap_or(0);
            rows = numbers.end;
            if let (Some((column, request)), false) = (naming, numbers.is_empty()) {
                total_row = TotalRow::find(spec, &chunks[request], rows - 1, column);
            }
            take_ids(&chunks[collectors.len() + 1..], numbers, share)?;
            features.look_at(&chunks[collectors.len()], spec)?;
            collectors.iter_mut().zip(&chunks).try_for_each(|(collector, chunk)| collector.push(chunk, share))
        })?;
        Ok(Self { spec, rows, collectors, features, total_row })
    }

    /// The edges' tensors have been added, and keep their names.
    pub fn add_tensors(self, node_type: usize, placement: Placement, imported: &mut ImportedGraph) -> Result<()> {
        let Self { spec, collectors, features, rows, .. } = self;
        let placement = Rc::new(placement);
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
            let (name, placement) = (free_name(imported, name), placement.clone());
            let (len, row_of) = (placement.nodes(), move |node: usize| placement.row_of(node));
            imported.tensors.push(values.tensor_of(&column.read, &name, owner, len, row_of));
            findings.insert(position, values.findings(names.as_ref()));
            if let Some(names) = names {
                imported.add_names(&name, Owner::AboutNodes(node_type), names)?;
            }
        }
        let Some(&(first, _)) = features.request.columns.first() else {
            imported.files.push(spec.report(Some(rows), &findings));
            return Ok(());
        };
        let name = free_name(imported, spec.columns[first].tensor.as_deref().unwrap_or_default());
        if features.missing > 0 {
            findings.insert(first, vec![format!("{} of the features missing", features.missing)]);
        }
        imported.files.push(spec.report(Some(rows), &findings));
        if let (Some(value), false) = (features.too_large, features.has_dtype) {
            imported.notes.push(format!(
                "node tensor {name:?} is f64, since f32 would round the feature {value}; {} does so, and \
                 {} chooses the columns",
                DTYPE_F32.to(&name),
                FEATURES.of(spec.kind)
            ));
        }
        let dtype = if features.too_large.is_some() { DType::F64 } else { DType::F32 };
        let (file, shape) = (spec.file.clone(), vec![placement.nodes(), features.width]);
        imported.tensors.push(LazyTensor::new(name, owner, dtype, shape, move |sink| {
            let placement = &*placement;
            scatter(&file, &features, (0..rows).map(|row| placement.node_of(row)), sink)
        }));
        Ok(())
    }
}

/// Sends each row's features to the row of its node.
fn scatter(
    table: &TableFile,
    features: &Features,
    nodes: impl Iterator<Item = i64> + Send,
    sink: &mut TensorSink,
) -> Result<()> {
    let (width, mut nodes) = (features.width, nodes.peekable());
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

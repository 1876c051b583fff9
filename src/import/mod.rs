//! Turning users' files into a dataset.

mod arrays;
mod edges;
mod npy;
mod roles;

use std::path::{Path, PathBuf};

use self::arrays::Array;
use self::edges::EdgeList;
use crate::dataset::Dataset;
use crate::error::{Error, List, Result};
use crate::graph::{GraphBuilder, check_edges};
use crate::os::{budget, parallel};
use crate::progress::Progress;
use crate::schema::{Domain, Schema};
use crate::store::folder::{Replace, Save};
use crate::store::{Key, TensorInfo};
use crate::tensor::{DType, Layout, Tensor, gather};

const EDGE_INDEX: &str = "edge_index";
const NUM_NODES: &str = "num_nodes";

/// Makes a dataset from a folder of NumPy `.npy` and `.npz` files, or from one `.npz` file.
///
/// The array `edge_index` holds the edges, and every other array becomes a frozen tensor under its
/// file's name. `docs/importing.md` has the rules.
///
/// ```no_run
/// let report = hivemem::Import::new("arrays").undirected(true).run("dataset")?;
/// println!("{} reverse edges were added", report.added_edges);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Import {
    source: PathBuf,
    undirected: bool,
    replace: bool,
    progress: Progress,
}

/// What an [`Import`] wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportReport {
    /// The graph's types, and their counts.
    pub schema: Schema,
    /// How many of the edges are reverses that [`Import::undirected`] added.
    pub added_edges: usize,
    /// The tensors, with what their rows were taken for.
    pub tensors: Vec<TensorInfo>,
    /// What was guessed or passed over, as sentences for the user.
    pub notes: Vec<String>,
}

impl Import {
    /// An import of the files at `source`.
    pub fn new(source: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), undirected: false, replace: false, progress: Progress::default() }
    }

    /// Whether to add the reverse of each edge that has none. Added edges are numbered after the
    /// source's own, and have the rows of the edges that they mirror.
    pub fn undirected(self, undirected: bool) -> Self {
        Self { undirected, ..self }
    }

    /// Whether to replace a dataset that is already in the output folder. The default refuses.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// Where to report progress.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Writes the dataset to `folder`. If this fails, the folder is as it was.
    pub fn run(&self, folder: impl AsRef<Path>) -> Result<ImportReport> {
        let mut notes = Vec::new();
        let mut arrays = arrays::find(&self.source, &mut notes)?;
        let edge_index = take(&mut arrays, EDGE_INDEX).ok_or_else(|| self.no_edges(&arrays))?;
        let num_nodes = take(&mut arrays, NUM_NODES);
        for array in &arrays {
            let layout = layout(array)?;
            budget::require(layout.bytes(), layout.label)?;
        }
        let save = Save::begin(folder.as_ref(), if self.replace { Replace::StoreOrDataset } else { Replace::Nothing })?;

        let mut edges = EdgeList::read(&edge_index, &self.progress)?;
        let (owner, nodes, unit) = count_nodes(num_nodes, &arrays, &edges)?;
        let name = format!(" in {}", edge_index.label());
        check_edges(edges.ends(), &name, [(&owner, nodes, unit); 2], parallel::ALL_CORES)?;
        let domains = arrays.iter().map(|array| roles::domain(array, nodes, edges.len(), &mut notes));
        let domains = domains.collect::<Result<Vec<_>>>()?;

        let mirrored = self.undirected.then(|| edges.add_reverses(nodes, &self.progress)).transpose()?;
        let mirrored = mirrored.as_deref().unwrap_or_default();
        let [sources, destinations] = edges.ends();
        let graph = GraphBuilder::homogeneous(nodes, sources, destinations).progress(self.progress.clone()).build()?;
        drop(edges);

        let mut data = Dataset::new(graph);
        for ((array, &domain), tensor) in arrays.iter().zip(&domains).zip(self.read(&arrays, &domains, mirrored)?) {
            data.insert(&array.name, domain, tensor)?;
        }
        data.write(save, &self.progress)?;
        let (schema, tensors) = (data.graph().schema().clone(), data.store().tensors().collect());
        Ok(ImportReport { schema, added_edges: mirrored.len(), tensors, notes })
    }

    fn no_edges(&self, arrays: &[Array]) -> Error {
        let found = match &Vec::from_iter(arrays.iter().map(Array::label))[..] {
            [] => "no arrays at all".into(),
            labels => format!("only {}", List(labels)),
        };
        Error::bad_file(&self.source, format!("the edges must be in an array named {EDGE_INDEX}, and it has {found}"))
    }

    /// Reads the arrays. Edge data gets a further row for each of the edges `mirrored`.
    fn read(&self, arrays: &[Array], domains: &[Domain], mirrored: &[i64]) -> Result<Vec<Tensor>> {
        let own = arrays.iter().map(layout).collect::<Result<Vec<_>>>()?;
        let mut layouts = own.clone();
        for (layout, _) in layouts.iter_mut().zip(domains).filter(|(_, domain)| **domain == Domain::Edge) {
            layout.set_rows(layout.rows() + mirrored.len())?;
        }
        let step = self.progress.step("reading the arrays", arrays.iter().map(|array| array.header.data_bytes()).sum());
        Tensor::pack("the dataset's tensors", layouts, |parts| {
            parallel::for_each(parallel::ALL_CORES, arrays.iter().zip(&own).zip(parts), |((array, layout), bytes)| {
                let (rows, added) = bytes.split_at_mut(layout.bytes());
                array.read(layout.dtype(), false, rows, &step)?;
                if !added.is_empty() {
                    gather(rows, layout.row_bytes(), mirrored, added);
                }
                Ok(())
            })
        })
    }
}

fn take(arrays: &mut Vec<Array>, name: &str) -> Option<Array> {
    arrays.iter().position(|array| array.name == name).map(|position| arrays.remove(position))
}

fn layout(array: &Array) -> Result<Layout> {
    let key = Key::from(&array.name);
    key.check()?;
    Layout::new(key.label(), array.header.dtype, &array.header.shape)
}

/// The number of nodes, between what has that many and what it has them of.
fn count_nodes(num_nodes: Option<Array>, arrays: &[Array], edges: &EdgeList) -> Result<(String, usize, &'static str)> {
    if let Some(array) = num_nodes {
        let (mut count, header) = ([-1i64], &array.header);
        if header.dtype.is_integer() && header.shape.iter().all(|&len| len == 1) {
            array.read(DType::I64, false, bytemuck::cast_slice_mut(&mut count), &Progress::default().step("", 0))?;
        }
        let bad = |_| Error::invalid(format!("{} must hold one integer that is not negative", array.label()));
        return Ok((format!("by {} the graph", array.label()), usize::try_from(count[0]).map_err(bad)?, "nodes"));
    }
    let least = edges.least_nodes();
    Ok(match roles::counts_the_nodes(arrays, edges.len(), least) {
        Some(array) => (array.label(), array.rows().unwrap_or(1), "rows"),
        None => ("the graph".into(), least, "nodes"),
    })
}

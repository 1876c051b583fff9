//! Writing a tensor, or a graph's edges, as a file for other programs.

mod contents;
mod csv;
mod npy;
#[cfg(feature = "parquet")]
mod parquet;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use self::contents::{ByteSink, Contents, Rows};
use crate::dataset::Dataset;
use crate::error::option_names::FORCE;
use crate::error::{Context, Error, Result};
use crate::files::StagedFile;
use crate::schema::{Domain, EdgeType, Key};
use crate::store::Entry;
use crate::tensor::Tensor;

/// Writes a tensor as `.npy`, or as CSV or Parquet under the user's own IDs.
///
/// Text in the CSV cannot act as a formula in a spreadsheet: where it begins like one, an apostrophe
/// is put before it. Parquet has text as it is, and a row of several numbers as a list.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let [edges, out, csv] = ["edges.csv", "out", "scores.csv"].map(|name| folder.path().join(name));
/// use hivemem::{Dataset, Export, Import, Tensor};
///
/// std::fs::write(&edges, "source,target\nbob,alice\n")?;
/// Import::new(edges).run(&out)?;
/// let (data, scores) = (Dataset::open(out)?, Tensor::frozen(&[2], &[0.5f32, 0.25])?);
/// Export::new("score", &scores).of_nodes(&data, None)?.run(&csv)?;
/// assert_eq!(std::fs::read_to_string(csv)?, "\"id\",\"score\"\n\"alice\",0.5\n\"bob\",0.25\n");
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Export<'a> {
    contents: Contents<'a>,
    force: bool,
}

impl<'a> Export<'a> {
    /// An export of any tensor. `name` heads its columns in CSV or Parquet.
    pub fn new(name: &str, tensor: &'a Tensor) -> Self {
        Self {
            contents: Contents { name: name.into(), tensor: Some(tensor), rows: Rows::Plain, names: None },
            force: false,
        }
    }

    /// An export of one of a dataset's tensors. In CSV or Parquet, each row begins with its node's ID or
    /// its edge's ends, classes have their names, and the nodes in a list such as `train_idx` have
    /// their IDs.
    pub fn tensor(data: &'a Dataset, key: impl Into<Key>) -> Result<Self> {
        let key = key.into();
        let Entry { domain, tensor } = data.store().entry(&key)?;
        let mut export = Self::new(key.name(), tensor);
        export.contents.names = data.class_names(&key)?;
        match domain {
            Domain::Node => export.of_nodes(data, key.group()),
            Domain::Edge => export.of_edges(data, key.group()),
            _ if key.name() == Dataset::OWNERS => export.of_nodes(data, key.group()),
            _ if tensor.dtype().is_integer() && key.is_of_a_node_list() => {
                export.contents.names = data.original_ids(key.group()).ok().flatten();
                Ok(export)
            }
            _ => Ok(export),
        }
    }

    /// An export of the edges of one type, in the order of their IDs: an array of shape `[2, E]`, or
    /// a table with the IDs of their ends.
    pub fn edges<'t>(data: &'a Dataset, edge_type: impl Into<Option<&'t str>>) -> Result<Self> {
        let contents = Contents { name: String::new(), tensor: None, rows: Rows::Plain, names: None };
        Self { contents, force: false }.of_edges(data, edge_type)
    }

    /// Says that the tensor has a row for each node of this type, as an embedding has.
    pub fn of_nodes<'t>(self, data: &'a Dataset, node_type: impl Into<Option<&'t str>>) -> Result<Self> {
        let (node_type, schema) = (node_type.into(), data.graph().schema());
        let ids = data.original_ids(node_type)?;
        let count = node_type.map_or(Ok(data.graph().num_nodes()), |name| schema.node_type(name).map(|t| t.count))?;
        self.with_rows(Rows::Nodes(ids), count, Domain::Node)
    }

    /// Says that the tensor has a row for each edge of this type.
    pub fn of_edges<'t>(self, data: &'a Dataset, edge_type: impl Into<Option<&'t str>>) -> Result<Self> {
        let (edge_type, schema) = (edge_type.into(), data.graph().schema());
        let csc = data.graph().csc(edge_type)?;
        let EdgeType { source, destination, count, .. } =
            edge_type.map_or_else(|| Ok(&schema.edge_types()[0]), |name| schema.edge_type(name))?;
        let ids = [data.original_ids(source.as_str())?, data.original_ids(destination.as_str())?];
        self.with_rows(Rows::Edges(csc, ids), *count, Domain::Edge)
    }

    fn with_rows(self, rows: Rows<'a>, count: usize, domain: Domain) -> Result<Self> {
        match self.contents.tensor.filter(|tensor| tensor.shape().first() != Some(&count)) {
            None => Ok(Self { contents: Contents { rows, ..self.contents }, ..self }),
            Some(tensor) => {
                let expected = format!("a row for each of {count} {domain}s");
                Err(Error::wrong_shape(&tensor.layout().label, expected, format!("shape {:?}", tensor.shape())))
            }
        }
    }

    /// Whether to replace a file that is already there. The default refuses.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Writes the file, whose name ends in `.npy`, `.csv` or `.parquet`. It appears only once it is whole.
    pub fn run(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let write: fn(&Contents, &File, &Path) -> Result<()> = match ending.as_str() {
            "npy" => |contents, file, path| buffered(file, path, |out| npy::write(contents, out)),
            "csv" => |contents, file, path| buffered(file, path, |out| csv::write(contents, out)),
            #[cfg(feature = "parquet")]
            "parquet" => parquet::write,
            #[cfg(not(feature = "parquet"))]
            "parquet" => {
                return Err(Error::bad_file(path, "this build writes no Parquet; turn on the feature `parquet`"));
            }
            _ => return Err(Error::bad_file(path, "an export's name ends in .parquet, .npy or .csv")),
        };
        if !self.force && path.symlink_metadata().is_ok() {
            return Err(advise_force(Error::already_exists(path.display())));
        }
        let staged = StagedFile::new(path)?;
        write(&self.contents, staged.file(), path)?;
        staged.file().sync_all().cannot_at("write", path)?;
        if self.force { staged.replace() } else { staged.add().map_err(advise_force) }
    }
}

impl std::fmt::Debug for Export<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Export").field("name", &self.contents.name).finish_non_exhaustive()
    }
}

fn advise_force(mut error: Error) -> Error {
    if let Error::AlreadyExists { cure, .. } = &mut error {
        *cure = Some(format!("pass {FORCE} to replace it"));
    }
    error
}

fn buffered(file: &File, path: &Path, write: impl FnOnce(ByteSink) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 18, file);
    write(&mut |bytes| out.write_all(bytes).cannot_at("write", path))?;
    out.flush().cannot_at("write", path)
}

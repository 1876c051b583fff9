//! Sorting the sources by their format.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use super::{format, table_schema};
use crate::error::option_names::{DROP_DANGLING, IDS, IDS_FROM, NODE_TYPES, NODES, TRANSPOSE};
use crate::error::{Context, Error, List, Result};
use crate::import::arrays::{self, Array};
use crate::import::files;
use crate::import::options::{Format, IdRule, NodeTablePath, Options};
use crate::import::table::parquet_folder;

/// The names, in a folder, of an edge list and of a node table.
const EDGE_TABLES: [&str; 4] = ["edges", "edge_list", "edgelist", arrays::EDGE_INDEX];
const NODE_TABLE: &str = "nodes";

/// What a folder is that has no arrays, edge list or node table by their names: one table in Parquet, or several tables.
fn format_of_tables(folder: &Path) -> Result<Option<Format>> {
    let is_named = |path: &PathBuf| {
        let name = files::name(path);
        let (stem, ending) = files::split_name(&name);
        EDGE_TABLES.contains(&stem) || stem == NODE_TABLE || arrays::is_ending(&ending)
    };
    if files::list(folder)?.iter().any(is_named) {
        return Ok(None);
    }
    let tables = table_schema::tables_in(folder)?;
    // One Parquet file beside tables in text is no part of anything, unless it is numbered as parts are.
    let is_part = |path: &PathBuf| {
        let name = files::name(path);
        name.contains('=') || name.contains(|c: char| c.is_ascii_digit()) && files::split_name(&name).1 == "parquet"
    };
    let is_one_table = parquet_folder::is_table(folder) && (tables.len() < 2 || tables.iter().any(is_part));
    Ok(if is_one_table { Some(Format::Parquet) } else { (tables.len() > 1).then_some(Format::Tables) })
}

/// A file or a folder whose format is known.
pub(crate) struct SourcePath {
    pub path: PathBuf,
    pub format: Format,
}

/// The sources, sorted by format.
#[derive(Default)]
pub(crate) struct Sources {
    pub edge_tables: Vec<SourcePath>,
    pub node_tables: Vec<NodeTablePath>,
    pub arrays: Vec<Array>,
    /// A source that is a whole graph by itself.
    pub whole: Option<SourcePath>,
    pub notes: Vec<String>,
}

impl Sources {
    /// Adds the arrays in a folder, and the tables that have the names for an edge list or for nodes.
    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let (mut others, mut tables) = (Vec::new(), Vec::new());
        for path in files::list(folder)? {
            let name = files::name(&path);
            match files::split_name(&name) {
                (_, ending) if arrays::is_ending(&ending) => self.arrays.extend(arrays::open(&path)?),
                (stem, _) if EDGE_TABLES.contains(&stem) || stem == NODE_TABLE => {
                    tables.push((stem == NODE_TABLE, path))
                }
                _ => others.push(format!("{name:?}")),
            }
        }
        let has_edges = self.arrays.iter().any(Array::holds_edges);
        for (is_nodes, path) in tables {
            match (is_nodes, has_edges || !path.is_file() && !parquet_folder::is_table(&path)) {
                (false, false) if self.edge_tables.is_empty() => {
                    self.edge_tables.push(SourcePath { format: format::of_file(&path)?, path })
                }
                (true, false) if self.node_tables.is_empty() && self.arrays.is_empty() => {
                    self.node_tables.push(NodeTablePath { node_type: None, path })
                }
                _ => others.push(format!("{:?}", files::name(&path))),
            }
        }
        if self.arrays.is_empty() && self.edge_tables.is_empty() {
            let holds = if others.is_empty() { "nothing".into() } else { format!("only {}", List(&others)) };
            let reason = format!(
                "it holds {holds}; name the edge lists themselves, or a folder with edge_index.npy or edges.csv"
            );
            return Err(Error::bad_file(folder, reason));
        }
        if !others.is_empty() {
            self.notes.push(format!("in {}, nothing was read from {}", folder.display(), List(&others)));
        }
        Ok(())
    }

    /// Looks at the sources, and refuses options that do not go with them.
    pub fn find(options: &Options) -> Result<Self> {
        let mut sources = Sources { node_tables: options.node_tables.clone(), ..Sources::default() };
        for path in &options.sources {
            let is_folder = fs::metadata(path).cannot_at("open", path)?.is_dir();
            let is_array_among_others =
                options.sources.len() > 1 && arrays::is_ending(&files::split_name(&files::name(path)).1);
            let told = if is_array_among_others { None } else { options.format };
            let format = match told {
                Some(format) => format,
                None if is_folder => match format::of_folder(path) {
                    Format::Arrays => format_of_tables(path)?.unwrap_or(Format::Arrays),
                    format => format,
                },
                None => format::of_file(path)?,
            };
            let source = |format| SourcePath { path: path.clone(), format };
            match format {
                Format::Arrays if is_folder => sources.add_folder(path)?,
                Format::Arrays if told.is_none() && options.sources.len() == 1 => match format::of_arrays(path)? {
                    Format::Arrays => sources.arrays.extend(arrays::open(path)?),
                    format => sources.whole = Some(source(format)),
                },
                Format::Arrays => sources.arrays.extend(arrays::open(path)?),
                Format::Text | Format::Parquet => sources.edge_tables.push(source(format)),
                _ if options.sources.len() == 1 => sources.whole = Some(source(format)),
                _ => {
                    return Err(Error::bad_file(
                        path,
                        "it is a whole graph, and cannot be imported with other sources",
                    ));
                }
            }
        }
        sources.refuse_idle_options(options)?;
        Ok(sources)
    }

    /// Refuses an option that would have no effect on these sources.
    fn refuse_idle_options(&self, options: &Options) -> Result<()> {
        if self.whole.as_ref().is_some_and(|whole| whole.format == Format::Tables) {
            return Ok(());
        }
        if options.drop_dangling {
            return Err(Error::bad_argument(format!("{DROP_DANGLING} is for related tables, which have a schema")));
        }
        let has_tables = !self.edge_tables.is_empty();
        let has_ids = has_tables && self.arrays.is_empty();
        let is_graphml = self.whole.as_ref().is_some_and(|whole| whole.format == Format::GraphMl);
        let refuse = |option: &dyn Display| {
            let reason = if is_graphml {
                "a GraphML file declares its own nodes"
            } else {
                "arrays and the other formats number their nodes by position"
            };
            Err(Error::bad_argument(format!("{option} is for edge lists in text or Parquet; {reason}")))
        };
        if !self.node_tables.is_empty() && !has_ids {
            return refuse(&NODES);
        }
        if options.ids_from.is_some() && !has_ids && !is_graphml {
            return refuse(&IDS_FROM);
        }
        if !matches!(options.ids, IdRule::Auto | IdRule::Keep) && !has_ids && !is_graphml {
            return refuse(&IDS);
        }
        if options.node_types.is_some() && !has_tables {
            return refuse(&NODE_TYPES);
        }
        if options.edge_options.transpose && !has_tables {
            return refuse(&TRANSPOSE);
        }
        if !options.edge_options.columns.is_empty() && !has_tables && !is_graphml {
            return refuse(&"choosing a column");
        }
        if self.node_tables.is_empty() && !is_graphml && !options.node_options.columns.is_empty() {
            let reason = format!("a column of the node table was chosen, and there is none; pass {NODES}");
            return Err(Error::bad_argument(reason));
        }
        Ok(())
    }
}

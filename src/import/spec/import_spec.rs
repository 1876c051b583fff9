//! What all the files of an import mean.

use super::graph_spec::GraphSpec;
use super::matrix_spec::{MatrixSpec, MetisSpec};
use super::table_spec::{EdgeDirection, Reference, TableSpec};
use crate::import::file_report::FileReport;
use crate::import::options::{Format, IdRule};

/// What an [`Import`](crate::Import) takes its files to mean, by what they state, by their first rows and by the
/// options. It prints as plain words, with the options that would change it.
///
/// ```no_run
/// let spec = hivemem::Import::new("ratings.csv").spec()?;
/// assert_eq!(spec.node_types, ["user", "movie"]);
/// println!("{spec}");
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportSpec {
    /// The format of the files that hold the edges.
    pub format: Format,
    /// The edge lists, if the edges are in tables.
    pub edge_lists: Vec<TableSpec>,
    /// The node tables.
    pub node_tables: Vec<TableSpec>,
    /// The names of the node types. That of a graph whose files name none is `_N`.
    pub node_types: Vec<String>,
    /// Which edges go both ways.
    pub direction: EdgeDirection,
    /// Sentences that say why the graph has these node types and this direction, and what would change them.
    pub reasons: Vec<String>,
    /// What is passed over or should be checked, as sentences for the user.
    pub notes: Vec<String>,
    /// For a folder of tables that has no schema, one in YAML for the user to check and save. Nothing else is set then.
    pub proposed_schema: Option<String>,
    /// What each file that is no table is read as.
    pub(crate) other_files: Vec<FileReport>,
    pub(crate) source: Source,
}

/// Where the graph comes from, with what its reader needs beside the tables.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// The edge lists. If there are arrays beside them, an ID is the number of a row.
    Tables {
        arrays: Option<GraphSpec>,
    },
    /// The one edge list and the one node table that a GraphML file holds.
    GraphMl {
        ids: IdRule,
    },
    /// The node tables, and their references.
    RelatedTables(Vec<Reference>),
    Graph(GraphSpec),
    MatrixMarket(MatrixSpec),
    Metis(MetisSpec),
}

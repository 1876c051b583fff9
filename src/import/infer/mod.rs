//! Deciding what the files mean.
//!
//! What the user says comes first, then what a file states, and then what its names and first rows show. Where that
//! leaves one sensible reading it is taken, and where it leaves two the error shows both, with the option for each.

mod array_roles;
mod arrays;
mod arrays_beside;
mod column_types;
mod dates;
mod delimiter;
mod dgl;
mod direction;
mod edge_list;
mod ends;
mod foreign;
mod foreign_content;
mod format;
mod gnn_benchmark;
mod graphbolt;
mod graphml;
mod graphml_table;
mod header;
mod heterophilous;
mod index_ends;
mod kind;
mod matrix_market;
mod metis;
mod named_ends;
mod names;
mod neo4j;
mod node_ids;
mod node_names;
mod node_table;
mod node_types;
mod numbered_header;
mod ogb;
mod ogb_datasets;
mod ogb_files;
mod open;
#[cfg(feature = "parquet")]
mod parquet_table;
mod proposal;
mod related_tables;
mod roles;
mod sample;
mod shapes;
mod sources;
mod stated_graph;
mod survey;
mod table_schema;
mod tables;
mod text_table;
mod tu;
mod unnamed_ends;

use std::path::Path;

use self::sources::{SourcePath, Sources};
use super::options::{Format, Options};
use super::spec::import_spec::ImportSpec;
use crate::dataset::Dataset;
use crate::error::option_names::{DIRECTED, UNDIRECTED};
use crate::error::{Error, Result};

/// `earlier` is the dataset whose numbering the import keeps.
pub(crate) fn spec(options: &Options, earlier: Option<&Dataset>) -> Result<ImportSpec> {
    if options.directed && options.undirected {
        let reason = format!("{DIRECTED} and {UNDIRECTED} contradict each other; pass one of them");
        return Err(Error::bad_argument(reason));
    }
    let sources = Sources::find(options)?;
    if !sources.edge_tables.is_empty() {
        return tables::spec(sources, options, earlier);
    }
    let SourcePath { path, format } =
        sources.whole.unwrap_or(SourcePath { path: options.sources[0].clone(), format: Format::Arrays });
    let stated = match format {
        Format::GraphMl => return graphml::spec(&path, options),
        Format::Tables => return schema_or_proposal(&path, options),
        Format::MatrixMarket => matrix_market::stated_graph(&path),
        Format::Metis => metis::stated_graph(&path),
        Format::Ogb => ogb::stated_graph(&path, options),
        Format::GraphBolt => graphbolt::stated_graph(&path),
        Format::Dgl => dgl::stated_graph(&path),
        Format::Tu => tu::stated_graph(&path, &options.progress),
        Format::GnnBenchmark => gnn_benchmark::stated_graph(&path),
        Format::Heterophilous => heterophilous::stated_graph(&path),
        _ => arrays::stated_graph(&path, sources.arrays, sources.notes, &options.progress),
    };
    Ok(stated?.spec(format, options))
}

/// `source` is a schema, or a folder of tables that may have one.
fn schema_or_proposal(source: &Path, options: &Options) -> Result<ImportSpec> {
    related_tables::refuse_idle_options(options)?;
    match table_schema::find(source)? {
        Some(schema) => related_tables::spec(&schema, options),
        None => proposal::spec(source, options),
    }
}

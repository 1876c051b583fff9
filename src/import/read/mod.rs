//! The readers. They follow a spec, and refuse what does not fit it.

mod dgl;
mod edge_list;
mod graph;
mod matrix_market;
mod metis;
mod node_columns;
mod node_table;
mod numeric_file;
mod references;
mod related_tables;
mod tables;
mod tensor;
mod total_row;

use super::imported::graph::{ImportedGraph, Reverses};
use super::imported::id_list::IdList;
use super::options::{ColumnRole, Options};
use super::spec::import_spec::{ImportSpec, Source};
use super::spec::table_spec::{EdgeDirection, TableSpec};
use crate::dataset::Dataset;
use crate::error::Result;

/// The edges in memory, and the tensors ready to be streamed. The `earlier` dataset, whose numbering is kept, is
/// dropped here, so that its memory is free for the new graph.
pub(crate) fn imported_graph(spec: &ImportSpec, earlier: Option<Dataset>, options: &Options) -> Result<ImportedGraph> {
    let (mut imported, progress) =
        (ImportedGraph { notes: spec.notes.clone(), ..ImportedGraph::default() }, &options.progress);
    match &spec.source {
        Source::Tables { arrays } => tables::read(spec, arrays.as_ref(), earlier, options, &mut imported)?,
        Source::GraphMl { ids } => {
            tables::read(spec, None, earlier, &Options { ids: *ids, ..options.clone() }, &mut imported)?;
            if matches!(spec.direction, EdgeDirection::Mirrored | EdgeDirection::AsMarked) && !options.drop_duplicates {
                keep_from_pairing(&mut imported)?;
            }
            if spec.direction == EdgeDirection::Mirrored {
                imported.edge_sets.iter_mut().for_each(|set| set.reverses = Reverses::Missing);
            }
        }
        Source::RelatedTables(references) => {
            related_tables::read(&spec.node_tables, references, earlier.as_ref(), options, &mut imported)?
        }
        Source::Graph(graph) => graph::read(graph, spec.direction, progress, &mut imported)?,
        Source::MatrixMarket(matrix) => matrix_market::read(spec, matrix, progress, &mut imported)?,
        Source::Metis(graph) => {
            metis::read(graph, progress, &mut imported)?;
            imported.files.extend(spec.files());
        }
    }
    for set in &mut imported.edge_sets {
        match spec.direction {
            EdgeDirection::BothWays => set.reverses = Reverses::Missing,
            EdgeDirection::Doubled => set.reverses = Reverses::All,
            _ => {}
        }
    }
    Ok(imported)
}

/// Gives each edge a time of its own, so that none passes for the reverse of another. In GraphML, undirected edges
/// from `u` to `v` and from `v` to `u` are two edges, each with its own attributes.
fn keep_from_pairing(imported: &mut ImportedGraph) -> Result<()> {
    for set in &mut imported.edge_sets {
        set.times = vec![IdList::collect(set.len(), 0..set.len() as i64)?];
    }
    Ok(())
}

/// Reads the first rows of a table, to refuse those that do not fit its spec.
pub(crate) fn first_rows(table: &TableSpec) -> Result<()> {
    let read = (0..table.columns.len()).filter(|&at| table.columns[at].role != ColumnRole::Ignore);
    table.file.read_while(&Vec::from_iter(read.map(|at| table.request(at))), |_| false)
}

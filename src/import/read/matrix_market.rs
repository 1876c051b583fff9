//! The entries of a Matrix Market file. That in row `i` and column `j` is an edge from `i` to `j`.

use crate::error::Result;
use crate::graph::BitSet;
use crate::import::imported::graph::ImportedGraph;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::imported::values::{Numbers, Values};
use crate::import::spec::import_spec::ImportSpec;
use crate::import::spec::matrix_spec::MatrixSpec;
use crate::import::spec::table_spec::EdgeDirection;
use crate::import::table::numeric::indices;
use crate::import::table::text::TextTable;
use crate::import::text::fault::Fault;
use crate::import::text::split::{Dialect, SPACES};
use crate::progress::Progress;

/// It adds the reverses of a symmetric matrix itself, since their values may differ.
pub(super) fn read(
    spec: &ImportSpec,
    matrix: &MatrixSpec,
    progress: &Progress,
    imported: &mut ImportedGraph,
) -> Result<()> {
    let &MatrixSpec { ref path, line, shape, entries, has_values, is_skew } = matrix;
    let at_size = |reason: String| Fault::new(line, None, reason).in_file(path);
    for (name, count) in spec.node_types.iter().zip(shape) {
        let node_type = imported.declare_nodes(Some(name), count).map_err(|error| at_size(error.to_string()))?;
        imported.add_ids_from_one(node_type);
    }
    let types = [0, spec.node_types.len() - 1];

    let dialect = Dialect { delimiter: SPACES, comments: b"%".into() };
    let (table, mut weights) =
        (TextTable::plain(path, dialect, line + 1, 2 + usize::from(has_values)), Numbers::default());
    let ends = indices(&table, 1, shape, progress, |values, share| {
        values.iter().try_for_each(|chunk| weights.push(chunk, share))
    })?;
    if ends[0].len() != entries {
        return Err(at_size(format!("it declares {entries} entries, and the file has {}", ends[0].len())));
    }

    let set = imported.add_edges(types, (types[0] != types[1]).then_some("to"), ends);
    let edges = &mut imported.edge_sets[set];
    if spec.direction == EdgeDirection::Mirrored {
        let (mirrored, [sources, destinations]) = (BitSet::new(entries)?, edges.ids());
        (0..entries).filter(|&edge| sources.get(edge) != destinations.get(edge)).for_each(|edge| mirrored.insert(edge));
        edges.append_reverses(&mirrored)?;
        if has_values {
            weights.repeat(mirrored.iter(), is_skew)?;
        }
    }
    if has_values {
        imported.tensors.push(Values::from(weights).tensor("weight", Owner::Edges(set), edges.len(), Some));
    }
    imported.files.extend(spec.files());
    Ok(())
}

//! What a GraphML file means. Its edges are an edge list, and its nodes a node table.

use std::path::Path;

use super::sources::{SourcePath, Sources};
use super::{direction, tables};
use crate::error::option_names::{DIRECTED, UNDIRECTED};
use crate::error::{Error, Result};
use crate::import::options::{ColumnRole, Format, IdRule, NodeTablePath, Options};
use crate::import::spec::import_spec::{ImportSpec, Source};
use crate::import::spec::table_spec::EdgeDirection;
use crate::import::table::file::TableFile;
use crate::schema::DEFAULT_NODE_TYPE;

const SAYS_UNDIRECTED: &str = "the file says that they are undirected";

pub(super) fn spec(path: &Path, options: &Options) -> Result<ImportSpec> {
    let sources = Sources {
        edge_tables: vec![SourcePath { path: path.into(), format: Format::GraphMl }],
        node_tables: vec![NodeTablePath { node_type: None, path: path.into() }],
        ..Sources::default()
    };
    let of_one_type = Options {
        node_types: Some([DEFAULT_NODE_TYPE; 2].map(String::from)),
        format: Some(Format::GraphMl),
        ..options.clone()
    };
    // Its one node type is given, so an earlier import has nothing to say of it.
    let mut spec = tables::spec(sources, &of_one_type, None)?;

    let edges = &mut spec.edge_lists[0];
    let TableFile::GraphMl(table) = &edges.file else {
        return Err(Error::internal("GraphML was read as another format"));
    };
    let found = table.directions;
    if found.unstated && !options.directed && !options.undirected {
        let reason = format!(
            "its graph has no edgedefault, so its edges may go one way or both; pass {DIRECTED} or {UNDIRECTED}"
        );
        return Err(Error::bad_file(path, reason));
    }
    let (stated, reason) = match (found.directed, found.undirected) {
        (true, true) => (EdgeDirection::AsMarked, "the file says which they are"),
        // Mirroring would bring back what `drop_duplicates` leaves out.
        (false, true) if options.drop_duplicates || found.unstated => (EdgeDirection::BothWays, SAYS_UNDIRECTED),
        (false, true) => (EdgeDirection::Mirrored, SAYS_UNDIRECTED),
        (_, false) => (EdgeDirection::AsListed, "the file calls none of them undirected"),
    };
    edges.direction = stated;
    // An attribute that speaks of directions does not overrule the format's own.
    for column in edges.columns.iter_mut().filter(|column| column.role == ColumnRole::Direction && !found.are_mixed()) {
        column.role = ColumnRole::Tensor;
    }
    let chosen = direction::choose(options, stated, Some(reason));
    spec.direction = chosen.direction;
    spec.reasons = vec!["the nodes are those that the file declares, and are of one type".into(), chosen.sentence];
    // Integers that were kept would make nodes of the numbers between them, which the file does not declare.
    spec.source = Source::GraphMl { ids: if options.ids == IdRule::Auto { IdRule::Renumber } else { options.ids } };
    Ok(spec)
}

//! What a METIS graph file means, by its line of counts.

use std::path::Path;

use super::matrix_market::counts;
use super::stated_graph::StatedGraph;
use crate::error::option_names::FORMAT;
use crate::error::{Error, List, Result};
use crate::import::file_report::FileReport;
use crate::import::spec::import_spec::Source;
use crate::import::spec::matrix_spec::MetisSpec;
use crate::import::spec::table_spec::EdgeDirection;
use crate::import::text::blocks::{Block, Blocks};
use crate::import::text::fault::Fault;
use crate::import::text::split::MOST_COLUMNS;
use crate::schema::DEFAULT_NODE_TYPE;

pub(super) fn stated_graph(path: &Path) -> Result<StatedGraph> {
    let metis = find_header(path)?;
    let tensors = [
        (metis.has_size, "node tensor \"node_size\""),
        (metis.node_weights > 0, "node tensor \"node_weight\""),
        (metis.has_edge_weights, "edge tensor \"weight\""),
    ];
    let tensors = Vec::from_iter(tensors.iter().filter(|(is_there, _)| *is_there).map(|(_, tensor)| tensor));
    let with = if tensors.is_empty() { String::new() } else { format!(", with {}", List(&tensors)) };
    let read_as = format!("a METIS graph of {} edges, which gives both directions{with}", metis.edges);
    Ok(StatedGraph {
        files: vec![FileReport { path: path.into(), read_as, to_change: FORMAT.to_string(), columns: Vec::new() }],
        node_types: vec![DEFAULT_NODE_TYPE.into()],
        on_types: format!("there are {} nodes of one type, with a line for each", metis.nodes),
        direction: EdgeDirection::AsListed,
        reason_for_direction: Some("a METIS file lists each from both ends".into()),
        notes: Vec::new(),
        source: Source::Metis(metis),
    })
}

fn find_header(path: &Path) -> Result<MetisSpec> {
    let (mut blocks, mut block) = (Blocks::open(path, None)?, Block::default());
    while blocks.read(&mut block)? {
        let is_data = |text: &[u8]| text.trim_ascii().first().is_some_and(|&first| first != b'%');
        if let Some(line) = block.lines().find(|line| is_data(line.text)) {
            return header(path, line.text, line.number).map_err(|fault| fault.in_file(path));
        }
    }
    Err(Error::bad_file(path, "it is empty"))
}

fn header(path: &Path, text: &[u8], line: u64) -> Result<MetisSpec, Fault> {
    let (nodes, edges, format, constraints) = match counts(text, line)?[..] {
        [nodes, edges] => (nodes, edges, 0, 0),
        [nodes, edges, format] => (nodes, edges, format, 0),
        [nodes, edges, format, constraints] => (nodes, edges, format, constraints),
        _ => {
            return Err(Fault::new(
                line,
                None,
                "a METIS graph begins with its numbers of nodes and edges, and at most two more",
            ));
        }
    };
    if ![0, 1, 10, 11, 100, 101, 110, 111].contains(&format) {
        return Err(Fault::new(line, 2, format!("the format has up to three digits of 0 or 1, and is not {format}")));
    }
    let has_weights = format / 10 % 10 == 1;
    if constraints > if has_weights { MOST_COLUMNS } else { 1 } {
        return Err(Fault::new(line, 3, format!("a node cannot have {constraints} weights in format {format}")));
    }
    let node_weights = if has_weights { constraints.max(1) } else { 0 };
    Ok(MetisSpec {
        path: path.into(),
        line,
        nodes,
        edges,
        has_size: format >= 100,
        node_weights,
        has_edge_weights: format % 10 == 1,
    })
}

//! METIS graph files: a line of counts, and then a line for each node that lists its neighbours.

use crate::error::{Error, Result};
use crate::graph::unpaired_edges;
use crate::import::cells::chunk::{Cell, Chunk};
use crate::import::cells::reading::{CellSpelling, ReadAs};
use crate::import::files;
use crate::import::imported::graph::ImportedGraph;
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::imported::values::{Numbers, Values};
use crate::import::spec::matrix_spec::MetisSpec;
use crate::import::text::blocks::{Block, Blocks, Line};
use crate::import::text::fault::Fault;
use crate::progress::Progress;

/// Adds a node's line to the sizes, the node weights, the neighbours and the edge weights.
fn split(metis: &MetisSpec, text: &[u8], line: u64, chunks: &mut [Chunk; 4]) -> Result<(), Fault> {
    let spelling = CellSpelling::plain();
    let (leading, mut cells) = (usize::from(metis.has_size) + metis.node_weights, 0);
    for (column, word) in text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).enumerate() {
        let (chunk, read) = match column.checked_sub(leading) {
            None => (usize::from(column > 0 || !metis.has_size), ReadAs::Number),
            Some(at) if metis.has_edge_weights && at % 2 == 1 => (3, ReadAs::Number),
            Some(_) => (2, ReadAs::Index { first: 1, count: metis.nodes }),
        };
        chunks[chunk].push(Cell::Text(word), &read, &spelling).map_err(|reason| Fault::new(line, column, reason))?;
        cells += 1;
    }
    if cells < leading || metis.has_edge_weights && (cells - leading) % 2 == 1 {
        return Err(Fault::new(line, cells, format!("a weight is missing, by the format in line {}", metis.line)));
    }
    Ok(())
}

pub(super) fn read(metis: &MetisSpec, progress: &Progress, imported: &mut ImportedGraph) -> Result<()> {
    let &MetisSpec { ref path, line, nodes, edges, .. } = metis;
    let in_file = |fault: Fault| fault.in_file(path);
    imported.declare_nodes(None, nodes).map_err(|error| in_file(Fault::new(line, 0, error.to_string())))?;
    let len = files::open(path)?.len;
    let (mut blocks, mut block, step) =
        (Blocks::open(path, None)?, Block::default(), progress.step("reading", len as usize));
    let (mut node, mut done) = (0, 0);
    let (mut ends, mut numbers) = ([IdList::default(), IdList::default()], [(); 3].map(|()| Numbers::default()));
    while blocks.read(&mut block)? {
        let (mut chunks, mut sources) = ([(); 4].map(|()| Chunk::new(&ReadAs::Number)), Vec::new());
        for Line { number, text, .. } in block.lines() {
            if number <= line || text.trim_ascii().starts_with(b"%") {
                continue;
            }
            // A blank line among the nodes' is a node with no edges.
            if node < nodes {
                split(metis, text, number, &mut chunks).map_err(in_file)?;
                sources.resize(chunks[2].len(), node as i64);
                node += 1;
            } else if !text.trim_ascii().is_empty() {
                let reason = format!("the {nodes} nodes have had their lines, where a blank one counts too");
                return Err(in_file(Fault::new(number, None, reason)));
            }
        }
        let (share, [sizes, node_weights, neighbours, weights]) = (block.file_position as f64 / len as f64, &chunks);
        ends[0].extend(&sources, share)?;
        ends[1].extend(bytemuck::cast_slice(neighbours.as_bytes().1), share)?;
        numbers.iter_mut().zip([sizes, node_weights, weights]).try_for_each(|(all, chunk)| all.push(chunk, share))?;
        step.advance((block.file_position - std::mem::replace(&mut done, block.file_position)) as usize);
    }

    let listed = ends[0].len();
    // An editor may have cut off the blank lines of the last nodes, and the edges then still add up.
    if listed != edges.saturating_mul(2) || node < nodes && (metis.has_size || metis.node_weights > 0) {
        let reason = format!(
            "it declares {nodes} nodes and {edges} edges, each to be listed from both ends, and {node} lines \
             list {listed} neighbours"
        );
        return Err(in_file(Fault::new(line, None, reason)));
    }
    let set = imported.add_edges([0; 2], None, ends);
    let list = imported.edge_sets[set].ids();
    if let Some(edge) = unpaired_edges(nodes, list, |_, _| std::cmp::Ordering::Equal, progress)?.iter().next() {
        let [u, v] = list.map(|ids| ids.get(edge) + 1);
        return Err(Error::bad_file(
            path,
            format!("node {u} lists node {v} and is not listed back, as a METIS graph needs"),
        ));
    }

    let [sizes, node_weights, weights] = numbers.map(Values::from);
    let owner = Owner::Nodes(0);
    imported.tensors.extend(metis.has_size.then(|| sizes.tensor("node_size", owner, nodes, Some)));
    if metis.node_weights > 0 {
        let mut tensor = node_weights.tensor("node_weight", owner, nodes * metis.node_weights, Some);
        tensor.shape = if metis.node_weights == 1 { vec![nodes] } else { vec![nodes, metis.node_weights] };
        imported.tensors.push(tensor);
    }
    imported.tensors.extend(metis.has_edge_weights.then(|| weights.tensor("weight", Owner::Edges(set), listed, Some)));
    imported.add_ids_from_one(0);
    Ok(())
}

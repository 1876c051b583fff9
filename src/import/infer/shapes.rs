//! Tables of numbers that hold a graph and are no edge lists, though they would pass for one.

use std::collections::HashSet;

use super::kind::is_number;
use super::numbered_header;
use super::sample::Row;
use crate::error::option_names::{DESTINATION, FORMAT_METIS, HEADER_YES, SOURCE, TRANSPOSE, UNDIRECTED};
use crate::error::{Advice, TableKind};
use crate::import::cells::id::{Id, id};

/// Why the rows are not read as one edge each, if they look like something else. Only text can be transposed.
pub(super) fn doubt(rows: &[Row], is_text: bool) -> Option<String> {
    adjacency_list(rows).or_else(|| matrix(rows)).or_else(|| long_rows(rows, is_text))
}

fn is_integer(cell: &[u8]) -> bool {
    matches!(id(cell), Id::Int(_))
}

/// Rows of many lengths, each with a node and its neighbours.
fn adjacency_list(rows: &[Row]) -> Option<String> {
    let lengths = HashSet::<_>::from_iter(rows.iter().map(Row::filled));
    let are_ids =
        |row: &Row| row.cells[..row.filled()].iter().all(|cell| is_integer(cell.strip_suffix(b":").unwrap_or(cell)));
    let sources = HashSet::<_>::from_iter(rows.iter().map(|row| row.cell(0)));
    // Cells that are there and empty are missing values of a table.
    let is_ragged = rows.iter().any(|row| row.cells.len() != rows[0].cells.len());
    if lengths.len() < 3 || !is_ragged || sources.len() < rows.len() || !rows.iter().all(are_ids) {
        return None;
    }
    let conversion = "networkx.write_edgelist(networkx.read_adjlist(FILE, create_using=networkx.DiGraph), 'edges.txt')";
    Some(format!(
        "its rows have many lengths, as those of an adjacency list do; convert it with {conversion}, and pass \
         {UNDIRECTED} if it lists each edge once. If it is a METIS file, pass {FORMAT_METIS}"
    ))
}

/// A matrix of any shape in which an entry, and not a row, is an edge.
pub(super) fn matrix(rows: &[Row]) -> Option<String> {
    let (header, below) = rows.split_first()?;
    let entries = || below.iter().flat_map(|row| row.cells.iter().skip(1));
    let has_names_around = header.cell(0).is_empty() && header.cells.len() > 3 && below.len() > 2;
    let is_incidence = has_names_around && entries().all(|cell| matches!(id(cell), Id::Int(0 | 1)));
    if !is_incidence && !is_square_matrix(rows) {
        return None;
    }
    let conversion = "scipy.io.mmwrite('graph.mtx', scipy.sparse.coo_array(matrix))";
    Some(format!(
        "it may be an adjacency matrix, or have an edge in each row; save a matrix with {conversion}, or pass \
         {SOURCE} and {DESTINATION} for edges"
    ))
}

/// As many numbers in each row as there are rows, with or without the names of the nodes around them.
fn is_square_matrix(rows: &[Row]) -> bool {
    const FEWEST_NODES: usize = 4;
    let Some((first, below)) = rows.split_first() else { return false };
    let width = first.cells.len();
    let has_names = width > 3
        && below.len() >= 3
        && below.iter().take(width).enumerate().all(|(at, row)| row.cell(0) == first.cell(at + 1));
    let has_header = rows.len() == width + 1 && numbered_header::is_numbers(first, width);
    let (entries, skipped) = if has_names || has_header { (below, usize::from(has_names)) } else { (rows, 0) };
    let cells = || entries.iter().flat_map(|row| row.cells.iter().skip(skipped));
    let is_zero = |cell: &&Vec<u8>| id(cell) == Id::Int(0);
    // A sample may end before the last row of a wide matrix.
    let is_square = entries.len() == width - skipped.min(width) || width > 100 && entries.len() < width;
    if !is_square || !cells().all(|cell| is_number(cell)) {
        return false;
    }
    let is_sparse =
        4 * cells().filter(is_zero).count() > cells().count() || cells().all(|cell| matches!(id(cell), Id::Int(0 | 1)));
    if !has_names && (width < FEWEST_NODES || !is_sparse) {
        return false;
    }
    // Two long rows are an edge index, whatever they hold.
    entries.len() >= 3 && (width <= 100 || entries.len() > 4)
}

/// An edge index that was saved as it is, with the sources in one row and the destinations in the next.
fn long_rows(rows: &[Row], is_text: bool) -> Option<String> {
    let width = rows.first()?.cells.len();
    let numbers_columns = || rows[0].cells.iter().skip(1).zip(0..).all(|(cell, at)| id(cell) == Id::Int(at));
    let has_index = rows[0].cell(0).is_empty() && numbers_columns();
    let has_header = rows.len() > 2 && (has_index || numbered_header::is_numbers(&rows[0], width));
    let lists = &rows[usize::from(has_header)..];
    // A row may begin with its name, as in `source,0,0,1`.
    let first = usize::from(has_index || lists.iter().all(|row| !is_number(row.cell(0))));
    let ends = || lists.iter().take(2).flat_map(|row| row.cells.iter().skip(first));
    let edges = width.saturating_sub(first);
    if !(2..=4).contains(&lists.len())
        || lists.iter().any(|row| row.cells.len() != width)
        || !ends().all(|cell| is_integer(cell))
    {
        return None;
    }
    // Few numbers are IDs only if they are small. Times and amounts are not.
    let are_small = ends().all(|cell| matches!(id(cell), Id::Int(node) if node < 2 * edges as i64));
    if edges < 5 * (lists.len() - 1)
        && !(lists.len() == 2 && edges == 4 && are_small)
        && !(has_index && lists.len() == 2 && edges > 3)
    {
        return None;
    }
    if !is_text {
        return Some(format!(
            "it may hold {edges} edges, with the sources in one row and the destinations in the next, or an edge in \
             each row; save its transpose for the former, or pass {SOURCE} and {DESTINATION} for the latter"
        ));
    }
    let header = if has_header { HEADER_YES.of(TableKind::EdgeList).into() } else { Advice::default() };
    let transposed = Advice::from(TRANSPOSE).and(header.clone());
    let as_rows = SOURCE.to((first + 1).to_string()).and(DESTINATION.to((first + 2).to_string())).and(header);
    Some(format!(
        "it may hold {edges} edges, with the sources in one row and the destinations in the next, or {} edges with \
         {} values each; pass {transposed} for the former, or {as_rows} for the latter",
        lists.len(),
        edges - 2
    ))
}

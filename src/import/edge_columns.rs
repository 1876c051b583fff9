//! What each column of an edge list is for.

use std::collections::HashSet;
use std::path::Path;

use super::columns::{Columns, bare, has_chosen_names};
use super::options::{ColumnRole, Format, TableOptions};
use super::table::{Kind, Purpose, Table};
use super::values::ValueColumn;
use crate::error::{Error, Result};

/// Bare names, the likeliest first.
const SOURCES: [&str; 14] = [
    "source", "src", "from", "head", "subject", "u", "node1", "id1", "user1", "sender", "citing", "origin", "parent",
    "start",
];
const DESTINATIONS: [&str; 16] = [
    "target",
    "dst",
    "dest",
    "destination",
    "to",
    "tail",
    "object",
    "v",
    "node2",
    "id2",
    "user2",
    "receiver",
    "recipient",
    "cited",
    "child",
    "end",
];
const RELATIONS: [&str; 6] = ["relation", "rel", "predicate", "edgetype", "etype", "relationtype"];
/// Of columns that may come before the ends of an edge.
const NO_ENDS: [&str; 6] = ["id", "edge", "eid", "index", "row", "weight"];

#[derive(Clone)]
pub(super) struct EdgeColumns {
    pub ends: [usize; 2],
    pub relation: Option<usize>,
    pub values: Vec<ValueColumn>,
    /// The columns that are not read, and why.
    pub ignored: Vec<(usize, &'static str)>,
}

pub(super) fn open(path: &Path, format: Format, options: &TableOptions) -> Result<Table> {
    let is_header = |names: &[String]| {
        let has = |known: &[&str]| names.iter().any(|name| known.contains(&bare(name).as_str()));
        has(&SOURCES) && has(&DESTINATIONS) || has_chosen_names(options, names)
    };
    Table::open(path, Some(format), options, &Purpose { is_header: &is_header, row: "an edge", flag: "--" })
}

impl EdgeColumns {
    pub fn new(table: &Table, options: &TableOptions) -> Result<Self> {
        let allowed =
            [ColumnRole::Source, ColumnRole::Destination, ColumnRole::Relation, ColumnRole::Weight, ColumnRole::Time];
        let mut columns = Columns::new(table, options, &allowed, "an edge list")?;
        let chosen = (0..table.columns.len()).filter(|&at| columns.role(at) == Some(ColumnRole::Ignore));
        let mut ignored = Vec::from_iter(chosen.filter(|&at| !table.columns[at].is_unused()).map(|at| (at, "ignored")));
        let index = columns.free().find(|&at| columns.is_index(at) && table.columns[at].is_row_number);
        if let Some(index) = index.filter(|_| columns.free().count() > 2) {
            columns.assign(index, ColumnRole::Ignore);
            ignored.push((index, "the numbers of the rows, not kept"));
        }
        if let (None, Some(relation)) = (columns.with(ColumnRole::Relation), columns.named(&RELATIONS)) {
            columns.assign(relation, ColumnRole::Relation);
        }
        let ends = find_ends(&mut columns)?;

        let is_value = |&at: &usize| matches!(columns.role(at), None | Some(ColumnRole::Weight | ColumnRole::Time));
        let values = Vec::from_iter((0..table.columns.len()).filter(is_value).map(|at| ValueColumn::new(&columns, at)));
        let mut names = HashSet::new();
        if let Some(value) = values.iter().find(|value| !names.insert(&value.name)) {
            let reason = format!("several columns would be tensor {:?}; rename them, or pass --ignore", value.name);
            return Err(Error::bad_file(&table.path, reason));
        }
        if let Some((row, at)) = table.sample.iter().zip(0..).find_map(|(row, number)| {
            values.iter().find(|value| row.cell(value.column).starts_with(b"{'")).map(|value| (number, value.column))
        }) {
            let reason = "it holds a Python dictionary; have NetworkX write the values alone, with data=['weight']";
            return Err(table.fault(row, at, reason.into()));
        }
        Ok(Self { ends, relation: columns.with(ColumnRole::Relation), values, ignored })
    }
}

/// The source and the destination: as chosen, by their names, or else the first two that can be.
fn find_ends(columns: &mut Columns) -> Result<[usize; 2]> {
    const ROLES: [ColumnRole; 2] = [ColumnRole::Source, ColumnRole::Destination];
    let table = columns.table;
    let mut likely = Vec::from_iter(columns.free());
    let is_likely = |&at: &usize| {
        let name = table.columns[at].name().map(|name| bare(&name)).unwrap_or_default();
        !(NO_ENDS.contains(&name.as_str())
            || columns.is_time(at)
            || columns.is_index(at)
            || table.columns[at].kind == Kind::Date)
    };
    let chosen = ROLES.map(|role| columns.with(role));
    if likely.iter().copied().filter(is_likely).count() >= chosen.iter().filter(|end| end.is_none()).count() {
        likely.retain(is_likely);
    }

    // A lone `source` after `user` and `item` is more likely where the data came from.
    let named = [&SOURCES[..], &DESTINATIONS].map(|names| columns.named(names));
    let both = (0..2).all(|end| chosen[end].or(named[end]).is_some());
    let mut ends =
        [0, 1].map(|end| chosen[end].or(named[end].filter(|at| both || likely.iter().take(2).any(|l| l == at))));
    if let ([None, None], None, &[head, relation, tail, ..]) = (ends, columns.with(ColumnRole::Relation), &likely[..])
        && is_triple(table, [head, relation, tail])?
    {
        columns.assign(relation, ColumnRole::Relation);
        ends = [Some(head), Some(tail)];
    }
    likely.retain(|&at| !ends.contains(&Some(at)));
    let mut rest = likely.into_iter();
    let [Some(source), Some(destination)] = ends.map(|end| end.or_else(|| rest.next())) else {
        let reason =
            format!("an edge list needs two columns of IDs, and read as {} it has not; pass --delimiter", table.form);
        return Err(Error::bad_file(&table.path, reason));
    };
    columns.assign(source, ColumnRole::Source);
    columns.assign(destination, ColumnRole::Destination);
    Ok([source, destination])
}

/// Whether the columns are a head, a relation and a tail, as in a knowledge graph, and not two ends
/// and a value. The ends of a graph share IDs, and a relation is none of them.
fn is_triple(table: &Table, columns: [usize; 3]) -> Result<bool> {
    let [first, second, third] =
        columns.map(|at| HashSet::<&[u8]>::from_iter(table.sample.iter().map(|row| row.cell(at))));
    let [head, middle, tail] = columns.map(|at| &table.columns[at]);
    if table.sample.is_empty() || middle.kind != Kind::Text || head.kind != tail.kind || !first.is_disjoint(&second) {
        return Ok(false);
    }
    if !first.is_disjoint(&third) && third.len() >= second.len() {
        return Ok(true);
    }
    let [a, b, c] = columns.map(|at| at + 1);
    let reason = format!(
        "the destination may be {} or {}; pass --src {a} --dst {b}, or --src {a} --relation {b} --dst {c}",
        table.label(columns[1]),
        table.label(columns[2])
    );
    Err(Error::bad_file(&table.path, reason))
}

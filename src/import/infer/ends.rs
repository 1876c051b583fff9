//! Telling which columns of an edge list have the two ends of an edge.

use super::kind::Kind;
use super::names::{bare, words};
use super::roles::Roles;
use super::survey::StatedCells;
use super::{index_ends, named_ends, unnamed_ends};
use crate::error::Result;
use crate::error::option_names::{DELIMITER, DESTINATION, SOURCE};
use crate::import::cells::vector;
use crate::import::options::ColumnRole;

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
/// Bare names of the columns that number the edges themselves.
const EDGE_NUMBERS: [&str; 10] =
    ["id", "edge", "e", "index", "idx", "row", "no", "transaction", "event", "interaction"];
/// The last words in the names of columns of values.
const VALUES: [&str; 20] = [
    "weight",
    "weights",
    "rating",
    "ratings",
    "stars",
    "score",
    "amount",
    "count",
    "value",
    "price",
    "cost",
    "quantity",
    "distance",
    "duration",
    "label",
    "sign",
    "year",
    "time",
    "timestamp",
    "date",
];
const ROLES: [ColumnRole; 2] = [ColumnRole::Source, ColumnRole::Destination];

/// Whether these normalised names have one of a source and one of a destination.
pub(super) fn are_named(names: &[String]) -> bool {
    let has = |known: &[&str]| names.iter().any(|name| known.contains(&bare(name).as_str()));
    has(&SOURCES) && has(&DESTINATIONS)
}

/// Gives two columns the roles of source and destination: as chosen, by their names, or else the first two that can be.
pub(super) fn find(roles: &mut Roles) -> Result<[usize; 2]> {
    let chosen = ROLES.map(|role| roles.with(role));
    let mut likely = likely_ends(roles, chosen.iter().filter(|end| end.is_none()).count());

    // A lone `source` after `user` and `item` is more likely where the data came from.
    let named = [&SOURCES[..], &DESTINATIONS].map(|names| roles.named(names).first().copied());
    let both = (0..2).all(|end| chosen[end].or(named[end]).is_some());
    if !both {
        let open = Vec::from_iter((0..2).filter(|&end| chosen[end].is_none()).map(|end| [SOURCE, DESTINATION][end]));
        likely = index_ends::put_first(roles, likely, &open, &Vec::from_iter(named.into_iter().flatten()))?;
    }
    let is_early = |at: &usize| likely.iter().take(2).any(|early| early == at);
    let mut ends = [0, 1].map(|end| chosen[end].or(named[end].filter(|at| both || is_early(at))));
    if !both
        && chosen == [None; 2]
        && let Some(found) = named_ends::find(roles.survey, &likely)?
    {
        ends = found.map(Some);
    }
    if let ([None, None], &[first, second, third, ..]) = (ends, &likely[..]) {
        ends = unnamed_ends::among_three(roles, [first, second, third])?.map(Some);
    }
    likely.retain(|&at| !ends.contains(&Some(at)));
    let mut rest = likely.into_iter();
    let [Some(source), Some(destination)] = ends.map(|end| end.or_else(|| rest.next())) else {
        let cure = if roles.survey.delimiter.is_some() {
            format!("; if another character parts its cells, pass {}", DELIMITER.of(roles.survey.table_kind()))
        } else {
            String::new()
        };
        return Err(roles.survey.error(format!("an edge list needs two columns of IDs, and it has not{cure}")));
    };
    if roles.survey.cells(destination).take(10).any(|cell| cell.starts_with(b"[") && vector::elements(cell).is_some()) {
        return Err(roles.survey.error(format!(
            "its {} has a list of nodes in each row, as an adjacency list does; give each edge a row, as pandas' \
             explode does",
            roles.survey.label(destination)
        )));
    }
    roles.assign(source, ColumnRole::Source);
    roles.assign(destination, ColumnRole::Destination);
    Ok([source, destination])
}

/// The free columns that may be ends, of which `needed` are. Doubtful ones are let in only where too few are left.
fn likely_ends(roles: &Roles, needed: usize) -> Vec<usize> {
    let survey = roles.survey;
    let is_value = |at: usize| {
        let column = &survey.columns[at];
        words(survey.title(at)).last().is_some_and(|word| VALUES.contains(&word.as_str()))
            || roles.is_time(at)
            || roles.holds_classes(at)
            || column.kind == Kind::Date
            || matches!(column.stated.cells, Some(StatedCells::Vectors { .. }))
    };
    let numbers_edges = |at: usize| {
        let name = bare(survey.name(at));
        // `row` goes with `col`, and an ID that comes again is no edge's own.
        let is_unique = || survey.distinct(at).len() == survey.rows.len();
        roles.is_index(at)
            || EDGE_NUMBERS.contains(&name.as_str()) && roles.named(&["col", "column"]).is_empty() && is_unique()
    };
    let all = roles.free();
    let no_values = Vec::from_iter(all.iter().copied().filter(|&at| !is_value(at)));
    let best = Vec::from_iter(no_values.iter().copied().filter(|&at| !numbers_edges(at)));
    [best, no_values].into_iter().find(|columns| columns.len() >= needed).unwrap_or(all)
}

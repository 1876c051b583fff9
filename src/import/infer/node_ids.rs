//! Telling which column of a node table has the IDs by which the edges name the nodes.

use std::collections::HashSet;

use super::kind::Kind;
use super::names::{is_of_an_id, subject, words};
use super::roles::Roles;
use super::survey::{StatedCells, Survey};
use crate::error::Result;
use crate::error::option_names::NODE_ID;
use crate::import::cells::id::{Id, id};

/// Bare names, the likeliest first.
pub(super) const IDS: [&str; 3] = ["node", "id", "vertex"];

/// What the first rows of the edge lists show of the nodes that a table is about.
#[derive(Default)]
pub(super) struct InEdges<'a> {
    /// What the type and its columns in the edge lists are called, as [`subject`] gives it.
    pub subjects: Vec<Vec<String>>,
    /// The words of those columns' titles.
    pub titles: Vec<Vec<String>>,
    pub ids: HashSet<&'a [u8]>,
}

/// The column of IDs, or `None` if the rows are the nodes 0, 1, 2 and so on.
pub(super) fn find(roles: &Roles, edges: &InEdges) -> Result<Option<usize>> {
    let survey = roles.survey;
    let (indexes, others): (Vec<_>, Vec<_>) = roles.free().into_iter().partition(|&at| roles.is_index(at));
    let is_named_as_in_edges = |&at: &usize| {
        let own = subject(survey.title(at));
        let is_same_id = is_of_an_id(survey.title(at)) && edges.titles.contains(&words(survey.title(at)));
        (is_same_id || !own.is_empty() && edges.subjects.contains(&own))
            && could_be_ids(survey, at)
            && (at == others[0] || is_of_an_id(survey.title(at)))
    };
    let named = roles.named(&IDS).first().copied();
    let first = others.first().copied();
    if let Some(column) = named
        .or(others.iter().copied().find(is_named_as_in_edges))
        .or(first.filter(|&at| is_of_an_id(survey.title(at))))
    {
        return Ok(Some(column));
    }

    // Of several indexes, all but the last were written when the table was saved again.
    let index = indexes.iter().copied().rfind(|&at| !survey.counts_rows(at)).or(indexes.last().copied());
    let is_label =
        |at: usize| matches!(survey.name(at), "label" | "labels" | "class" | "y") && survey.has_numeric_ids(at);
    let first = first.filter(|&at| could_be_ids(survey, at) && !is_label(at));
    match (index, first) {
        (Some(index), Some(first)) => between(survey, index, first, edges).map(Some),
        (Some(column), None) | (None, Some(column)) => Ok(Some(column)),
        (None, None) => {
            let later = others.into_iter().find(|&at| is_of_an_id(survey.title(at)) && are_distinct(survey, at));
            let in_edges = |&at: &usize| !survey.has_numeric_ids(at) && holds_all(survey, at, edges);
            Ok(later.or_else(|| roles.free().into_iter().find(in_edges)))
        }
    }
}

fn are_distinct(survey: &Survey, column: usize) -> bool {
    survey.distinct(column).len() == survey.rows.len()
}

/// Whether the column has no fractions, and few enough repeats for those to be faults.
fn could_be_ids(survey: &Survey, column: usize) -> bool {
    let (rows, column_kind) = (survey.rows.len(), survey.columns[column].kind);
    let is_vector = matches!(survey.columns[column].stated.cells, Some(StatedCells::Vectors { .. }));
    let few_repeats = 4 * survey.distinct(column).len() >= 3 * rows;
    !is_vector && column_kind != Kind::Date && few_repeats && 2 * survey.count_fractions(column) < rows.max(1)
}

/// Whether the column's first rows have every ID of the edges' first rows.
fn holds_all(survey: &Survey, column: usize, edges: &InEdges) -> bool {
    let cells = survey.distinct(column);
    let integers = HashSet::<_>::from_iter(survey.integers(column).unwrap_or_default());
    let holds = |cell: &&[u8]| cells.contains(cell) || matches!(id(cell), Id::Int(node) if integers.contains(&node));
    !edges.ids.is_empty() && edges.ids.iter().all(holds)
}

/// Chooses between an index that pandas wrote and the first column of the user's own.
fn between(survey: &Survey, index: usize, first: usize, edges: &InEdges) -> Result<usize> {
    let edges_have_numbers = edges.ids.iter().all(|cell| matches!(id(cell), Id::Int(_) | Id::Digits));
    let could_match = |column: usize| {
        if survey.is_whole {
            return holds_all(survey, column, edges);
        }
        are_distinct(survey, column) && survey.has_numeric_ids(column) == edges_have_numbers
    };
    if survey.cells(index).eq(survey.cells(first)) {
        return Ok(first);
    }
    match (could_match(index), could_match(first) && are_distinct(survey, first)) {
        (false, true) => Ok(first),
        (true, true) => Err(survey.error(format!(
            "the IDs may be in the index, its {}, or in {}; pass {} or {}",
            survey.label(index),
            survey.label(first),
            NODE_ID.to(survey.selector(index)),
            NODE_ID.to(survey.selector(first))
        ))),
        _ => Ok(index),
    }
}

//! Finding the ends of an edge by the cells, where no names tell.

use std::collections::HashSet;

use super::kind::Kind;
use super::roles::Roles;
use super::survey::Survey;
use crate::error::option_names::{DESTINATION, IDS_TEXT, IGNORE, RELATION, SOURCE, TIME};
use crate::error::{Result, TableKind};
use crate::import::options::ColumnRole;

/// The ends, where three columns or more could be, and no name tells. It may find a column of relations.
pub(super) fn among_three(roles: &mut Roles, columns: [usize; 3]) -> Result<[usize; 2]> {
    let (survey, [first, second, third]) = (roles.survey, columns);
    let [a, b, c] = columns.map(|at| survey.selector(at));
    let ends = |source: &str, destination: &str| SOURCE.to(source).and(DESTINATION.to(destination));
    let triples = SOURCE.to(&a).and(RELATION.to(&b)).and(DESTINATION.to(&c));
    let [of_first, of_second, of_third] = columns.map(|at| survey.label(at));
    let has_epoch_times = |at| survey.integers(at).is_some_and(|values| are_epoch_times(&values));
    if has_epoch_times(first) && !has_epoch_times(second) && survey.count_fractions(third) == 0 {
        return Err(survey.error(format!(
            "its {of_first} may have times, or the sources; pass {} for the former, or {} for the latter",
            TIME.of(TableKind::EdgeList).to(&a).and(ends(&b, &c)),
            ends(&a, &b)
        )));
    }
    if only_numbers_the_rows(survey, columns) {
        let are_text = !survey.has_numeric_ids(second) && !survey.has_numeric_ids(third);
        if are_text && !survey.distinct(second).is_disjoint(&survey.distinct(third)) {
            roles.assign_because(first, ColumnRole::Ignore, "it only numbers the rows");
            return Ok([second, third]);
        }
        return Err(survey.error(format!(
            "its {of_first} may only number the rows, or have the sources; pass {} for the former, or {} for the \
             latter",
            ends(&b, &c).and(IGNORE.of(TableKind::EdgeList).to(&a)),
            ends(&a, &b)
        )));
    }
    let has_relation = roles.with(ColumnRole::Relation).is_some();
    let [heads, middles, tails] = columns.map(|at| survey.distinct(at));
    let [head, middle, tail] = columns.map(|at| survey.columns[at].kind);
    // The ends of a graph share IDs, and a relation is none of them.
    let may_be_triple = !has_relation && !survey.rows.is_empty() && middle == Kind::Text && head == tail;
    if may_be_triple && heads.is_disjoint(&middles) {
        if !heads.is_disjoint(&tails) && tails.len() >= middles.len() {
            roles.assign_because(second, ColumnRole::Relation, "it has words between two columns that share IDs");
            return Ok([first, third]);
        }
        return Err(survey.error(format!(
            "the destination may be {of_second} or {of_third}; pass {}, or {triples}, or two other columns",
            ends(&a, &b)
        )));
    }
    if 10 * survey.count_fractions(second) > survey.rows.len()
        && survey.count_fractions(first) + survey.count_fractions(third) == 0
    {
        return Err(survey.error(format!(
            "its {of_second} has fractions, so the destination may be {of_third}; pass {} if so, or {} if those are \
             really IDs",
            ends(&a, &c),
            ends(&a, &b).and(IDS_TEXT)
        )));
    }
    if has_small_values_between(survey, columns) {
        return Err(survey.error(format!(
            "its {of_second} has only {} values, so it may hold ratings or relations, and the destination may be \
             {of_third}; pass {} for ratings, {triples} for relations, or {} if it has the destinations",
            middles.len(),
            ends(&a, &c),
            ends(&a, &b)
        )));
    }
    Ok([first, second])
}

/// Whether the first column rises from row to row, and the next two could be the ends.
fn only_numbers_the_rows(survey: &Survey, [first, second, third]: [usize; 3]) -> bool {
    /// Fewer edges may have rising sources by chance.
    const FEWEST_ROWS: usize = 5;
    let Some(numbers) = survey.integers(first).filter(|numbers| numbers.is_sorted_by(|a, b| a < b)) else {
        return false;
    };
    if !survey.has_numeric_ids(second) && !survey.has_numeric_ids(third) {
        return survey.counts_rows(first) && survey.columns[third].kind == Kind::Text;
    }
    let (Some(seconds), Some(thirds)) = (survey.integers(second), survey.integers(third)) else { return false };
    let is_path = numbers.iter().skip(1).zip(&seconds).all(|(next, destination)| next == destination);
    let share_ids = !HashSet::<_>::from_iter(&seconds).is_disjoint(&thirds.iter().collect());
    let is_constant = thirds.iter().all(|&value| value == thirds[0]);
    let is_regular = survey.counts_rows(first) || share_ids && numbers.len() >= 6 * FEWEST_ROWS;
    numbers.len() >= FEWEST_ROWS && is_regular && !is_path && !is_constant && !are_epoch_times(&thirds)
}

/// Whether the second column has a few small integers, between two that have far more.
fn has_small_values_between(survey: &Survey, columns: [usize; 3]) -> bool {
    const FEWEST_ROWS: usize = 12;
    let [_, middle, last] = columns;
    let Some(middles) = survey.integers(middle).filter(|middles| middles.len() >= FEWEST_ROWS) else { return false };
    let [count, last_count] = [middle, last].map(|at| survey.distinct(at).len());
    let greatest = |values: &[i64]| values.iter().copied().max().unwrap_or(0);
    if survey.count_fractions(last) > 0 || 2 * count > last_count || 2 * count > middles.len() {
        return false;
    }
    let are_ratings = middles.iter().all(|value| (-10..=10).contains(value));
    let [Some(firsts), Some(lasts)] = [columns[0], last].map(|at| survey.integers(at)) else {
        return are_ratings && !survey.has_numeric_ids(last);
    };
    // Heads and tails are drawn from the same nodes, of which there are more than relations.
    let are_relations = greatest(&middles).saturating_mul(3) <= greatest(&firsts).min(greatest(&lasts));
    (are_ratings || are_relations) && !are_epoch_times(&lasts)
}

/// Whether all are times from 1985 to 2040, in seconds, milliseconds, microseconds or nanoseconds since 1970.
pub(super) fn are_epoch_times(values: &[i64]) -> bool {
    let span = |per_second: i64| 473_000_000 * per_second..2_209_000_000 * per_second;
    let fits = |per_second| values.iter().all(|value| span(per_second).contains(value));
    !values.is_empty() && [1, 1_000, 1_000_000, 1_000_000_000].into_iter().any(fits)
}

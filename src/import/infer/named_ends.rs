//! Finding the ends of an edge by the names in a header that has no plain `source` and `target`.

use super::names::{is_among, is_of_an_id, subject, words};
use super::node_names::{DESTINATION_WORDS, SOURCE_WORDS, are_one_pair, is_usual_name};
use super::survey::Survey;
use crate::error::Result;
use crate::error::option_names::{DESTINATION, SOURCE};

/// Words for what the two ends may each have, and that is no node.
const ATTRIBUTES: &str = "port type kind class category lat lon lng latitude longitude balance oldbalance newbalance \
    byte packet age gender sex degree version currency";
/// The most readings that an error spells out.
const MOST_SHOWN: usize = 4;

/// The source and the destination among the `likely` columns, if their names tell.
pub(super) fn find(survey: &Survey, likely: &[usize]) -> Result<Option<[usize; 2]>> {
    /// Ends are looked for in so many columns.
    const MOST_COLUMNS: usize = 100;
    let could_be_ids =
        |&at: &usize| !survey.title(at).is_empty() && 2 * survey.count_fractions(at) <= survey.rows.len();
    let columns = Vec::from_iter(likely.iter().copied().take(MOST_COLUMNS).filter(could_be_ids));
    let mut readings = Vec::new();
    for (position, &first) in columns.iter().enumerate() {
        readings.extend(columns[position + 1..].iter().filter_map(|&second| as_pair(survey, first, second)));
    }
    let is_letter = |at: usize| survey.title(at).len() == 1;
    let is_leading = |ends: &[usize; 2]| ends.iter().all(|end| likely.iter().take(2).any(|early| early == end));
    if let Some(&leading) = readings.iter().find(|ends| is_leading(ends)) {
        // Letters say too little to overrule the cells.
        return Ok(if is_letter(leading[0]) { None } else { Some(leading) });
    }
    if likely.len() <= 2 {
        return Ok(None);
    }

    let of_nodes = columns_of_nodes(survey, &columns);
    match of_nodes[..] {
        // `user,item,x,y` has two nodes and a place.
        [first, second, ..] if is_leading(&[first, second]) && of_nodes[..2].iter().all(|&at| is_known(survey, at)) => {
            readings.retain(|&[source, _]| has_word(survey, source, SOURCE_WORDS));
            readings.insert(0, [first, second]);
        }
        _ if !is_letter(likely[0]) && readings.first().is_some_and(|ends| is_letter(ends[0])) => {
            readings.push([likely[0], likely[1]]);
        }
        [first, second] if readings.is_empty() => readings.push([first, second]),
        [first, second, third, ..] if readings.is_empty() => {
            readings = vec![[first, second], [second, third], [first, third]]
        }
        _ => {}
    }
    if readings.len() <= 1 {
        return Ok(readings.pop());
    }
    let choice = |ends: &[usize; 2]| SOURCE.to(survey.selector(ends[0])).and(DESTINATION.to(survey.selector(ends[1])));
    let choices = Vec::from_iter(readings.iter().take(MOST_SHOWN).map(|ends| choice(ends).to_string())).join(", or ");
    Err(survey.error(format!("several pairs of its columns may be the ends of an edge; pass {choices}, or two others")))
}

fn has_word(survey: &Survey, column: usize, list: &str) -> bool {
    words(survey.title(column)).iter().any(|word| is_among(list, word))
}

fn is_known(survey: &Survey, column: usize) -> bool {
    is_usual_name(&subject(survey.title(column)).join(" "))
}

/// The two columns as a source and a destination, if their names differ only as those of two ends do: `nameOrig` and
/// `nameDest`, `user_a` and `user_b`, `Account` and `Account.1`.
fn as_pair(survey: &Survey, first: usize, second: usize) -> Option<[usize; 2]> {
    if has_word(survey, first, ATTRIBUTES) {
        return None;
    }
    let [one, other] = [first, second].map(|at| words(survey.title(at)));
    let differing = Vec::from_iter(one.iter().zip(&other).filter(|(a, b)| a != b));
    match differing[..] {
        _ if one.len() != other.len() => None,
        // `f1` and `f2` are features.
        [] => (is_known(survey, first) || is_of_an_id(survey.title(first))).then_some([first, second]),
        [(a, b)] if is_among(DESTINATION_WORDS, a) && is_among(SOURCE_WORDS, b) => Some([second, first]),
        [(a, b)] if is_among(SOURCE_WORDS, a) && is_among(DESTINATION_WORDS, b) || are_one_pair(a, b) => {
            Some([first, second])
        }
        _ => None,
    }
}

/// The columns that are named as nodes are, without a second column for the same nodes, as a name beside an ID is, and
/// without one that numbers the edges.
fn columns_of_nodes(survey: &Survey, columns: &[usize]) -> Vec<usize> {
    let mut found = Vec::<usize>::new();
    for &at in columns {
        let is_repeat = found.iter().any(|&earlier| subject(survey.title(earlier)) == subject(survey.title(at)));
        if !is_repeat && (is_known(survey, at) || is_of_an_id(survey.title(at))) {
            found.push(at);
        }
    }
    let numbers_edges = |at: usize| survey.distinct(at).len() == survey.rows.len() && !is_known(survey, at);
    if found.len() > 2 && numbers_edges(found[0]) {
        found.remove(0);
    }
    found
}

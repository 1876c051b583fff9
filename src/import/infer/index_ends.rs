//! Telling whether the index of a pandas table has ends of its edges. It is stored after the columns, and yet stands
//! before them.

use super::kind::Kind;
use super::roles::Roles;
use crate::error::{Advice, OptionName, Result};

/// The columns that may be ends, the likeliest first. `options` choose the ends that are still open, and `named` are
/// the columns that have the name of an end.
pub(super) fn put_first(
    roles: &Roles,
    likely: Vec<usize>,
    options: &[OptionName],
    named: &[usize],
) -> Result<Vec<usize>> {
    let survey = roles.survey;
    let level = |at: usize| survey.columns[at].stated.index_level;
    let could_be_ids = |at: usize| match survey.columns[at].kind {
        Kind::Number => survey.count_fractions(at) == 0,
        kind => kind == Kind::Text,
    };
    let mut all_levels = Vec::from_iter(roles.free().into_iter().filter(|&at| level(at).is_some() && could_be_ids(at)));
    all_levels.sort_by_key(|&at| level(at));
    if all_levels.is_empty() {
        return Ok(likely);
    }
    let columns = Vec::from_iter(likely.iter().copied().filter(|&at| level(at).is_none() && could_be_ids(at)));
    // A lone index with no name is what is left of the numbers of the rows, unless an end is lacking without it.
    let is_likely = |&at: &usize| match survey.columns[at].stated.is_unnamed_index {
        true => all_levels.len() > 1,
        false => likely.contains(&at),
    };
    let mut levels = Vec::from_iter(all_levels.iter().copied().filter(is_likely));
    if levels.len() + columns.len() < options.len() {
        levels = all_levels;
    }
    let Some(&first) = levels.first() else { return Ok(likely) };
    let index_first = [&levels[..], &columns].concat();
    if columns.len() < options.len() || named.contains(&first) {
        return Ok(index_first);
    }
    let choice = |ends: &[usize]| {
        Advice::from_iter(options.iter().zip(ends).map(|(option, &at)| option.to(survey.selector(at))))
    };
    Err(survey.error(format!(
        "its index, which begins with {}, may have ends of the edges or only name them; pass {} for the former, or {} \
         for the latter",
        survey.label(first),
        choice(&index_first),
        choice(&columns)
    )))
}

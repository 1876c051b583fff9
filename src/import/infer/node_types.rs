//! Telling whether the two ends of an edge list are nodes of one kind, or of two whose IDs must be kept apart.

use std::collections::HashMap;

use super::names::subject;
use super::node_names::{self, Naming};
use super::survey::Survey;
use crate::error::Result;
use crate::error::option_names::{DESTINATION, NODE_TYPES, NODES, ONE_NODE_TYPE, SOURCE};
use crate::import::files;
use crate::import::options::Options;
use crate::import::text::fault::shown;
use crate::schema::DEFAULT_NODE_TYPE;

/// The node types of an edge list's ends, and why, as the end of a sentence.
pub(super) struct NodeTypes {
    pub names: [String; 2],
    pub reason: Option<String>,
}

impl NodeTypes {
    fn one() -> Self {
        Self { names: [DEFAULT_NODE_TYPE; 2].map(String::from), reason: None }
    }

    fn because(names: [impl Into<String>; 2], reason: &str) -> Self {
        Self { names: names.map(Into::into), reason: Some(reason.into()) }
    }
}

/// `has_arrays` is for an edge list whose IDs are the numbers of rows.
pub(super) fn find(survey: &Survey, ends: [usize; 2], has_arrays: bool, options: &Options) -> Result<NodeTypes> {
    if let Some(names) = &options.node_types {
        return Ok(NodeTypes::because(names.clone(), &format!("{NODE_TYPES} says so")));
    }
    if let Some(stated) = stated(survey, ends) {
        return Ok(stated);
    }
    refuse_types_in_rows(survey, ends)?;
    let has_table = |name: &String| options.node_tables.iter().any(|table| table.node_type.as_ref() == Some(name));
    let (names, sign) = match naming(survey, ends) {
        Naming::OneKind => return Ok(NodeTypes::one()),
        Naming::Unclear(names) if names.iter().any(has_table) => {
            return Ok(NodeTypes::because(names, &format!("the header and {NODES} name two kinds")));
        }
        Naming::TwoKinds(names) if !has_arrays => return Ok(NodeTypes::because(names, "the header names two kinds")),
        Naming::TwoKinds(names) | Naming::Unclear(names) if survey.columns[ends[0]].title.is_none() => {
            (names, "its name says that it holds ratings".to_string())
        }
        Naming::TwoKinds(names) | Naming::Unclear(names) => {
            (names, format!("its ends are {} and {}", survey.label(ends[0]), survey.label(ends[1])))
        }
    };
    // Text that is the same names the same node, but numbers are used again for each kind.
    let are_numbers = ends.iter().all(|&end| survey.has_numeric_ids(end));
    let [sources, destinations] = ends.map(|end| survey.distinct(end));
    let shared = sources.intersection(&destinations).min();
    if !are_numbers || survey.is_whole && options.sources.len() == 1 && shared.is_none() {
        return Ok(NodeTypes::one());
    }
    let id = shared.map_or("an ID".into(), |id| format!("the ID {}", shown(id)));
    Err(survey.error(format!(
        "{sign}, so {id} at both ends may be two nodes or one; pass {} if they are of two kinds, or \
         {ONE_NODE_TYPE} if they are of one. {SOURCE} and {DESTINATION} choose other columns",
        NODE_TYPES.to_pair(&names[0], &names[1])
    )))
}

/// What Neo4j's ID spaces, KONECT's first line or the layout of MovieLens say.
fn stated(survey: &Survey, ends: [usize; 2]) -> Option<NodeTypes> {
    let spaces = ends.map(|end| survey.columns[end].stated.node_type.as_deref());
    if spaces.iter().any(Option::is_some) {
        return Some(NodeTypes::because(
            spaces.map(|space| space.unwrap_or(DEFAULT_NODE_TYPE)),
            "the header names their ID spaces",
        ));
    }
    if ends.iter().all(|&end| survey.columns[end].stated.role.is_some()) {
        return Some(NodeTypes::one());
    }
    match konect_format(survey) {
        Some("bip") => {
            return Some(NodeTypes::because(["left", "right"], "the first line says that the graph is bipartite"));
        }
        Some(_) => return Some(NodeTypes::one()),
        None => {}
    }
    let is_movielens = survey.delimiter.as_deref() == Some("::") || is_of_movielens_100k(survey);
    (is_movielens && survey.header_line.is_none() && survey.columns.len() == 4 && ends == [0, 1])
        .then(|| NodeTypes::because(["user", "movie"], "the file has the layout of MovieLens"))
}

/// Whether the file is named `u.data`, or as one of its splits is, such as `u1.base`.
fn is_of_movielens_100k(survey: &Survey) -> bool {
    let name = files::name(survey.file.path());
    let (stem, ending) = files::split_name(&name);
    stem.starts_with('u') && stem.len() <= 2 && matches!(ending.as_str(), "data" | "base" | "test")
}

/// `sym`, `asym` or `bip`, if the file begins as those of KONECT do: `% bip unweighted`.
pub(super) fn konect_format(survey: &Survey) -> Option<&str> {
    let word = survey.opening_comments.first()?.strip_prefix('%')?.split_whitespace().next()?;
    matches!(word, "sym" | "asym" | "bip").then_some(word)
}

fn naming(survey: &Survey, ends: [usize; 2]) -> Naming {
    if ends.iter().any(|&end| survey.columns[end].title.is_none() || survey.columns[end].stated.is_unnamed_index) {
        let has_ratings = files::name(survey.file.path()).to_lowercase().starts_with("rating");
        return if has_ratings { Naming::Unclear(["user", "item"].map(String::from)) } else { Naming::OneKind };
    }
    node_names::naming(ends.map(|end| survey.title(end)))
}

/// Refuses a table such as `x_id,x_type,y_id,y_type` in which one ID stands for nodes of several types.
fn refuse_types_in_rows(survey: &Survey, ends: [usize; 2]) -> Result<()> {
    let type_column = |end: usize| {
        let wanted = [subject(survey.title(end)), vec!["type".into()]].concat();
        (0..survey.columns.len()).find(|&at| wanted.len() > 1 && subject(survey.title(at)) == wanted)
    };
    let [Some(source_types), Some(destination_types)] = ends.map(type_column) else { return Ok(()) };
    let mut types = HashMap::new();
    for (ids, column) in ends.into_iter().zip([source_types, destination_types]) {
        for (id, node_type) in survey.cells(ids).zip(survey.cells(column)) {
            let other = *types.entry(id).or_insert(node_type);
            if other != node_type {
                let [id, node_type, other] = [id, node_type, other].map(shown);
                return Err(survey.error(format!(
                    "the ID {id} has the types {other} and {node_type}, so it may be two nodes or one; put each node's \
                     type before its ID for two, or pass {ONE_NODE_TYPE} for one"
                )));
            }
        }
    }
    Ok(())
}

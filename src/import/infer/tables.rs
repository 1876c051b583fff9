//! What edge lists and their node tables mean together.

use std::collections::BTreeSet;
use std::mem::discriminant;

use super::edge_list::{self, Context, EdgeList};
use super::names::{subject, words};
use super::node_ids::InEdges;
use super::sources::{SourcePath, Sources};
use super::survey::Survey;
use super::{arrays_beside, direction, node_table};
use crate::dataset::Dataset;
use crate::error::option_names::{LABEL, NODE_ID, NODE_TYPES, NODES, NODES_OF_TYPE};
use crate::error::{Language, List, Result};
use crate::import::cells::reading::ReadAs;
use crate::import::options::{ColumnRole, NodeTablePath, Options};
use crate::import::spec::graph_spec::GraphSpec;
use crate::import::spec::import_spec::{ImportSpec, Source};
use crate::import::spec::table_spec::{EdgeDirection, TableSpec};

use crate::schema::DEFAULT_NODE_TYPE;

pub(super) fn spec(sources: Sources, options: &Options, earlier: Option<&Dataset>) -> Result<ImportSpec> {
    let mut lists = edge_lists(&sources, options, earlier)?;
    let mut node_types = Vec::<String>::new();
    for name in lists.iter().flat_map(|list| &list.spec.node_types) {
        if !node_types.contains(name) {
            node_types.push(name.clone());
        }
    }
    let mut notes = sources.notes;
    notes.extend(lists.iter_mut().flat_map(|list| std::mem::take(&mut list.survey.notes)));

    // Only in a homogeneous graph do the nodes' and the edges' tensors share their names.
    let is_homogeneous = node_types.len() == 1 && lists[0].spec.position(ColumnRole::Relation).is_none();
    let taken = if is_homogeneous { Vec::from_iter(lists[0].spec.tensors().map(|(_, name)| name)) } else { Vec::new() };
    let mut node_tables = Vec::<TableSpec>::new();
    for NodeTablePath { node_type: chosen_type, path } in &sources.node_tables {
        let mut survey = node_table::survey(path, options)?;
        let node_type = type_of_table(&survey, chosen_type.as_deref(), &node_types)?;
        if node_tables.iter().any(|other| other.node_types[0] == node_type) {
            return Err(survey.error("its node type has another table already; join the two"));
        }
        let table = node_table::spec(&survey, node_type, &in_edges(&lists, node_type), &taken, options)?;
        notes.append(&mut survey.notes);
        notes.extend(notes_on_node_table(&table));
        node_tables.push(table);
    }

    let stated = lists[0].spec.direction;
    let stated = if lists.iter().all(|list| list.spec.direction == stated) { stated } else { EdgeDirection::AsMarked };
    let reason = lists.iter().find_map(|list| list.reason_for_direction.as_deref());
    let chosen = direction::choose(options, stated, reason);
    let on_types = sentence_on_types(&node_types, lists[0].reason_for_types.as_deref());
    let edge_lists = Vec::from_iter(lists.into_iter().map(|list| list.spec));
    let arrays = arrays_beside::spec(sources.arrays, &edge_lists, options, &mut notes)?;
    Ok(ImportSpec {
        format: edge_lists[0].format,
        edge_lists,
        node_tables,
        node_types,
        direction: chosen.direction,
        reasons: vec![on_types, chosen.sentence],
        notes,
        proposed_schema: None,
        other_files: arrays.iter().flat_map(GraphSpec::reports).collect(),
        source: Source::Tables { arrays },
    })
}

fn edge_lists(sources: &Sources, options: &Options, earlier: Option<&Dataset>) -> Result<Vec<EdgeList>> {
    let mut earlier_types = None;
    if let (Some(earlier), None) = (earlier, &options.node_types)
        && let [only] = earlier.graph().schema().node_types()
    {
        earlier_types = Some([only.name.clone(), only.name.clone()]);
    }
    let mut lists = Vec::<EdgeList>::new();
    for SourcePath { path, format } in &sources.edge_tables {
        let has_arrays = !sources.arrays.is_empty();
        let context = Context { options, has_arrays, earlier_types: earlier_types.clone(), first: lists.first() };
        lists.push(edge_list::infer(path, *format, &context)?);
    }
    type_the_untyped(&mut lists)?;
    for at in 1..lists.len() {
        let (earlier, [list, ..]) = lists.split_at_mut(at) else { continue };
        if let Some(first) = earlier.iter().find(|other| other.spec.node_types == list.spec.node_types) {
            read_alike(list, &first.spec)?;
        }
    }
    Ok(lists)
}

/// Beside `user_id,item_id`, the ends of `user_id,friend_id` are users.
fn type_the_untyped(lists: &mut [EdgeList]) -> Result<()> {
    let is_untyped = |list: &EdgeList| list.spec.node_types.iter().all(|name| name == DEFAULT_NODE_TYPE);
    let typed = lists.iter().filter(|list| !is_untyped(list));
    let names = BTreeSet::from_iter(typed.flat_map(|list| list.spec.node_types.clone()));
    if names.is_empty() {
        return Ok(());
    }
    for list in lists.iter_mut().filter(|list| is_untyped(list)) {
        let subjects = list.ends.map(|end| subject(list.survey.title(end)));
        let Some(name) = names.iter().find(|name| subjects.iter().any(|words| words.contains(name))) else {
            let names = Vec::from_iter(names.iter().map(|name| format!("{name:?}")));
            return Err(list.survey.error(format!(
                "its header names none of the node types {}, which another edge list has; name its ends after theirs",
                List(&names)
            )));
        };
        list.spec.node_types = vec![name.clone(); 2];
    }
    Ok(())
}

/// Makes a later edge list give the tensors that the first one gives.
fn read_alike(list: &mut EdgeList, first: &TableSpec) -> Result<()> {
    let outline = |table: &TableSpec| {
        let mut names = Vec::from_iter(table.tensors().map(|(_, name)| name.to_string()));
        names.sort();
        (names, table.position(ColumnRole::Relation).is_some(), table.position(ColumnRole::Direction).is_some())
    };
    if outline(first) != outline(&list.spec) {
        return Err(list.survey.error(format!("its columns are not those of {}", first.path.display())));
    }
    for column in list.spec.columns.iter_mut().filter(|column| column.tensor.is_some()) {
        let Some(model) = first.columns.iter().find(|model| model.tensor == column.tensor) else { continue };
        // Each file may spell its dates and its missing classes in its own way.
        let is_spelling = matches!(model.read, ReadAs::Date(_) | ReadAs::Class { .. });
        let adds_a_unit = model.read == ReadAs::Number && matches!(column.read, ReadAs::Amount { .. });
        if !(is_spelling && discriminant(&model.read) == discriminant(&column.read) || adds_a_unit) {
            column.read = model.read.clone();
        }
    }
    Ok(())
}

/// The node type that a table is about: as the user says, as its header says, or the only one.
fn type_of_table<'a>(survey: &Survey, chosen: Option<&str>, node_types: &'a [String]) -> Result<&'a str> {
    let stated = survey.columns.iter().find_map(|column| column.stated.node_type.as_deref());
    let is_named_by =
        |name: &&String| (0..survey.columns.len().min(2)).any(|at| subject(survey.title(at)).join("_") == **name);
    let found = match (chosen, stated, node_types) {
        (None, _, [only]) if stated.is_none() || only == DEFAULT_NODE_TYPE => Some(only),
        (Some(name), ..) | (None, Some(name), _) => node_types.iter().find(|known| *known == name),
        (None, None, _) => match Vec::from_iter(node_types.iter().filter(is_named_by))[..] {
            [only] => Some(only),
            _ => None,
        },
    };
    found.map(String::as_str).ok_or_else(|| {
        let path = survey.file.path().display().to_string();
        let choices = node_types.iter().map(|name| NODES_OF_TYPE.to_pair(name, &path).to_string());
        match node_types {
            [only] if only == DEFAULT_NODE_TYPE => match Language::current() {
                Language::Command => survey.error("the edges have one node type, so give it without TYPE="),
                _ => survey.error(format!("the edges have one node type, so give it as {}", NODES.to(&path))),
            },
            _ => survey.error(format!(
                "say which of the edges' node types it is about, with {}",
                Vec::from_iter(choices).join(" or ")
            )),
        }
    })
}

fn in_edges<'a>(lists: &'a [EdgeList], node_type: &str) -> InEdges<'a> {
    let mut found = InEdges { subjects: vec![subject(node_type)], ..InEdges::default() };
    for EdgeList { spec, survey, ends, .. } in lists {
        for (&column, _) in ends.iter().zip(&spec.node_types).filter(|(_, name)| *name == node_type) {
            found.subjects.push(subject(survey.title(column)));
            found.titles.push(words(survey.title(column)));
            found.ids.extend(survey.cells(column));
        }
    }
    found
}

fn notes_on_node_table(table: &TableSpec) -> Vec<String> {
    let (path, mut notes) = (table.path.display(), Vec::new());
    if table.position(ColumnRole::Id).is_none() {
        notes.push(format!(
            "{path} has no column of IDs, so its rows are the nodes 0, 1, 2 and so on; {NODE_ID} names one"
        ));
    }
    if table.position(ColumnRole::Label).is_none() && table.position(ColumnRole::Feature).is_some() {
        notes
            .push(format!("no column of {path} is taken for a label; if one of its features is, name it with {LABEL}"));
    }
    notes
}

fn sentence_on_types(node_types: &[String], reason: Option<&str>) -> String {
    let since = reason.map(|reason| format!(", since {reason}")).unwrap_or_default();
    let names = Vec::from_iter(node_types.iter().map(|name| format!("{name:?}")));
    match node_types {
        [_] => format!("both ends of an edge are of one node type{since}  [{NODE_TYPES}]"),
        _ => format!("the node types {} each have IDs of their own{since}  [{NODE_TYPES}]", List(&names)),
    }
}

//! What an edge list means.

use std::collections::HashSet;
use std::path::Path;

use super::names::speaks_of_time;
use super::node_names::is_usual_name;
use super::node_types::{self, NodeTypes};
use super::roles::Roles;
use super::survey::{Survey, TablePurpose};
use super::unnamed_ends::are_epoch_times;
use super::{direction, ends, open};
use crate::error::option_names::IGNORE;
use crate::error::{Result, TableKind};
use crate::import::cells::reading::ReadAs;
use crate::import::options::{ColumnRole, Format, Options};
use crate::import::spec::table_spec::{ColumnSpec, EdgeDirection, TableSpec};

/// Bare names, the likeliest first.
const RELATIONS: [&str; 6] = ["relation", "rel", "predicate", "edgetype", "etype", "relationtype"];

/// An edge list, with what its spec was told from.
pub(super) struct EdgeList {
    pub spec: TableSpec,
    pub survey: Survey,
    pub ends: [usize; 2],
    /// Why it has its node types, and why its direction, as the ends of sentences.
    pub reason_for_types: Option<String>,
    pub reason_for_direction: Option<String>,
}

/// What is known before an edge list is looked at.
pub(super) struct Context<'a> {
    pub options: &'a Options,
    /// Whether its IDs are the numbers of the rows of arrays.
    pub has_arrays: bool,
    /// The node types that it must have, to go on from an earlier import.
    pub earlier_types: Option<[String; 2]>,
    /// The first of several edge lists.
    pub first: Option<&'a EdgeList>,
}

pub(super) fn infer(path: &Path, format: Format, context: &Context) -> Result<EdgeList> {
    let is_header = |names: &[String]| {
        ends::are_named(names) || names.len() >= 2 && names[..2].iter().all(|name| is_usual_name(name))
    };
    let (options, purpose) = (context.options, TablePurpose { is_header: &is_header, kind: TableKind::EdgeList });
    let survey = open::table(path, Some(format), &options.edge_options, &purpose)?;
    let has_no_names = survey.columns.iter().all(|column| column.title.is_none());
    // A later file with no header has the columns of the first.
    let like = context.first.filter(|first| has_no_names && first.spec.columns.len() == survey.columns.len());

    let (mut columns, ends) = match like {
        Some(first) => {
            let untitled = |column: &ColumnSpec| ColumnSpec { title: None, ..column.clone() };
            (first.spec.columns.iter().map(untitled).collect(), first.ends)
        }
        None => columns(&survey, context)?,
    };
    for end in ends {
        let rows = ReadAs::Index { first: 0, count: usize::MAX };
        columns[end].read = if context.has_arrays { rows } else { survey.id_read(end, options.ids) };
    }
    let types = match (like, &context.earlier_types) {
        (Some(first), _) => NodeTypes { names: [0, 1].map(|end| first.spec.node_types[end].clone()), reason: None },
        (None, Some(names)) => NodeTypes { names: names.clone(), reason: Some("the earlier import has one".into()) },
        (None, None) => node_types::find(&survey, ends, context.has_arrays, options)?,
    };

    let mut spec = survey.spec(types.names.into(), columns);
    spec.may_begin_with_counts = options.edge_options.header.is_none()
        && has_no_names
        && (0..survey.columns.len()).all(|at| survey.has_numeric_ids(at));
    let mut reason_for_direction = None;
    if let Some(column) = spec.position(ColumnRole::Direction) {
        spec.direction = EdgeDirection::AsMarked;
        reason_for_direction = Some(format!("{} says which they are", spec.label(column)));
    } else if direction::opens_as_undirected(&survey) {
        spec.direction = EdgeDirection::BothWays;
        reason_for_direction = Some("the first line says that the graph is undirected".into());
    }
    Ok(EdgeList { spec, survey, ends, reason_for_types: types.reason, reason_for_direction })
}

/// The role and the reading of each column, and which are the ends.
fn columns(survey: &Survey, context: &Context) -> Result<(Vec<ColumnSpec>, [usize; 2])> {
    use ColumnRole::{Destination, Direction, Ignore, Relation, Source, Tensor, Time, Weight};
    let allowed = [Source, Destination, Relation, Weight, Time, Tensor, Direction];
    let mut roles = Roles::new(survey, &context.options.edge_options, &allowed, "an edge list")?;
    // A later file may have the first one's columns in another order.
    let as_in_first = |end: usize| {
        let first = context.first?;
        let name = first.survey.columns[first.ends[end]].name.as_ref()?;
        roles.free().into_iter().find(|&at| survey.name(at) == name)
    };
    if let ([Some(source), Some(destination)], None, None) =
        ([0, 1].map(as_in_first), roles.with(Source), roles.with(Destination))
        && source != destination
    {
        roles.assign(source, Source);
        roles.assign(destination, Destination);
    }
    if let (None, Some(column)) = (roles.with(Direction), direction::column(&roles)) {
        roles.assign(column, Direction);
    }
    let relation = roles.named(&RELATIONS).into_iter().find(|&column| !roles.holds_classes(column));
    if let (None, Some(column)) = (roles.with(Relation), relation) {
        roles.assign(column, Relation);
    }
    let ends = ends::find(&mut roles)?;
    for column in roles.free() {
        let is_of_numbers = survey.columns[column].stated.is_unnamed_index && survey.has_numeric_ids(column);
        if is_of_numbers || roles.is_index(column) && survey.counts_rows(column) {
            roles.assign_because(column, Ignore, "it only numbers the rows");
        }
    }

    let (mut columns, mut names) = (Vec::new(), HashSet::new());
    for at in 0..survey.columns.len() {
        let read = match roles.role(at) {
            Some(Source | Destination | Ignore) => ReadAs::TextId,
            Some(Relation) => ReadAs::Relation,
            _ => roles.read(at)?,
        };
        let mut column = roles.spec(at, read);
        column.is_time |= column.tensor.is_some() && column.read == ReadAs::Number && holds_times(survey, at);
        if let Some(name) = column.tensor.as_ref().filter(|&name| !names.insert(name.clone())) {
            let ignore = IGNORE.of(survey.table_kind());
            return Err(
                survey.error(format!("several columns would be tensor {name:?}; rename them, or pass {ignore}"))
            );
        }
        columns.push(column);
    }
    Ok((columns, ends))
}

/// Whether a column of numbers says when the edges happened, though it has none of the usual names for that.
fn holds_times(survey: &Survey, column: usize) -> bool {
    speaks_of_time(survey.title(column))
        || column == 3 && node_types::konect_format(survey).is_some()
        || are_epoch_times(&Vec::from_iter(survey.numbers(column).map(|number| number.to_f64() as i64)))
}

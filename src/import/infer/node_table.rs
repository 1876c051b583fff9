//! What a node table means: which column has the IDs, which the label, and which are features.

use std::collections::HashSet;
use std::path::Path;

use super::column_types::has_long_integers;
use super::kind::Kind;
use super::names::{bare, is_of_an_id, words};
use super::node_ids::{self, IDS, InEdges};
use super::open;
use super::roles::Roles;
use super::survey::{Survey, TablePurpose};
use crate::error::option_names::{FEATURES, LABEL, NO_NODE_IDS, NODE_ID};
use crate::error::{Error, Result, TableKind};
use crate::import::cells::number::Number;
use crate::import::cells::reading::ReadAs;
use crate::import::options::{ColumnRole, Format, Options};
use crate::import::spec::table_spec::{ColumnSpec, TableSpec};

/// Bare names, the likeliest first.
const LABELS: [&str; 6] = ["label", "class", "y", "target", "category", "labels"];
/// Whole numbers with no more values than these may be classes.
const FEW_CLASSES: usize = 20;

pub(super) fn survey(path: &Path, options: &Options) -> Result<Survey> {
    let is_header = |names: &[String]| {
        let is = |name: &String, known: &[&str]| known.contains(&bare(name).as_str());
        // A lone `node` may be a title above the table.
        let is_alone = names.iter().filter(|name| !name.is_empty()).count() == 1;
        names.first().is_some_and(|name| is(name, &IDS)) && (!is_alone || names.len() == 1)
            || names.iter().any(|name| is(name, &IDS)) && names.iter().any(|name| is(name, &LABELS[..2]))
    };
    if options.node_options.transpose {
        return Err(Error::bad_argument("only an edge list can be transposed"));
    }
    let format = options.format.filter(|&format| format == Format::GraphMl);
    open::table(
        path,
        format,
        &options.node_options,
        &TablePurpose { is_header: &is_header, kind: TableKind::NodeTable },
    )
}

/// `taken` has the names of the edge tensors, where the nodes' tensors may not have them too.
pub(super) fn spec(
    survey: &Survey,
    node_type: &str,
    edges: &InEdges,
    taken: &[&str],
    options: &Options,
) -> Result<TableSpec> {
    use ColumnRole::{Feature, Id, Label, Tensor, Time};
    let mut roles = Roles::new(survey, &options.node_options, &[Id, Label, Time, Feature, Tensor], "a node table")?;
    match (options.node_options.no_ids, roles.with(Id)) {
        (true, Some(column)) => {
            return Err(survey.error(format!("its {} has IDs; leave out {NO_NODE_IDS}", survey.label(column))));
        }
        (false, None) => {
            if let Some(column) = node_ids::find(&roles, edges)? {
                roles.assign(column, Id);
            }
        }
        _ => {}
    }
    if !options.node_options.no_ids && roles.with(Id).is_none() && survey.file.is_partitioned() {
        let reason = format!(
            "it has no column of IDs, and its partitions have changed the order of its rows; name one with {NODE_ID}, \
             or save the table with one"
        );
        return Err(survey.error(reason));
    }
    let columns = columns(roles, taken, options)?;
    if columns.iter().all(|column| column.role == ColumnRole::Ignore) {
        return Err(survey.error("it has no column of IDs"));
    }
    Ok(survey.spec(vec![node_type.into()], columns))
}

/// Gives a role to each column that has none yet. Any IDs have been found.
pub(super) fn columns(mut roles: Roles, taken: &[&str], options: &Options) -> Result<Vec<ColumnSpec>> {
    use ColumnRole::{Feature, Id, Ignore, Label, Reference, Tensor};
    let survey = roles.survey;
    for column in roles.free() {
        if roles.is_index(column) {
            roles.assign_because(column, Ignore, "it is an index that was saved with the table");
        }
    }
    if roles.with(Label).is_none() {
        find_label(&mut roles)?;
    }

    let has_chosen_features = roles.with(Feature).is_some();
    let mut columns = Vec::new();
    for at in 0..survey.columns.len() {
        let read = match roles.role(at) {
            Some(Id | Ignore | Reference) => survey.id_read(at, options.ids),
            _ => roles.read(at)?,
        };
        let is_numeric = matches!(read, ReadAs::Number | ReadAs::Amount { .. } | ReadAs::Vector { .. });
        if roles.role(at).is_none() && is_numeric && !roles.is_time(at) && !has_chosen_features {
            match why_no_feature(survey, at) {
                Some(reason) => roles.assign_because(at, Tensor, reason),
                None => roles.assign(at, Feature),
            }
        }
        columns.push(roles.spec(at, read));
    }

    let special =
        HashSet::<String>::from_iter(columns.iter().filter(|c| c.role != Tensor).flat_map(|c| c.tensor.clone()));
    for (at, column) in columns.iter_mut().enumerate() {
        let Some(name) = &mut column.tensor else { continue };
        if column.role == Tensor && special.contains(name) {
            *name = format!("column_{}", at + 1);
        }
        if taken.contains(&name.as_str()) {
            *name = format!("node_{name}");
        }
    }
    Ok(columns)
}

fn find_label(roles: &mut Roles) -> Result<()> {
    let survey = roles.survey;
    for column in roles.named(&LABELS) {
        if names_each_node(survey, column) {
            roles.assign_because(column, ColumnRole::Tensor, "it has a name for each node, and so is no label");
        } else if !is_coordinate(survey, column) {
            roles.assign(column, ColumnRole::Label);
            return Ok(());
        }
    }
    let free = roles.free();
    let Some((&last, before)) = free.split_last().filter(|&(&last, _)| survey.columns[last].title.is_none()) else {
        return Ok(());
    };
    let holds_words = roles.holds_classes(last) || survey.columns[last].kind == Kind::Text;
    if holds_words && matches!(roles.read(last)?, ReadAs::Class { .. }) && !names_each_node(survey, last) {
        roles.assign_because(last, ColumnRole::Label, "it is the last column, and has words");
        return Ok(());
    }
    let stands_out = before.len() >= 2 && before.iter().all(|&at| survey.count_fractions(at) > 0);
    if roles.with(ColumnRole::Feature).is_none()
        && stands_out
        && survey.rows.len() >= 10
        && may_be_classes(survey, last)
    {
        let kind = survey.spelling.table.unwrap_or(TableKind::NodeTable);
        return Err(survey.error(format!(
            "its last column has a few whole numbers, and the others have fractions, so it may be a label or a \
             feature; pass {} or {}",
            LABEL.of(kind).to("-1"),
            FEATURES.of(kind).to(format!("{}-{}", before[0] + 1, last + 1))
        )));
    }
    Ok(())
}

/// Whether the column has another value in each row, as Gephi's `Label` does, which is the name to display.
fn names_each_node(survey: &Survey, column: usize) -> bool {
    let values = survey.values(column).count();
    let distinct = HashSet::<_>::from_iter(survey.values(column)).len();
    let is_of_gephi = column == 1 && survey.title(0) == "Id" && survey.title(1) == "Label";
    let repeats_the_id = column > 0 && values >= 10 && survey.cells(column).eq(survey.cells(0));
    let is_text =
        survey.columns[column].kind == Kind::Text && !survey.values(column).any(|cell| cell.starts_with(b"["));
    is_of_gephi && distinct == values && (values > 2 || values == 0) && survey.count_fractions(column) == 0
        || repeats_the_id
        || is_text && values >= 10 && 10 * distinct >= 9 * values
}

/// Whether the column is a `y` that goes with an `x`.
fn is_coordinate(survey: &Survey, column: usize) -> bool {
    let is_x = |&at: &usize| survey.name(at) == "x" && survey.columns[at].kind == Kind::Number;
    survey.name(column) == "y" && (0..survey.columns.len()).filter(is_x).count() == 1
}

fn may_be_classes(survey: &Survey, column: usize) -> bool {
    let is_class = |number| matches!(number, Number::Int(-1..1000));
    survey.numbers(column).all(is_class) && survey.distinct(column).len() <= FEW_CLASSES
}

/// Why a column of numbers is kept out of the features, if it is.
fn why_no_feature(survey: &Survey, column: usize) -> Option<&'static str> {
    let (title, words) = (survey.title(column), words(survey.title(column)));
    let has = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
    let ends_in = |known: &[&str]| words.last().is_some_and(|word| known.contains(&word.as_str()));
    let is_label = has(&["label", "labels"]) && !has(&["num", "n", "count"])
        || LABELS[..4].contains(&bare(survey.name(column)).as_str()) && !is_coordinate(survey, column)
        || matches!(survey.name(column), "y_true" | "ground_truth" | "groundtruth" | "gt")
        || ends_in(&["class", "target"]) && may_be_classes(survey, column);
    let is_split = ends_in(&["split", "splits", "fold", "kfold", "mask", "masks"]) && may_be_classes(survey, column)
        || matches!(survey.name(column), "val" | "valid")
            && survey.columns.iter().any(|c| c.name.as_deref() == Some("train"));
    // Gephi writes an empty `timeset` into every table.
    let is_empty = survey.columns[column].kind == Kind::Empty && (survey.is_whole || survey.name(column) == "timeset");
    if is_empty {
        Some("it has no values, and so is no feature")
    } else if is_label {
        Some("its name says that it is a label, and no feature")
    } else if is_split {
        Some("its name says that it is a split, and no feature")
    } else if is_of_an_id(title) && survey.count_fractions(column) == 0 {
        Some("its name says that it is an ID, and no feature")
    } else if survey.columns[column].stated.index_level.is_some() {
        Some("it is the table's index, and no feature")
    } else if has_long_integers(survey, column) {
        Some("its whole numbers are too long for a float")
    } else {
        None
    }
}

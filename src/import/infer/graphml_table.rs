//! Surveying the nodes or the edges of a GraphML file, as a table whose columns are their attributes.

use std::collections::HashMap;
use std::path::Path;

use super::kind::Kind;
use super::sample::Row;
use super::survey::{Column, SAMPLE_ROWS, StatedCells, Survey, TablePurpose};
use crate::error::Result;
use crate::import::cells::number::DecimalMarks;
use crate::import::cells::reading::CellSpelling;
use crate::import::graphml::document::{Document, Key};
use crate::import::options::{ColumnRole, Format, TableOptions};
use crate::import::table::file::TableFile;
use crate::import::table::graphml::{Attribute, Directions, GraphMlTable};

/// Bounds the memory that the first rows take.
const MOST_CELLS: usize = 1 << 21;
/// The keys with which Gephi says how a node is drawn.
const GEPHI_LOOKS: [&str; 7] = ["r", "g", "b", "x", "y", "z", "size"];

/// What a pass over the whole file shows. Any node may be the first to have an attribute.
struct Overview {
    keys: Vec<Key>,
    /// For each key, whether a row has a value for it.
    are_used: Vec<bool>,
    rows: usize,
    /// Whether every ID in the file is an integer, written as a program writes one.
    has_integer_ids: bool,
    directions: Directions,
}

pub(super) fn survey(path: &Path, options: &TableOptions, purpose: &TablePurpose) -> Result<Survey> {
    let overview = overview(path, purpose.is_edge_list())?;
    let missing = options.missing.clone().unwrap_or_default();
    let mut table = GraphMlTable {
        path: path.into(),
        is_of_edges: purpose.is_edge_list(),
        rows: overview.rows,
        attributes: Vec::new(),
        attribute_of_key: Vec::new(),
        directions: overview.directions,
        spelling: CellSpelling { marks: DecimalMarks::POINT, missing, table: Some(purpose.kind) },
    };
    let roles = add_attributes(&overview, &mut table);

    let (mut rows, most) = (Vec::new(), (MOST_CELLS / (table.attributes.len() + 3)).clamp(1, SAMPLE_ROWS));
    table.each_row(|line, cells| {
        rows.push(Row::unquoted(line, cells.iter().map(|&cell| cell.into()).collect()));
        Ok(rows.len() < most.min(table.rows))
    })?;

    let column = |title: &str, holds_numbers: bool, role: Option<ColumnRole>, at: usize| {
        let holds_dates = !holds_numbers && Kind::of(rows.iter().map(|row| row.cell(at))) == Kind::Date;
        let kind = if holds_numbers {
            Kind::Number
        } else if holds_dates {
            Kind::Date
        } else {
            Kind::Text
        };
        let mut column = Column::new(Some(title.into()), kind);
        column.stated.cells = Some(if holds_numbers { StatedCells::Numbers } else { StatedCells::Text });
        column.stated.role = role;
        column
    };
    let ids: &[_] = if table.is_of_edges {
        &[("source", ColumnRole::Source), ("target", ColumnRole::Destination)]
    } else {
        &[("id", ColumnRole::Id)]
    };
    let mut columns = Vec::new();
    for &(title, role) in ids {
        columns.push(column(title, overview.has_integer_ids, Some(role), columns.len()));
    }
    for (attribute, role) in table.attributes.iter().zip(roles) {
        columns.push(column(&attribute.name, attribute.holds_numbers, role, columns.len()));
    }
    if table.directions.are_mixed() {
        columns.push(column("edge direction", false, Some(ColumnRole::Direction), columns.len()));
    }
    let (spelling, count) = (table.spelling.clone(), table.rows);
    Ok(Survey::of_fixed_form(TableFile::GraphMl(table), Format::GraphMl, spelling, columns, rows, count))
}

fn overview(path: &Path, of_edges: bool) -> Result<Overview> {
    let mut document = Document::open(path)?;
    let mut found = Overview {
        keys: Vec::new(),
        are_used: vec![false; document.keys.len()],
        rows: 0,
        has_integer_ids: true,
        directions: Directions::default(),
    };
    let is_integer = |id: &String| id.parse::<i64>().is_ok_and(|number| number.to_string() == *id);
    while let Some(element) = document.next()? {
        found.has_integer_ids = found.has_integer_ids && element.ids.iter().all(is_integer);
        if element.is_edge != of_edges {
            continue;
        }
        found.rows += 1;
        for (key, value) in &element.data {
            found.are_used[*key] |= !value.trim().is_empty();
        }
        match element.is_directed {
            _ if !of_edges => {}
            Some(true) => found.directions.directed = true,
            Some(false) => found.directions.undirected = true,
            None => found.directions.unstated = true,
        }
    }
    Ok(Overview { keys: document.keys, ..found })
}

/// Gives the table an attribute for each name that some row has a value under, and gives the roles that they have by
/// their maker's meaning. networkx writes a key for each type that the values of one name have.
fn add_attributes(overview: &Overview, table: &mut GraphMlTable) -> Vec<Option<ColumnRole>> {
    let has = |id: &str| overview.keys.iter().any(|key| key.id == id && key.name == id && key.domain == "node");
    let is_of_gephi =
        has("label") && (["r", "g", "b"].map(has) == [true; 3] || ["x", "y", "size"].map(has) == [true; 3]);
    let has_label = overview.keys.iter().any(|key| key.name.eq_ignore_ascii_case("label"));
    let domain = if table.is_of_edges { "edge" } else { "node" };

    let (mut roles, mut positions) = (Vec::new(), HashMap::new());
    for (key, &is_used) in overview.keys.iter().zip(&overview.are_used) {
        let default = if key.domain == domain || key.domain == "all" { key.default.as_ref() } else { None };
        if !is_used && default.is_none() {
            table.attribute_of_key.push(None);
            continue;
        }
        let name = match (key.is_drawing, has_label) {
            (true, true) => "drawn label",
            (true, false) => "label",
            (false, _) => &key.name,
        };
        let at = *positions.entry(name).or_insert(table.attributes.len());
        if at == table.attributes.len() {
            table.attributes.push(Attribute { name: name.into(), holds_numbers: true, default: String::new() });
            // The label in a drawing is a name to display, and no class.
            roles.push(match key.id.as_str() {
                id if is_of_gephi && !table.is_of_edges && GEPHI_LOOKS.contains(&id) => Some(ColumnRole::Ignore),
                id if key.is_drawing || is_of_gephi && id == "label" => Some(ColumnRole::Tensor),
                _ => None,
            });
        }
        table.attributes[at].holds_numbers &= key.holds_numbers;
        if let Some(default) = default {
            table.attributes[at].default = default.clone();
        }
        table.attribute_of_key.push(Some(at));
    }
    roles
}

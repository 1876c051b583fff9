//! What the tables of a schema mean.

use std::path::Path;

use super::names::{is_of_an_id, normalised};
use super::roles::Roles;
use super::survey::{Survey, TablePurpose};
use super::table_schema::{TableEntry, TableSchema, TimeUnit};
use super::{node_table, open};
use crate::error::option_names::{
    ALLOW_MISSING_NODES, DIRECTED, IDS_KEEP, NODE_TYPES, NODES, TIME_FORMAT, TRANSPOSE, UNDIRECTED,
};
use crate::error::{Error, Result, TableKind};
use crate::import::cells::date::DateForm;
use crate::import::cells::reading::ReadAs;
use crate::import::options::{ColumnRole, Format, IdRule, Options, TableOptions};
use crate::import::spec::import_spec::{ImportSpec, Source};
use crate::import::spec::table_spec::{ColumnSpec, EdgeDirection, Reference, TableSpec};
use crate::import::text::fault::shown;
use crate::schema::{EdgeType, NodeType, Schema};

/// The seconds since 1970 from 1973 to 5138. A count of days or years is less, and one of milliseconds more.
const LIKELY_SECONDS: std::ops::Range<f64> = 1e8..1e11;

pub(super) fn refuse_idle_options(options: &Options) -> Result<()> {
    let idle = [
        (!options.node_tables.is_empty(), NODES.to_string()),
        (options.node_types.is_some(), NODE_TYPES.to_string()),
        (options.allow_missing_nodes, ALLOW_MISSING_NODES.to_string()),
        (options.ids == IdRule::Keep, IDS_KEEP.to_string()),
        (options.directed, DIRECTED.to_string()),
        (options.undirected, UNDIRECTED.to_string()),
        (options.edge_options.transpose, TRANSPOSE.to_string()),
        (options.edge_options.columns.len() + options.node_options.columns.len() > 0, "choosing a column".into()),
        (
            options.edge_options.delimiter.is_some() || options.edge_options.header.is_some(),
            "an edge list's form".into(),
        ),
        (options.edge_options.skip_lines > 0, "skipping an edge list's lines".into()),
    ];
    match idle.into_iter().find(|(is_given, _)| *is_given) {
        Some((_, option)) => {
            Err(Error::bad_argument(format!("{option} is not for related tables, whose schema says how to read each")))
        }
        None => Ok(()),
    }
}

/// Such a table has no comments unless the options say so, since a key may well begin with `#`.
pub(super) fn survey(path: &Path, options: &TableOptions, known_names: &[String]) -> Result<Survey> {
    let is_a_name = |known: &&String| known.parse::<isize>().is_err();
    let is_header = |names: &[String]| {
        known_names.iter().filter(is_a_name).any(|known| names.contains(&normalised(known)))
            || names.iter().any(|name| is_of_an_id(name) && !name.contains(|c: char| c.is_ascii_digit()))
    };
    let mut options = options.clone();
    options.comments.get_or_insert_default();
    open::table(path, None, &options, &TablePurpose { is_header: &is_header, kind: TableKind::InSchema })
}

/// The spec of these tables, or of none where a schema is only proposed.
pub(super) fn spec_of(tables: Vec<TableSpec>, references: Vec<Reference>) -> ImportSpec {
    let reason = |Reference { table, parent, relation, .. }: &Reference| {
        let [table, parent] = [table, parent].map(|&at| &tables[at].node_types[0]);
        format!(
            "{table}:{relation}:{parent} has an edge for each reference, and {parent}:rev_{relation}:{table} its reverse"
        )
    };
    ImportSpec {
        format: Format::Tables,
        edge_lists: Vec::new(),
        node_types: tables.iter().map(|table| table.node_types[0].clone()).collect(),
        direction: EdgeDirection::AsListed,
        reasons: references.iter().map(reason).collect(),
        node_tables: tables,
        notes: Vec::new(),
        proposed_schema: None,
        other_files: Vec::new(),
        source: Source::RelatedTables(references),
    }
}

pub(super) fn spec(path: &Path, options: &Options) -> Result<ImportSpec> {
    let (schema, mut notes) = (TableSchema::read(path)?, Vec::new());
    let (mut surveys, mut tables, mut references) = (Vec::new(), Vec::new(), Vec::new());
    for (table, (name, entry)) in schema.tables.iter().enumerate() {
        let own_options = entry.options(&options.node_options);
        let known_names = Vec::from_iter(entry.key.iter().chain(&entry.time).chain(entry.references.keys()).cloned());
        let mut survey = survey(&path.with_file_name("").join(&entry.file), &own_options, &known_names)?;
        let (columns, referring) = columns(&survey, entry, &own_options, options)?;
        for (column, (written, parent)) in referring.into_iter().zip(&entry.references) {
            // The relation has the schema's spelling, which stays the same however a file is saved.
            let title = survey.columns[column].title.as_ref().filter(|_| written.parse::<isize>().is_ok());
            references.push(Reference {
                table,
                column,
                parent: schema.tables.get_index_of(parent).unwrap_or_default(),
                relation: format!("f2p_{}", title.unwrap_or(written)),
                read: ReadAs::TextReference,
                missing: own_options.missing.clone().unwrap_or_default(),
            });
        }
        notes.append(&mut survey.notes);
        tables.push(survey.spec(vec![name.clone()], columns));
        surveys.push(survey);
    }
    for reference in &mut references {
        if tables[reference.parent]
            .columns
            .iter()
            .any(|key| key.role == ColumnRole::Id && key.read == ReadAs::NumericId)
        {
            reference.read = ReadAs::NumericReference;
        }
        let column = &mut tables[reference.table].columns[reference.column];
        if column.role == ColumnRole::Reference {
            column.read = reference.read.clone();
        }
    }
    check_names(&tables, &references).map_err(|error| Error::bad_file(path, error))?;
    let has_dates = tables.iter().flat_map(time_column).any(|(_, time)| time.read != ReadAs::Number);
    for ((table, survey), entry) in tables.iter_mut().zip(&surveys).zip(schema.tables.values()) {
        read_time_in_seconds(table, survey, entry.time_unit, has_dates)?;
    }
    Ok(ImportSpec { notes, ..spec_of(tables, references) })
}

/// What each column means, and the position of each of the entry's references. The key may be one of those.
fn columns(
    survey: &Survey,
    entry: &TableEntry,
    own_options: &TableOptions,
    options: &Options,
) -> Result<(Vec<ColumnSpec>, Vec<usize>)> {
    use ColumnRole::{Feature, Id, Ignore, Label, Reference, Time};
    let mut roles = Roles::new(survey, own_options, &[Id, Label, Time, Feature], "a table")?;
    let mut referring = Vec::new();
    for name in entry.references.keys() {
        let [column] = roles.chosen(name)?[..] else {
            return Err(survey.error(format!("{name:?} stands for several of its columns, and a reference is one")));
        };
        match roles.role(column) {
            None => roles.assign(column, Reference),
            Some(Id) => {}
            Some(role) => {
                let reason = format!("{} cannot have the roles {role} and reference", survey.label(column));
                return Err(survey.error(reason));
            }
        }
        referring.push(column);
    }
    let columns = node_table::columns(roles, &[], options)?;
    if columns.iter().all(|column| column.role == Ignore) {
        return Err(survey.error("none of its columns is read, so its rows cannot be counted"));
    }
    Ok((columns, referring))
}

/// Refuses names that no graph can have, before any table is read.
fn check_names(tables: &[TableSpec], references: &[Reference]) -> Result<()> {
    let name = |table: usize| tables[table].node_types[0].clone();
    let node_types = (0..tables.len()).map(|table| NodeType { name: name(table), count: 0 });
    let edge_types = references.iter().map(|reference| EdgeType {
        source: name(reference.table),
        relation: reference.relation.clone(),
        destination: name(reference.parent),
        count: 0,
    });
    Schema::new(node_types.collect(), edge_types.collect()).map(drop)
}

fn time_column(table: &TableSpec) -> Option<(usize, &ColumnSpec)> {
    table.position(ColumnRole::Time).map(|at| (at, &table.columns[at]))
}

/// The times of all tables are compared with each other, so numbers that seem to count something else are refused.
fn read_time_in_seconds(table: &mut TableSpec, survey: &Survey, unit: Option<TimeUnit>, has_dates: bool) -> Result<()> {
    let Some((at, time)) = time_column(table) else {
        return unit.map_or(Ok(()), |_| Err(survey.error("the schema gives it a time_unit, and no time")));
    };
    let label = survey.label(at);
    let unlikely = survey.numbers(at).map(|time| time.to_f64()).find(|time| {
        time.abs() >= LIKELY_SECONDS.end || has_dates && *time != 0.0 && !LIKELY_SECONDS.contains(&time.abs())
    });
    match (&time.read, unit, unlikely) {
        (ReadAs::Number, Some(TimeUnit::S), _) | (ReadAs::Number, None, None) => Ok(()),
        (ReadAs::Number, Some(unit), _) => {
            table.columns[at].read = ReadAs::Ticks { per_second: unit as i64 };
            Ok(())
        }
        (ReadAs::Number, None, Some(number)) => Err(survey.error(format!(
            "times are in seconds, and {} in its {label} may count something else; give the table a time_unit of s, ms, \
             us or ns, or pass {} if it is a date",
            shown(number.to_string().as_bytes()),
            TIME_FORMAT.of(TableKind::InSchema).to("%Y%m%d")
        ))),
        (ReadAs::Date(form), None, _) if *form != DateForm::TimeOfDay => Ok(()),
        (ReadAs::Date(_), Some(_), _) => Err(survey.error(format!("its {label} has dates, which take no time_unit"))),
        _ => Err(survey.error(format!("its {label} is the time, and has neither dates nor plain numbers"))),
    }
}

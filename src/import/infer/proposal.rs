//! Proposing a schema for a folder of tables, from their names and their values.
//!
//! A key is checked against all the rows of its table, and a reference by the first rows of its own.

use std::path::Path;

use super::kind::Kind;
use super::names::{TIMES, is_among, is_of_an_id, subject, words};
use super::related_tables;
use super::survey::{StatedCells, Survey};
use super::table_schema::tables_in;
use crate::dataset::Name;
use crate::error::{Error, List, Result};
use crate::import::cells::id::{Id, id};
use crate::import::cells::reading::ColumnRequest;
use crate::import::file_report::printable;
use crate::import::files;
use crate::import::imported::id_list::IdList;
use crate::import::imported::keys::{self, KeyIndex};
use crate::import::imported::numbering::NameList;
use crate::import::options::Options;
use crate::import::spec::import_spec::ImportSpec;

/// Words in the name of a date that say when a row came to be, and words that say that it is another date.
const BEGINNINGS: &str =
    "created creation placed ordered order purchased purchase signup joined posted sent time timestamp";
const OTHER_DATES: &str =
    "birth birthday birthdate born dob updated modified last expiry expires due end until deleted";
/// The last words in the names of keys that are not named as IDs.
const KEYS: &str = "key code sku no nr number isbn";
/// The share of a column's values that must be keys of a table: where its name speaks of that table, and where not.
const NAMED_SHARE: f64 = 0.5;
const UNNAMED_SHARE: f64 = 0.95;

struct Table {
    name: String,
    file: String,
    survey: Survey,
    key: Option<Key>,
}

struct Key {
    column: usize,
    keys: NameList,
    index: KeyIndex,
}

pub(super) fn spec(folder: &Path, options: &Options) -> Result<ImportSpec> {
    let mut tables = Vec::<Table>::new();
    for path in tables_in(folder)? {
        let (file, survey) = (files::name(&path), related_tables::survey(&path, &options.node_options, &[])?);
        let stem = files::split_name(&file).0;
        let name = if tables.iter().any(|table| table.name == stem) { &file } else { stem }.replace([':', '/'], "_");
        tables.push(Table { key: find_key(&survey, &name, options)?, name, file, survey });
    }
    let entries = Vec::from_iter((0..tables.len()).map(|at| entry(&tables, at)));
    if !entries.iter().any(|(_, has_references)| *has_references) {
        let names = Vec::from_iter(tables.iter().map(|table| format!("{:?}", table.file)));
        let holds = if names.is_empty() { "no tables".into() } else { format!("only {}", List(&names)) };
        let reason = format!(
            "it holds {holds}, and none seems to refer to another; name the edge lists themselves, or write a schema \
             of the tables"
        );
        return Err(Error::bad_file(folder, reason));
    }
    let place = printable(&folder.join("schema.yaml").display().to_string()).to_string();
    let mut text = format!("# Check this schema, save it as {place}, and import that file.\n");
    text.push_str(
        "# Numbers become features. Give a table `label: COLUMN` if one of them is to be predicted.\ntables:\n",
    );
    text.extend(entries.into_iter().map(|(entry, _)| entry));
    Ok(ImportSpec { proposed_schema: Some(text), ..related_tables::spec_of(Vec::new(), Vec::new()) })
}

/// A table's lines in the schema, and whether it has references.
fn entry(tables: &[Table], at: usize) -> (String, bool) {
    let Table { name, file, survey, key } = &tables[at];
    let column_name = |column: usize| scalar(&survey.selector(column));
    let mut lines = vec![format!("file: {}", scalar(file))];
    lines.extend(key.iter().map(|key| format!("key: {}", column_name(key.column))));
    let (time, other_dates) = find_time(survey);
    lines.extend(time.map(|time| format!("time: {}", column_name(time))));
    if !other_dates.is_empty() {
        let names = Vec::from_iter(other_dates.into_iter().map(column_name)).join(", ");
        lines.push(format!(
            "# It also has dates in {names}. If one is later than the row's time, list it under `ignore`."
        ));
    }
    let mut references = Vec::new();
    for column in (0..survey.columns.len()).filter(|&column| may_hold_ids(survey, column)) {
        match &Vec::from_iter(parents_of(tables, at, column).map(|parent| scalar(&parent.name)))[..] {
            [] => {}
            [parent] => references.push(format!("{}: {parent}", column_name(column))),
            several => lines.push(format!("# {} may refer to {}.", column_name(column), several.join(" or to "))),
        }
    }
    if !references.is_empty() {
        lines.push(format!("references: {{{}}}", references.join(", ")));
    }
    let body = String::from_iter(lines.iter().map(|line| format!("    {line}\n")));
    (format!("  {}:\n{body}", scalar(name)), !references.is_empty())
}

/// A user's text as YAML reads it back, within braces too.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
        && !is_among("null true false", &text.to_lowercase());
    if is_plain { text.into() } else { serde_json::Value::from(text).to_string() }
}

fn may_hold_ids(survey: &Survey, column: usize) -> bool {
    let stated = &survey.columns[column].stated;
    let is_a_list = matches!(stated.cells, Some(StatedCells::Vectors { .. }));
    matches!(survey.columns[column].kind, Kind::Number | Kind::Text)
        && !(is_a_list || stated.is_unnamed_index || stated.unreadable.is_some())
        && survey.count_fractions(column) == 0
}

/// Whether a column's name ends as a table's does, in the singular or the plural: `billed_customer_id` and `customers`.
fn speaks_of(title: &str, table: &str) -> bool {
    let (Some(word), Some(plural)) = (subject(title).pop(), words(table).pop()) else { return false };
    let singulars = [plural.strip_suffix('s'), plural.strip_suffix("es")];
    word == plural
        || singulars.contains(&Some(&word))
        || word.strip_suffix('y').is_some_and(|stem| plural.strip_suffix("ies") == Some(stem))
}

/// The first column that is named as a key, and whose cells all differ.
fn find_key(survey: &Survey, table: &str, options: &Options) -> Result<Option<Key>> {
    let is_named = |column: usize| {
        let title = survey.title(column);
        let is_an_identifier = is_of_an_id(title) || words(title).last().is_some_and(|word| is_among(KEYS, word));
        let is_own = subject(title).is_empty() || speaks_of(title, table);
        let is_first = (0..column).all(|before| survey.columns[before].stated.is_unnamed_index);
        is_an_identifier && (is_own || is_first)
            || is_first && is_own
            || survey.columns[column].stated.index_level.is_some()
    };
    let are_distinct = |column: usize| {
        survey.cells(column).all(|cell| !cell.is_empty()) && survey.distinct(column).len() == survey.rows.len()
    };
    let mut candidates =
        Vec::from_iter((0..survey.columns.len()).filter(|&at| may_hold_ids(survey, at) && is_named(at)));
    candidates.sort_by_key(|&at| !(is_of_an_id(survey.title(at)) && subject(survey.title(at)).is_empty()));
    for column in candidates.into_iter().filter(|&column| are_distinct(column)) {
        let (request, mut keys) =
            (ColumnRequest::one(column, survey.id_read(column, options.ids)), NameList::Numbers(IdList::default()));
        let read = survey
            .file
            .read(&[request], &options.progress, &mut |cells, share| keys::extend(&mut keys, &cells[0], share));
        match read {
            // A cell further down is no ID.
            Err(Error::BadLine { .. } | Error::BadFile { .. }) => continue,
            other => other?,
        }
        if keys::repeats(&keys, keys.order()?.as_ref()).next().is_none() {
            return Ok(Some(Key { column, index: KeyIndex::new(&keys)?, keys }));
        }
    }
    Ok(None)
}

/// The tables that a column may refer to. Where its name speaks of any that fit, only those.
fn parents_of(tables: &[Table], table: usize, column: usize) -> impl Iterator<Item = &Table> {
    let Table { survey, key, .. } = &tables[table];
    let (title, is_own_key) = (survey.title(column), key.as_ref().is_some_and(|key| key.column == column));
    // Small integers are among the keys of any table that counts its rows.
    let needs_no_name = !is_own_key && (!survey.has_numeric_ids(column) || is_of_an_id(title));
    let (mut named, mut unnamed) = (Vec::new(), Vec::new());
    for (at, parent) in tables.iter().enumerate().filter(|&(at, _)| at != table || !is_own_key) {
        let Some(key) = &parent.key else { continue };
        let has_its_keys_name = !subject(title).is_empty() && words(title) == words(parent.survey.title(key.column));
        let is_named = speaks_of(title, &parent.name) && (is_of_an_id(title) || subject(title).len() == 1)
            || has_its_keys_name && !is_own_key && at != table
            || at == table && subject(title).last().is_some_and(|word| is_among("parent manager", word));
        let share = share_of_keys(survey, column, key);
        if is_named && share >= NAMED_SHARE {
            named.push(parent);
        } else if needs_no_name && share >= UNNAMED_SHARE {
            unnamed.push(parent);
        }
    }
    // Of `customers` and `customer_profiles`, which both have the key `customer_id`, the first is meant.
    if named.iter().any(|parent| speaks_of(title, &parent.name)) {
        named.retain(|parent| speaks_of(title, &parent.name));
    }
    if named.is_empty() { unnamed } else { named }.into_iter()
}

fn share_of_keys(survey: &Survey, column: usize, Key { keys, index, .. }: &Key) -> f64 {
    let is_key = |cell: &&[u8]| match id(cell) {
        Id::Int(number) => index.find(keys, Name::Number(number)).is_some(),
        _ => str::from_utf8(cell).is_ok_and(|text| index.find(keys, Name::Text(text)).is_some()),
    };
    survey.values(column).filter(is_key).count() as f64 / survey.values(column).count().max(1) as f64
}

/// The column that says when each row came to be, and the other columns of dates.
fn find_time(survey: &Survey) -> (Option<usize>, Vec<usize>) {
    let is_date = |&at: &usize| survey.columns[at].kind == Kind::Date || TIMES.contains(&survey.name(at));
    let says = |at: usize, list: &str| words(survey.title(at)).iter().any(|word| is_among(list, word));
    let mut dates = Vec::from_iter((0..survey.columns.len()).filter(is_date));
    let may_be_the_time = |&at: &usize| survey.values(at).count() == survey.rows.len() && !says(at, OTHER_DATES);
    let time = dates.iter().copied().filter(may_be_the_time).min_by_key(|&at| !says(at, BEGINNINGS));
    dates.retain(|&at| Some(at) != time);
    (time, dates)
}

//! The YAML file that lists related tables, with their keys, times and references.

use std::io::Read;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

use crate::error::{Context, Error, List, Result};
use crate::import::files;
use crate::import::options::{ColumnRole, DecimalMark, TableOptions};
use crate::import::table::parquet_folder;
use crate::import::text::blocks::decoded;

const LARGEST: u64 = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a schema, which begins with `tables:`")]
pub(super) struct TableSchema {
    pub tables: IndexMap<String, TableEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table, such as {file: orders.csv, key: id}")]
pub(super) struct TableEntry {
    /// It counts from the schema's folder.
    pub file: PathBuf,
    pub key: Option<String>,
    pub time: Option<String>,
    pub time_unit: Option<TimeUnit>,
    /// The table that each of these columns refers to.
    #[serde(default)]
    pub references: IndexMap<String, String>,
    label: Option<String>,
    #[serde(default)]
    features: Vec<String>,
    #[serde(default)]
    classes: Vec<String>,
    #[serde(default)]
    ignore: Vec<String>,
    header: Option<bool>,
    delimiter: Option<char>,
    skip_lines: Option<u64>,
    comments: Option<String>,
    decimal: Option<Mark>,
    time_format: Option<String>,
    missing: Option<Vec<String>>,
}

/// What a time that is written as a number counts.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum TimeUnit {
    S = 1,
    Ms = 1_000,
    Us = 1_000_000,
    Ns = 1_000_000_000,
}

#[derive(Clone, Copy, Deserialize)]
enum Mark {
    #[serde(rename = ".", alias = "point")]
    Point,
    #[serde(rename = ",", alias = "comma")]
    Comma,
}

impl TableEntry {
    /// Its options, over those that were given for all tables. The references are not among its columns.
    pub fn options(&self, of_all: &TableOptions) -> TableOptions {
        let roles = [
            (ColumnRole::Id, self.key.as_slice()),
            (ColumnRole::Time, self.time.as_slice()),
            (ColumnRole::Label, self.label.as_slice()),
            (ColumnRole::Feature, &self.features),
            (ColumnRole::Classes, &self.classes),
            (ColumnRole::Ignore, &self.ignore),
        ];
        let mark = |mark| if let Mark::Point = mark { DecimalMark::Point } else { DecimalMark::Comma };
        let of_all = of_all.clone();
        TableOptions {
            columns: roles.iter().flat_map(|(role, names)| names.iter().map(|name| (*role, name.clone()))).collect(),
            header: self.header.or(of_all.header),
            delimiter: self.delimiter.or(of_all.delimiter),
            skip_lines: self.skip_lines.unwrap_or(of_all.skip_lines),
            comments: self.comments.clone().or(of_all.comments),
            decimal: self.decimal.map(mark).or(of_all.decimal),
            time_format: self.time_format.clone().or(of_all.time_format),
            missing: self.missing.clone().or(of_all.missing),
            ..TableOptions::default()
        }
    }
}

impl TableSchema {
    pub fn read(path: &Path) -> Result<Self> {
        let text = text(path)?;
        let bad = |error| Error::bad_file(path, format!("it is no schema of tables: {error}"));
        // Only this first reading refuses a name that comes twice.
        serde_norway::from_str::<serde_norway::Value>(&text).map_err(bad)?;
        let schema: Self = serde_norway::from_str(&text).map_err(bad)?;
        if schema.tables.is_empty() {
            return Err(Error::bad_file(path, "it lists no tables"));
        }
        for (name, table) in &schema.tables {
            for (column, parent) in &table.references {
                let reason = match schema.tables.get(parent) {
                    Some(TableEntry { key: Some(_), .. }) => continue,
                    Some(_) => "has no key; give it one".into(),
                    None => {
                        let names = Vec::from_iter(schema.tables.keys().map(|name| format!("{name:?}")));
                        format!("is not among the tables {}", List(&names))
                    }
                };
                return Err(Error::bad_file(
                    path,
                    format!("{column:?} of {name:?} refers to {parent:?}, which {reason}"),
                ));
            }
        }
        Ok(schema)
    }
}

fn text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = decoded(files::open(path)?.file).and_then(|file| file.take(LARGEST + 1).read_to_string(&mut text));
    if read.cannot_at("read", path)? as u64 > LARGEST {
        return Err(Error::bad_file(path, "a schema of tables has at most 1 MiB"));
    }
    Ok(text)
}

pub(super) fn has_its_ending(path: &Path) -> bool {
    matches!(files::split_name(&files::name(path)).1.as_str(), "yaml" | "yml")
}

pub(super) fn schemas_in(folder: &Path) -> Vec<PathBuf> {
    let lists_tables = |text: String| text.lines().any(|line| line.starts_with("tables:"));
    let all = files::list(folder).unwrap_or_default().into_iter();
    all.filter(|path| has_its_ending(path) && text(path).is_ok_and(lists_tables)).collect()
}

/// The schema that `source` is, or the one in that folder.
pub(super) fn find(source: &Path) -> Result<Option<PathBuf>> {
    if !source.is_dir() {
        return Ok(Some(source.into()));
    }
    let mut schemas = schemas_in(source);
    if schemas.len() > 1 {
        let names = Vec::from_iter(schemas.iter().map(|path| format!("{:?}", files::name(path))));
        return Err(Error::bad_file(source, format!("it has the schemas {}; name one of those files", List(&names))));
    }
    Ok(schemas.pop())
}

/// The files in a folder that are named as tables, and its folders of Parquet parts.
pub(super) fn tables_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_table = |path: &PathBuf| match path.is_dir() {
        true => parquet_folder::is_table(path),
        false => matches!(files::split_name(&files::name(path)).1.as_str(), "csv" | "tsv" | "parquet" | "pq"),
    };
    Ok(files::list(folder)?.into_iter().filter(is_table).collect())
}

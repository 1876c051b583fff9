//! A spec in plain words, with the options that would change it. A dry run and the report of an import use these.

use std::collections::HashMap;
use std::fmt;

use super::import_spec::ImportSpec;
use super::table_spec::{ColumnSpec, TableSpec};
use crate::error::option_names::{
    CLASSES, DELIMITER, DESTINATION, DIRECTED, FEATURES, HEADER, IDS, IGNORE, LABEL, MISSING, NODE_ID, RELATION,
    SOURCE, TIME, TIME_FORMAT, UNDIRECTED, WEIGHT,
};
use crate::error::{List, OptionName, TableKind};
use crate::import::cells::date::DateForm;
use crate::import::cells::reading::ReadAs;
use crate::import::file_report::{ColumnReport, FileReport, printable};
use crate::import::options::ColumnRole;
use crate::import::table::file::TableFile;
use crate::import::table::text::Shape;

impl ImportSpec {
    /// How each file is read, in words.
    pub fn files(&self) -> Vec<FileReport> {
        let tables = self.edge_lists.iter().chain(&self.node_tables).map(|table| table.report(None, &HashMap::new()));
        tables.chain(self.other_files.iter().cloned()).collect()
    }
}

impl fmt::Display for ImportSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(schema) = &self.proposed_schema {
            return f.write_str(schema);
        }
        self.files().iter().try_for_each(|file| write!(f, "{file}"))?;
        self.reasons.iter().try_for_each(|reason| writeln!(f, "{}", printable(reason)))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "note: {}", printable(note)))
    }
}

impl TableSpec {
    /// The table in words. Once it has been read, `rows` is their number, and `findings` has what some columns held.
    pub(crate) fn report(&self, rows: Option<usize>, findings: &HashMap<usize, Vec<String>>) -> FileReport {
        let positions = Vec::from_iter(0..self.columns.len());
        let are_features = |&a: &usize, &b: &usize| {
            let [a, b] = [a, b].map(|at| &self.columns[at]);
            a.role == ColumnRole::Feature && b.role == ColumnRole::Feature && a.read == b.read
        };
        let run = |run: &[usize]| {
            let column = &self.columns[run[0]];
            let mut phrases = vec![self.taken_for(column)];
            phrases.extend(findings.get(&run[0]).into_iter().flatten().cloned());
            let to_change = listed(&self.options_for(column));
            ColumnReport { column: self.run_label(run), taken_for: phrases.join(", "), to_change }
        };
        let rows = rows.map(|rows| format!("{rows} rows of ")).unwrap_or_default();
        FileReport {
            path: self.path.clone(),
            read_as: format!("{rows}{}", self.form()),
            to_change: if self.delimiter.is_some() {
                listed(&[DELIMITER.of(self.kind), HEADER.of(self.kind)])
            } else {
                String::new()
            },
            columns: positions.chunk_by(are_features).map(run).collect(),
        }
    }

    fn is_edge_list(&self) -> bool {
        self.node_types.len() == 2
    }

    fn form(&self) -> String {
        let table = match &self.file {
            TableFile::Text(table) => table,
            TableFile::GraphMl(_) if self.is_edge_list() => return "edges in GraphML".into(),
            TableFile::GraphMl(_) => return "nodes in GraphML".into(),
            #[cfg(feature = "parquet")]
            TableFile::Parquet(_) => return "Parquet".into(),
        };
        let delimiter = match self.delimiter.as_deref().unwrap_or_default() {
            "," => "commas".into(),
            ";" => "semicolons".into(),
            "\t" => "tabs".into(),
            " " => "spaces".into(),
            other => format!("{other:?}"),
        };
        let decimal = if table.spelling.marks.0[1] == Some(true) { ", decimal commas" } else { "" };
        let header = self.header_line.map_or("no header".into(), |line| format!("a header in line {line}"));
        let shape = match table.shape {
            Shape::Rows => "",
            Shape::Dictionary(_) => ", whose rows end in a dictionary of further columns",
            Shape::EndsInList { .. } => ", whose last name stands for all the cells from there on",
            Shape::Transposed { .. } => ", whose lines are the columns",
        };
        format!("text with {delimiter}{decimal} and {header}{shape}")
    }

    /// Names a run of columns. The last is always named, since a label that was missed is most often there.
    fn run_label(&self, run: &[usize]) -> String {
        const MOST_NAMED: usize = 6;
        let &[first, .., last] = run else { return self.label(run[0]) };
        let titles =
            Vec::from_iter(run.iter().filter_map(|&at| Some(format!("{:?}", self.columns[at].title.as_ref()?))));
        match &titles[..] {
            _ if titles.len() < run.len() => format!("columns {} to {}", first + 1, last + 1),
            [first, .., last] if titles.len() > MOST_NAMED => format!("{} columns from {first} to {last}", run.len()),
            _ => format!("columns {}", List(&titles)),
        }
    }

    fn taken_for(&self, column: &ColumnSpec) -> String {
        let owner = if self.is_edge_list() { "edge" } else { "node" };
        let (tensor, holds) = (column.tensor.as_deref().unwrap_or_default(), holds(&column.read));
        let role = match column.role {
            ColumnRole::Source | ColumnRole::Destination => format!("{}: {holds}", column.role),
            ColumnRole::Id => format!("ID: {holds}"),
            ColumnRole::Reference => format!("reference: {holds}"),
            ColumnRole::Relation => "relation: an edge type for each value".into(),
            ColumnRole::Ignore => "ignored".into(),
            ColumnRole::Label => format!("label, as node tensor {tensor:?}: {holds}"),
            ColumnRole::Feature => format!("features, in node tensor {tensor:?}: {holds}"),
            ColumnRole::Direction => format!("direction, and edge tensor {tensor:?}: {holds}"),
            _ => format!("{owner} tensor {tensor:?}: {holds}"),
        };
        column.reason.map_or(role.clone(), |reason| format!("{role}, since {reason}"))
    }

    /// The options that would change what a column is taken for.
    fn options_for(&self, column: &ColumnSpec) -> Vec<OptionName> {
        let [time, classes, ignore] = [TIME, CLASSES, IGNORE].map(|option| option.of(self.kind));
        let mut options = match column.role {
            ColumnRole::Source => vec![SOURCE],
            ColumnRole::Destination => vec![DESTINATION],
            ColumnRole::Id if self.kind == TableKind::InSchema => Vec::new(),
            ColumnRole::Id => vec![NODE_ID],
            ColumnRole::Relation => vec![RELATION, classes],
            ColumnRole::Direction => vec![DIRECTED, UNDIRECTED],
            ColumnRole::Label => vec![LABEL.of(self.kind)],
            ColumnRole::Ignore | ColumnRole::Reference => return Vec::new(),
            _ if self.is_edge_list() => vec![WEIGHT, time, RELATION, classes, ignore],
            _ => vec![FEATURES.of(self.kind), LABEL.of(self.kind), time, classes, ignore],
        };
        match column.read {
            ReadAs::NumericId | ReadAs::TextId => options.push(IDS),
            ReadAs::Date(_) => options.push(TIME_FORMAT.of(self.kind)),
            ReadAs::Class { .. } => options.push(MISSING.of(self.kind)),
            _ => {}
        }
        options
    }
}

fn listed(options: &[OptionName]) -> String {
    Vec::from_iter(options.iter().map(OptionName::to_string)).join(", ").replace(", the schema's", ",")
}

fn holds(read: &ReadAs) -> String {
    match read {
        ReadAs::Index { .. } => "numbers of rows".into(),
        ReadAs::NumericId | ReadAs::NumericReference => "integers".into(),
        ReadAs::TextId | ReadAs::TextReference | ReadAs::Relation => "text".into(),
        ReadAs::Number => "numbers".into(),
        ReadAs::Amount { unit } if unit == "%" => "percentages, where 100% is 1".into(),
        ReadAs::Amount { unit } if unit.is_empty() => "numbers, negative in brackets".into(),
        ReadAs::Amount { unit } => format!("amounts in {unit}"),
        ReadAs::Mask => "a mask".into(),
        ReadAs::Date(DateForm::Iso) => "dates, as seconds since 1970".into(),
        ReadAs::Date(DateForm::Chosen(form)) => format!("dates of the form {form:?}, as seconds since 1970"),
        ReadAs::Date(DateForm::Usual(form)) => format!("dates of the form {form:?}, as seconds since 1970"),
        ReadAs::Date(DateForm::TimeOfDay) => "times of day, as seconds since midnight".into(),
        ReadAs::Date(DateForm::Spreadsheet(_)) => "a spreadsheet's days, as seconds since 1970".into(),
        ReadAs::Ticks { per_second } => format!("times in 1/{per_second} of a second, as seconds"),
        ReadAs::Vector { width } => format!("{width} numbers in each cell"),
        ReadAs::Class { .. } => "names of classes".into(),
    }
}

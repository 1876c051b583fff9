//! From users' files to a dataset.

use std::path::PathBuf;

use hivemem::binding::invalid;
use hivemem::{ColumnRole, DecimalMark, FileReport, Format, IdRule, Import, TableOptions};
use pyo3::prelude::*;

use crate::call::interruptible;
use crate::convert::{self, EdgeType, Key, Options, choose, inward, outward};
use crate::error::{Error, Result};

const FORMATS: [(&str, Format); 13] = [
    ("text", Format::Text),
    ("parquet", Format::Parquet),
    ("mtx", Format::MatrixMarket),
    ("metis", Format::Metis),
    ("arrays", Format::Arrays),
    ("ogb", Format::Ogb),
    ("graphbolt", Format::GraphBolt),
    ("graphml", Format::GraphMl),
    ("tu", Format::Tu),
    ("gnn-benchmark", Format::GnnBenchmark),
    ("heterophilous", Format::Heterophilous),
    ("dgl", Format::Dgl),
    ("tables", Format::Tables),
];
const ID_RULES: [(&str, IdRule); 4] =
    [("auto", IdRule::Auto), ("keep", IdRule::Keep), ("renumber", IdRule::Renumber), ("text", IdRule::Text)];
const MARKS: [(&str, DecimalMark); 2] = [(".", DecimalMark::Point), (",", DecimalMark::Comma)];
const ROLES: [(&str, ColumnRole); 10] = [
    ("source", ColumnRole::Source),
    ("destination", ColumnRole::Destination),
    ("relation", ColumnRole::Relation),
    ("weight", ColumnRole::Weight),
    ("time", ColumnRole::Time),
    ("id", ColumnRole::Id),
    ("label", ColumnRole::Label),
    ("features", ColumnRole::Feature),
    ("classes", ColumnRole::Classes),
    ("ignore", ColumnRole::Ignore),
];

type Counts<T> = Vec<(T, usize)>;
type File = (PathBuf, String, Vec<(String, String)>);
type Report = (Counts<String>, Counts<EdgeType>, Vec<Key>, [usize; 4], Vec<File>, Vec<String>, String);

fn table(options: Options) -> Result<TableOptions> {
    let mut table = TableOptions::new()
        .header(options.get::<Option<bool>>("header")?)
        .delimiter(options.get::<Option<char>>("delimiter")?)
        .skip_lines(options.get("skip_lines")?)
        .transpose(options.flag("transpose")?)
        .no_ids(options.flag("no_ids")?)
        .comments(options.get::<Option<String>>("comments")?.as_deref())
        .decimal(options.optional_choice("decimal", &MARKS)?)
        .time_format(options.get::<Option<String>>("time_format")?.as_deref());
    if let Some(words) = options.get::<Option<Vec<String>>>("missing")? {
        table = table.missing(words);
    }
    for (role, column) in options.get::<Vec<(String, String)>>("columns")? {
        table = table.column(choose("a column's role", &role, &ROLES)?, column);
    }
    Ok(table)
}

fn import(options: &Options) -> Result<Import> {
    let mut sources = options.get::<Vec<PathBuf>>("sources")?.into_iter();
    let first = sources.next().ok_or_else(|| invalid("an import needs at least one source"))?;
    let mut import = sources.fold(Import::new(first), Import::source);
    for (node_type, table) in options.get::<Vec<(Option<String>, PathBuf)>>("nodes")? {
        import = import.nodes(node_type.as_deref(), table);
    }
    for (tensor, dtype) in options.get::<Vec<(Key, String)>>("dtypes")? {
        import = import.dtype(inward(tensor), convert::dtype(&dtype)?);
    }
    if let Some([source, destination]) = options.get::<Option<[String; 2]>>("node_types")? {
        import = import.node_types(&source, &destination);
    }
    if let Some(folder) = options.get::<Option<PathBuf>>("ids_from")? {
        import = import.ids_from(folder);
    }
    Ok(import
        .format(options.optional_choice("format", &FORMATS)?)
        .edge_options(table(options.get("edge_options")?)?)
        .node_options(table(options.get("node_options")?)?)
        .allow_missing_nodes(options.flag("allow_missing_nodes")?)
        .ids(options.choice("ids", &ID_RULES)?)
        .undirected(options.flag("undirected")?)
        .directed(options.flag("directed")?)
        .drop_loops(options.flag("drop_loops")?)
        .drop_duplicates(options.flag("drop_duplicates")?)
        .drop_dangling(options.flag("drop_dangling")?)
        .force(options.flag("force")?))
}

fn file(file: &FileReport) -> File {
    let columns = file.columns.iter().map(|column| (column.column.clone(), column.taken_for.clone()));
    (file.path.clone(), file.read_as.clone(), columns.collect())
}

#[pyfunction]
pub fn import_dataset(py: Python, options: Options, out: PathBuf) -> Result<Report> {
    let import = import(&options)?;
    let report = interruptible(py, move |progress| {
        import.progress(progress).run(out).map_err(|error| match &error {
            hivemem::Error::AlreadyExists { cure: Some(_), .. } => Error::from(error).of_a_place(),
            _ => error.into(),
        })
    })?;
    Ok((
        convert::node_types(&report.schema),
        convert::edge_types(&report.schema),
        report.tensors.iter().map(|tensor| outward(&tensor.key)).collect(),
        [report.added_edges, report.dropped_loops, report.dropped_duplicates, report.dropped_dangling],
        report.files.iter().map(file).collect(),
        report.notes,
        report.spec.to_json().to_string(),
    ))
}

/// The spec as JSON.
#[pyfunction]
pub fn import_spec(py: Python, options: Options) -> Result<String> {
    let import = import(&options)?;
    interruptible(py, move |progress| Ok(import.progress(progress).spec()?.to_json().to_string()))
}

//! `hivemem import`

use std::path::{Path, PathBuf};

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use hivemem::binding::import_json;
use hivemem::binding::printable;
use hivemem::{ColumnRole, DType, DecimalMark, Error, Format, IdRule, Import, ImportReport, Key, Result, TableOptions};

use crate::bars;
use crate::output::{Output, table, tensor_table};

const FORMATS: [(&str, Format); 15] = [
    ("text", Format::Text),
    ("csv", Format::Text),
    ("tsv", Format::Text),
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
const MARKS: [(&str, DecimalMark); 2] = [("point", DecimalMark::Point), ("comma", DecimalMark::Comma)];

#[derive(clap::Args)]
#[command(after_help = "A COLUMN is a name in the header, or a position from 1, or from -1 for the last. \
                  2-40 is a range of positions.")]
pub struct Args {
    /// Edge lists (CSV, TSV, text, Parquet), a YAML schema of related tables or their folder, a GraphML, Matrix Market
    /// or METIS file, files of arrays (.npy, .npz, safetensors), or a folder of arrays, of OGB, TU, GraphBolt or DGL
    #[arg(required = true)]
    source: Vec<PathBuf>,

    /// The folder to write the dataset to
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    out: Option<PathBuf>,

    /// Say what the files would be read as, and which flags would change that, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Replace a dataset that is already in DIR
    #[arg(long)]
    force: bool,

    /// The format, where content and ending do not tell it
    #[arg(long, value_parser = one_of(FORMATS))]
    format: Option<Format>,

    /// Add the reverse of each edge that has none at its time, numbered after the source's own and with their
    /// attributes
    #[arg(long)]
    undirected: bool,

    /// Keep the edges as they are listed, though the files say that they go both ways
    #[arg(long)]
    directed: bool,

    /// Leave out the edges from a node to itself
    #[arg(long)]
    drop_loops: bool,

    /// Leave out the edges that have the type and the ends of an earlier one
    #[arg(long)]
    drop_duplicates: bool,

    /// Leave out the references of related tables that lead to no row
    #[arg(long)]
    drop_dangling: bool,

    /// Store a tensor in another dtype, as in x=f16 or paper/x=bf16
    #[arg(long, value_name = "TENSOR=DTYPE", value_parser = dtype, value_delimiter = ',')]
    dtype: Vec<(String, DType)>,

    /// Keep integer IDs as node numbers, renumber them, or take all IDs as text; auto keeps nearly dense ones
    #[arg(long, value_name = "RULE", default_value = "auto", value_parser = one_of(ID_RULES))]
    #[arg(help_heading = "Node IDs")]
    ids: IdRule,

    /// Keep the numbering of an earlier import, and append new nodes
    #[arg(long, value_name = "DATASET", help_heading = "Node IDs")]
    ids_from: Option<PathBuf>,

    /// The node types of an edge's two ends, each with IDs of its own, as in user,item, or one type for both
    #[arg(long, value_name = "SRC[,DST]", value_parser = two_names, help_heading = "Node IDs")]
    node_types: Option<(String, String)>,

    #[command(flatten, next_help_heading = "Edge lists")]
    edges: EdgeArgs,

    #[command(flatten, next_help_heading = "Node tables")]
    nodes: NodeArgs,

    /// The decimal mark, where a number such as 1,234 has two readings
    #[arg(long, value_name = "MARK", value_parser = one_of(MARKS), help_heading = "All tables")]
    decimal: Option<DecimalMark>,

    /// The form of the dates, where they have several readings, as in '%d/%m/%Y %H:%M', spreadsheet or number
    #[arg(long, value_name = "FORMAT", help_heading = "All tables")]
    time_format: Option<String>,

    /// Words that stand for a missing value; among classes they replace the usual ones, and '' leaves none
    #[arg(
        long,
        value_name = "WORD,...",
        value_delimiter = ',',
        allow_hyphen_values = true,
        help_heading = "All tables"
    )]
    missing: Option<Vec<String>>,

    /// The characters that begin a comment line, or '' for none [default: #%]
    #[arg(long, value_name = "CHARS", help_heading = "All tables")]
    comments: Option<String>,
}

#[derive(clap::Args)]
#[command(about = None, allow_negative_numbers = true)]
struct EdgeArgs {
    /// The node that an edge leaves
    #[arg(long, value_name = "COLUMN")]
    src: Option<String>,
    /// The node that an edge enters
    #[arg(long, value_name = "COLUMN")]
    dst: Option<String>,
    /// The column whose values are edge types
    #[arg(long, value_name = "COLUMN")]
    relation: Option<String>,
    /// The column that becomes edge tensor "weight"
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// The column of numbers or dates that becomes edge tensor "time"
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Columns that hold names of classes, whatever they look like
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    classes: Vec<String>,
    /// Columns not to read
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Whether the table has a header
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
    /// The character between cells, or "tab" or "space"
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<char>,
    /// How many lines at the top are no part of the table
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip_lines: u64,
    /// Read each line as a column, as in an edge index that was saved as two long rows
    #[arg(long)]
    transpose: bool,
}

#[derive(clap::Args)]
struct NodeArgs {
    /// A table with an ID, features and a label in each row; one for each node type
    #[arg(long, value_name = "[TYPE=]FILE")]
    nodes: Vec<PathBuf>,
    /// The column of IDs
    #[arg(long, value_name = "COLUMN")]
    node_id: Option<String>,
    /// The table has no column of IDs, and its rows are the nodes 0, 1, 2 and so on
    #[arg(long)]
    no_node_ids: bool,
    /// The columns that become node tensor "x"; any other then gets a tensor of its own
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    features: Vec<String>,
    /// The column of text or numbers that becomes node tensor "y"
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// The column of numbers or dates that becomes node tensor "time"
    #[arg(long, value_name = "COLUMN")]
    node_time: Option<String>,
    /// Columns that hold names of classes, and so are no features
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    node_classes: Vec<String>,
    /// Columns not to read
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    node_ignore: Vec<String>,
    /// Whether the table has a header
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    node_header: Option<bool>,
    /// The character between cells, or "tab" or "space"
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    node_delimiter: Option<char>,
    /// How many lines at the top are no part of the table
    #[arg(long, value_name = "N", default_value_t = 0)]
    node_skip_lines: u64,
    /// Give zeros and the label -1 to the nodes in edges that have no row
    #[arg(long)]
    allow_missing_nodes: bool,
}

fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    choices: [(&'static str, T); N],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.map(|(name, _)| name)).try_map(move |name| {
        choices.iter().find(|(known, _)| *known == name).map(|&(_, value)| value).ok_or("no such value")
    })
}

/// A tensor as flags name it: `x`, or `paper/x`.
pub fn key(text: &str) -> Key {
    text.rsplit_once('/').map_or(text.into(), Key::from)
}

pub fn dtype(text: &str) -> Result<(String, DType)> {
    let (tensor, dtype) =
        text.rsplit_once('=').ok_or_else(|| Error::invalid("it names a tensor and a dtype, as in x=f16"))?;
    Ok((tensor.into(), dtype.parse()?))
}

fn two_names(text: &str) -> Result<(String, String), &'static str> {
    let (source, destination) = text.split_once(',').unwrap_or((text, text));
    if source.is_empty() || destination.is_empty() {
        return Err("it is one name or two, as in user,item");
    }
    Ok((source.into(), destination.into()))
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "space" => Ok(' '),
        _ => text.parse().map_err(|_| "it is one character, or \"tab\" or \"space\""),
    }
}

impl Args {
    fn table(&self, columns: &[(ColumnRole, &[String])]) -> TableOptions {
        let mut options = TableOptions::new()
            .decimal(self.decimal)
            .time_format(self.time_format.as_deref())
            .comments(self.comments.as_deref());
        if let Some(words) = &self.missing {
            options = options.missing(words);
        }
        for &(role, names) in columns {
            for name in names {
                options = options.column(role, name);
            }
        }
        options
    }

    fn import(&self) -> Import {
        let (edges, nodes) = (&self.edges, &self.nodes);
        let edge_options = self.table(&[
            (ColumnRole::Source, edges.src.as_slice()),
            (ColumnRole::Destination, edges.dst.as_slice()),
            (ColumnRole::Relation, edges.relation.as_slice()),
            (ColumnRole::Weight, edges.weight.as_slice()),
            (ColumnRole::Time, edges.time.as_slice()),
            (ColumnRole::Classes, &edges.classes),
            (ColumnRole::Ignore, &edges.ignore),
        ]);
        let node_options = self.table(&[
            (ColumnRole::Id, nodes.node_id.as_slice()),
            (ColumnRole::Feature, &nodes.features),
            (ColumnRole::Label, nodes.label.as_slice()),
            (ColumnRole::Time, nodes.node_time.as_slice()),
            (ColumnRole::Classes, &nodes.node_classes),
            (ColumnRole::Ignore, &nodes.node_ignore),
        ]);
        let mut import = self.source[1..].iter().fold(Import::new(&self.source[0]), Import::source);
        for (tensor, dtype) in &self.dtype {
            import = import.dtype(key(tensor), *dtype);
        }
        if let Some(folder) = &self.ids_from {
            import = import.ids_from(folder);
        }
        if let Some((source, destination)) = &self.node_types {
            import = import.node_types(source, destination);
        }
        for path in &nodes.nodes {
            import = match path.to_str().and_then(|text| text.split_once('=')) {
                Some((node_type, file)) if !path.exists() => import.nodes(node_type, file),
                _ => import.nodes(None, path),
            };
        }
        import
            .edge_options(
                edge_options
                    .header(edges.header)
                    .delimiter(edges.delimiter)
                    .skip_lines(edges.skip_lines)
                    .transpose(edges.transpose),
            )
            .node_options(
                node_options
                    .header(nodes.node_header)
                    .delimiter(nodes.node_delimiter)
                    .skip_lines(nodes.node_skip_lines)
                    .no_ids(nodes.no_node_ids),
            )
            .allow_missing_nodes(nodes.allow_missing_nodes)
            .format(self.format)
            .ids(self.ids)
            .undirected(self.undirected)
            .directed(self.directed)
            .drop_loops(self.drop_loops)
            .drop_duplicates(self.drop_duplicates)
            .drop_dangling(self.drop_dangling)
            .force(self.force)
    }
}

pub fn run(args: &Args) -> Result<Output> {
    match &args.out {
        Some(out) if !args.dry_run => Ok(output(&args.import().progress(bars::steps()).run(out)?, out)),
        _ => {
            let spec = args.import().spec()?;
            Ok(Output { text: vec![spec.to_string()], json: spec.to_json() })
        }
    }
}

fn output(report: &ImportReport, out: &Path) -> Output {
    let (node_types, edge_types) = (report.schema.node_types(), report.schema.edge_types());
    let (nodes, edges): (usize, usize) =
        (node_types.iter().map(|t| t.count).sum(), edge_types.iter().map(|t| t.count).sum());
    let changes = [
        (report.added_edges, "reverses added"),
        (report.dropped_loops, "loops dropped"),
        (report.dropped_duplicates, "duplicates dropped"),
        (report.dropped_dangling, "references to no row dropped"),
    ];
    let changes: String =
        changes.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).collect();
    let mut types = Vec::new();
    if !report.schema.is_homogeneous() {
        types.extend(node_types.iter().map(|t| [t.name.clone(), t.count.to_string()]));
        types.extend(edge_types.iter().map(|t| [t.name(), t.count.to_string()]));
    }
    Output {
        text: vec![
            report.files.iter().map(|file| format!("read {file}")).collect(),
            report.spec.reasons.iter().map(|reason| format!("{}\n", printable(reason))).collect(),
            format!("wrote {nodes} nodes and {edges} edges to {}{changes}\n", out.display()),
            table(["type", "count"], types),
            tensor_table(&report.tensors),
            report.notes.iter().map(|note| format!("note: {}\n", printable(note))).collect(),
        ],
        json: import_json(report),
    }
}

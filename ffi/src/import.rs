//! From users' files to a dataset.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use hivemem::binding::{self, invalid};
use hivemem::{ColumnRole, DecimalMark, Format, IdRule, Import, Result, TableOptions};

use crate::arguments::{Builder, Output, given, null};
use crate::array::hivemem_array;
use crate::loader_options::hivemem_conversion;
use crate::status::{guard, hivemem_status};

/// The format of an import's sources.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_format {
    /// It is told by their content or their endings.
    HIVEMEM_FORMAT_AUTO = 0,
    HIVEMEM_FORMAT_TEXT = 1,
    HIVEMEM_FORMAT_PARQUET = 2,
    HIVEMEM_FORMAT_MTX = 3,
    HIVEMEM_FORMAT_METIS = 4,
    HIVEMEM_FORMAT_ARRAYS = 5,
    HIVEMEM_FORMAT_OGB = 6,
    HIVEMEM_FORMAT_GRAPHBOLT = 7,
    HIVEMEM_FORMAT_GRAPHML = 8,
    HIVEMEM_FORMAT_TU = 9,
    HIVEMEM_FORMAT_GNN_BENCHMARK = 10,
    HIVEMEM_FORMAT_HETEROPHILOUS = 11,
    /// A folder that DGL's partition_graph wrote.
    HIVEMEM_FORMAT_DGL = 12,
    /// A YAML schema of related tables, or their folder.
    HIVEMEM_FORMAT_TABLES = 13,
}

choices!(hivemem_format => Option<Format> {
    HIVEMEM_FORMAT_AUTO => None, HIVEMEM_FORMAT_TEXT => Some(Format::Text),
    HIVEMEM_FORMAT_PARQUET => Some(Format::Parquet), HIVEMEM_FORMAT_MTX => Some(Format::MatrixMarket),
    HIVEMEM_FORMAT_METIS => Some(Format::Metis), HIVEMEM_FORMAT_ARRAYS => Some(Format::Arrays),
    HIVEMEM_FORMAT_OGB => Some(Format::Ogb), HIVEMEM_FORMAT_GRAPHBOLT => Some(Format::GraphBolt),
    HIVEMEM_FORMAT_GRAPHML => Some(Format::GraphMl), HIVEMEM_FORMAT_TU => Some(Format::Tu),
    HIVEMEM_FORMAT_GNN_BENCHMARK => Some(Format::GnnBenchmark),
    HIVEMEM_FORMAT_HETEROPHILOUS => Some(Format::Heterophilous),
    HIVEMEM_FORMAT_DGL => Some(Format::Dgl), HIVEMEM_FORMAT_TABLES => Some(Format::Tables),
});

/// How the IDs in tables become the numbers of nodes.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_id_rule {
    /// Keeps integers if at least 90% of those up to the greatest are in use, and renumbers otherwise.
    HIVEMEM_IDS_AUTO = 0,
    HIVEMEM_IDS_KEEP = 1,
    HIVEMEM_IDS_RENUMBER = 2,
    /// Renumbers, and takes every ID as text.
    HIVEMEM_IDS_TEXT = 3,
}

choices!(hivemem_id_rule => IdRule {
    HIVEMEM_IDS_AUTO => IdRule::Auto, HIVEMEM_IDS_KEEP => IdRule::Keep,
    HIVEMEM_IDS_RENUMBER => IdRule::Renumber, HIVEMEM_IDS_TEXT => IdRule::Text,
});

/// Whether a table has a row of column names.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_header {
    HIVEMEM_HEADER_AUTO = 0,
    HIVEMEM_HEADER_YES = 1,
    HIVEMEM_HEADER_NO = 2,
}

choices!(hivemem_header => Option<bool> {
    HIVEMEM_HEADER_AUTO => None, HIVEMEM_HEADER_YES => Some(true), HIVEMEM_HEADER_NO => Some(false),
});

/// How to read edge lists or node tables. Whatever is not set is told from the file. A column is given by its name in
/// any case, or by its position, where "1" is the first and "-1" the last. "2-40" is a range.
#[repr(C)]
pub struct hivemem_table_options {
    size: usize,
    /// The columns of an edge list.
    source: *const c_char,
    destination: *const c_char,
    relation: *const c_char,
    weight: *const c_char,
    /// A column of either kind of table.
    time: *const c_char,
    /// The columns of a node table.
    id: *const c_char,
    label: *const c_char,
    /// The columns of a node table that become "x". Any other then gets a tensor of its own.
    features: *const *const c_char,
    feature_count: usize,
    /// Columns whose cells are names of classes, though they look like numbers or dates.
    classes: *const *const c_char,
    class_count: usize,
    /// Columns that are not read.
    ignore: *const *const c_char,
    ignore_count: usize,
    /// Words that stand for a missing value. Among classes they replace the usual ones, such as N/A and NULL.
    missing: *const *const c_char,
    missing_count: usize,
    /// The one character between cells. " " stands for any run of spaces and tabs.
    delimiter: *const c_char,
    /// The characters that begin a comment line, in place of "#%".
    comments: *const c_char,
    /// The decimal mark, which is "." or ",".
    decimal: *const c_char,
    /// The form of the dates, as for strptime, or "spreadsheet" or "number".
    time_format: *const c_char,
    /// How many lines at the top are no part of the table.
    skip_lines: u64,
    header: MaybeUninit<hivemem_header>,
    /// Each line of an edge list is a column, as when an edge index is saved as two long rows.
    transpose: bool,
    /// A node table has no column of IDs, so its rows are the nodes 0, 1, 2 and so on.
    no_ids: bool,
}

/// A table of IDs, features and labels.
#[repr(C)]
pub struct hivemem_node_table {
    /// It may be NULL where the edges have only one.
    node_type: *const c_char,
    path: *const c_char,
}

/// The options of an import, which docs/importing.md explains.
#[repr(C)]
pub struct hivemem_import_options {
    size: usize,
    nodes: *const hivemem_node_table,
    node_table_count: usize,
    edge_options: *const hivemem_table_options,
    node_options: *const hivemem_table_options,
    /// The node types of an edge list's two ends. Set both or neither.
    source_type: *const c_char,
    destination_type: *const c_char,
    /// An earlier dataset, whose nodes and classes keep their numbers.
    ids_from: *const c_char,
    /// Tensors to store as another dtype. Floats are rounded, and any other loss is an error.
    dtypes: *const hivemem_conversion,
    dtype_count: usize,
    format: MaybeUninit<hivemem_format>,
    ids: MaybeUninit<hivemem_id_rule>,
    /// A node that has no row in its table gets zeros for features and the label -1.
    allow_missing_nodes: bool,
    /// Adds the reverse of each edge that has none.
    undirected: bool,
    /// Keeps the edges as they are listed, though the files say that they go both ways.
    directed: bool,
    drop_loops: bool,
    drop_duplicates: bool,
    /// Leaves out the references of related tables that lead to no row.
    drop_dangling: bool,
    /// Replaces a dataset that is already in the folder.
    force: bool,
    /// Writes nothing. The report then says what the files are taken to mean.
    dry_run: bool,
}

unsafe fn table(options: *const hivemem_table_options) -> Result<TableOptions> {
    let (options, mut table) = (options!(options)?, TableOptions::new());
    let single = [
        (ColumnRole::Source, optional_text!(options.source)?),
        (ColumnRole::Destination, optional_text!(options.destination)?),
        (ColumnRole::Relation, optional_text!(options.relation)?),
        (ColumnRole::Weight, optional_text!(options.weight)?),
        (ColumnRole::Time, optional_text!(options.time)?),
        (ColumnRole::Id, optional_text!(options.id)?),
        (ColumnRole::Label, optional_text!(options.label)?),
    ];
    for (role, column) in single {
        table = table.with(column, |table, column| table.column(role, column));
    }
    let several = [
        (ColumnRole::Feature, texts!(options.features, options.feature_count)?),
        (ColumnRole::Classes, texts!(options.classes, options.class_count)?),
        (ColumnRole::Ignore, texts!(options.ignore, options.ignore_count)?),
    ];
    for (role, columns) in several {
        table = columns.into_iter().fold(table, |table, column| table.column(role, column));
    }
    Ok(table
        .with(given(texts!(options.missing, options.missing_count)?), TableOptions::missing)
        .delimiter(optional_text!(options.delimiter)?.map(delimiter).transpose()?)
        .comments(optional_text!(options.comments)?)
        .decimal(optional_text!(options.decimal)?.map(decimal_mark).transpose()?)
        .time_format(optional_text!(options.time_format)?)
        .skip_lines(options.skip_lines)
        .header(hivemem_header::read(options.header)?)
        .transpose(options.transpose)
        .no_ids(options.no_ids))
}

fn delimiter(text: &str) -> Result<char> {
    text.parse().map_err(|_| invalid(format!("a delimiter is one character, unlike {text:?}")))
}

fn decimal_mark(text: &str) -> Result<DecimalMark> {
    match text {
        "." => Ok(DecimalMark::Point),
        "," => Ok(DecimalMark::Comma),
        _ => Err(invalid(format!("the decimal mark is \".\" or \",\", and not {text:?}"))),
    }
}

unsafe fn configured(mut import: Import, options: &hivemem_import_options) -> Result<Import> {
    if !options.nodes.is_null() && options.node_table_count == 0 {
        return Err(invalid("`nodes` is set, and `node_table_count` is 0"));
    }
    for table in list!(options.nodes, options.node_table_count)? {
        import = import.nodes(optional_text!(table.node_type)?, path!(table.path)?);
    }
    for conversion in list!(options.dtypes, options.dtype_count)? {
        // SAFETY: the key is the caller's.
        let (key, dtype) = unsafe { conversion.read() }?;
        import = import.dtype(key, dtype);
    }
    if !(options.source_type.is_null() && options.destination_type.is_null()) {
        import = import.node_types(text!(options.source_type)?, text!(options.destination_type)?);
    }
    if !options.ids_from.is_null() {
        import = import.ids_from(path!(options.ids_from)?);
    }
    // SAFETY: the options are the caller's.
    let (edge_options, node_options) = unsafe { (table(options.edge_options)?, table(options.node_options)?) };
    Ok(import
        .edge_options(edge_options)
        .node_options(node_options)
        .format(hivemem_format::read(options.format)?)
        .ids(hivemem_id_rule::read(options.ids)?)
        .allow_missing_nodes(options.allow_missing_nodes)
        .undirected(options.undirected)
        .directed(options.directed)
        .drop_loops(options.drop_loops)
        .drop_dangling(options.drop_dangling)
        .drop_duplicates(options.drop_duplicates)
        .force(options.force))
}

/// Writes a dataset to `folder`, from edge lists, matrices or arrays, as `hivemem import` does. If that fails, the
/// folder is as it was. `report` gets, as HIVEMEM_U8, the JSON that the command prints, whose "notes" say what should
/// be checked. `options` and `report` may be NULL.
///
/// Ownership: the caller frees `*report`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_import(
    files: *const *const c_char,
    file_count: usize,
    folder: *const c_char,
    options: *const hivemem_import_options,
    report: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| {
        let (folder, options) = (path!(folder)?, options!(options)?);
        let (&first, others) = list!(files, file_count)?.split_first().ok_or_else(|| null("files"))?;
        let import = others.iter().try_fold(Import::new(path!(first)?), |import, &file| {
            Ok::<_, hivemem::Error>(import.source(path!(file)?))
        })?;
        // SAFETY: the options are the caller's.
        let import = unsafe { configured(import, &options) }?;
        let json = if options.dry_run { import.spec()?.to_json() } else { binding::import_json(&import.run(folder)?) };
        report.map_or(Ok(()), |report| report.set(hivemem_array::new(json.to_string().into_bytes())))
    })
}

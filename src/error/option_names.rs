//! The table of the options and calls that messages name, with their spellings in the command, Python, Rust and C.
//!
//! `{}` stands for a value. No message writes a flag out, so an option that a new message needs gets a row here.
//! `python/tests/importing/test_option_names.py` looks up each row in each language.

use super::advice::{OptionName, Spellings, TableKind};

// The options of an import.
pub const NODES: OptionName = import("--nodes {}", "nodes={}", "nodes(None, {})", "nodes = {{NULL, {}}}");
pub const NODES_OF_TYPE: OptionName = import("--nodes {}={}", "nodes={{}: {}}", "nodes({}, {})", "nodes = {{{}, {}}}");
pub const NODE_TYPES: OptionName = import(
    "--node-types {},{}",
    "node_types=({}, {})",
    "node_types({}, {})",
    "source_type = {}, destination_type = {}",
);
pub const ONE_NODE_TYPE: OptionName = import(
    "--node-types node",
    r#"node_types="node""#,
    r#"node_types("node", "node")"#,
    r#"source_type = "node", destination_type = "node""#,
);
pub const ALLOW_MISSING_NODES: OptionName = import(
    "--allow-missing-nodes",
    "allow_missing_nodes=True",
    "allow_missing_nodes(true)",
    "allow_missing_nodes = true",
);
pub const DROP_DANGLING: OptionName =
    import("--drop-dangling", "drop_dangling=True", "drop_dangling(true)", "drop_dangling = true");
pub const IDS: OptionName = import("--ids {}", "ids={}", "ids({})", "ids = {}");
pub const IDS_KEEP: OptionName = import("--ids keep", r#"ids="keep""#, "ids(IdRule::Keep)", "ids = HIVEMEM_IDS_KEEP");
pub const IDS_RENUMBER: OptionName =
    import("--ids renumber", r#"ids="renumber""#, "ids(IdRule::Renumber)", "ids = HIVEMEM_IDS_RENUMBER");
pub const IDS_TEXT: OptionName = import("--ids text", r#"ids="text""#, "ids(IdRule::Text)", "ids = HIVEMEM_IDS_TEXT");
pub const IDS_FROM: OptionName = import("--ids-from {}", "ids_from={}", "ids_from({})", "ids_from = {}");
pub const DTYPE: OptionName =
    import("--dtype {}={}", "dtypes={{}: {}}", "dtype({}, {})", "dtypes = {{{NULL, {}}, {}}}");
pub const DTYPE_F32: OptionName = import(
    "--dtype {}=f32",
    r#"dtypes={{}: "float32"}"#,
    "dtype({}, DType::F32)",
    "dtypes = {{{NULL, {}}, HIVEMEM_F32}}",
);
pub const DTYPE_I64: OptionName = import(
    "--dtype {}=i64",
    r#"dtypes={{}: "int64"}"#,
    "dtype({}, DType::I64)",
    "dtypes = {{{NULL, {}}, HIVEMEM_I64}}",
);
pub const FORMAT: OptionName = import("--format {}", "format={}", "format({})", "format = {}");
pub const FORMAT_METIS: OptionName =
    import("--format metis", r#"format="metis""#, "format(Format::Metis)", "format = HIVEMEM_FORMAT_METIS");
pub const FORMAT_TU: OptionName =
    import("--format tu", r#"format="tu""#, "format(Format::Tu)", "format = HIVEMEM_FORMAT_TU");
pub const DIRECTED: OptionName = import("--directed", "directed=True", "directed(true)", "directed = true");
pub const UNDIRECTED: OptionName = import("--undirected", "undirected=True", "undirected(true)", "undirected = true");
/// An export has it too.
pub const FORCE: OptionName = import("--force", "force=True", "force(true)", "force = true");

// Those of its edge lists.
pub const SOURCE: OptionName = edge_list("--src {}", "source={}", "column(ColumnRole::Source, {})", "source = {}");
pub const DESTINATION: OptionName =
    edge_list("--dst {}", "destination={}", "column(ColumnRole::Destination, {})", "destination = {}");
pub const RELATION: OptionName =
    edge_list("--relation {}", "relation={}", "column(ColumnRole::Relation, {})", "relation = {}");
pub const WEIGHT: OptionName = edge_list("--weight {}", "weight={}", "column(ColumnRole::Weight, {})", "weight = {}");
pub const TRANSPOSE: OptionName = edge_list("--transpose", "transpose=True", "transpose(true)", "transpose = true");

// Those of its node tables.
pub const NODE_ID: OptionName = node_table("--node-id {}", "id={}", "column(ColumnRole::Id, {})", "id = {}");
pub const NO_NODE_IDS: OptionName = node_table("--no-node-ids", "no_ids=True", "no_ids(true)", "no_ids = true");
pub const FEATURES: OptionName =
    node_table("--features {}", "features=[{}]", "column(ColumnRole::Feature, {})", "features = {{}}");
pub const LABEL: OptionName = node_table("--label {}", "label={}", "column(ColumnRole::Label, {})", "label = {}");

// Those of both, with the flag for edge lists and the flag for node tables.
pub const TIME: TableOption =
    table("--time {}", "--node-time {}", "time={}", "column(ColumnRole::Time, {})", "time = {}");
pub const CLASSES: TableOption =
    table("--classes {}", "--node-classes {}", "classes=[{}]", "column(ColumnRole::Classes, {})", "classes = {{}}");
pub const IGNORE: TableOption =
    table("--ignore {}", "--node-ignore {}", "ignore=[{}]", "column(ColumnRole::Ignore, {})", "ignore = {{}}");
pub const HEADER: TableOption = table("--header {}", "--node-header {}", "header={}", "header({})", "header = {}");
pub const HEADER_YES: TableOption =
    table("--header yes", "--node-header yes", "header=True", "header(true)", "header = HIVEMEM_HEADER_YES");
pub const HEADER_NO: TableOption =
    table("--header no", "--node-header no", "header=False", "header(false)", "header = HIVEMEM_HEADER_NO");
pub const DELIMITER: TableOption =
    table("--delimiter {}", "--node-delimiter {}", "delimiter={}", "delimiter({})", "delimiter = {}");
pub const SKIP_LINES: TableOption =
    table("--skip-lines {}", "--node-skip-lines {}", "skip_lines={}", "skip_lines({})", "skip_lines = {}");
pub const COMMENTS: TableOption =
    table("--comments {}", "--comments {}", "comments={}", "comments({})", "comments = {}");
pub const MISSING: TableOption =
    table("--missing {}", "--missing {}", "missing=[{}]", "missing([{}])", "missing = {{}}");
pub const TIME_FORMAT: TableOption =
    table("--time-format {}", "--time-format {}", "time_format={}", "time_format({})", "time_format = {}");
pub const DECIMAL_POINT: TableOption =
    table("--decimal point", "--decimal point", r#"decimal=".""#, "decimal(DecimalMark::Point)", r#"decimal = ".""#);
pub const DECIMAL_COMMA: TableOption =
    table("--decimal comma", "--decimal comma", r#"decimal=",""#, "decimal(DecimalMark::Comma)", r#"decimal = ",""#);

// The options of a host. Opening a dataset has the first two too.
pub const ON_DISK: OptionName = host("--on-disk {}", "on_disk={}", "on_disk({})", "on_disk");
pub const MEMORY_BUDGET: OptionName =
    host("--memory-budget {}", "memory_budget={}", "memory_budget({})", "memory_budget");
pub const ALLOW_USER: OptionName =
    host("--allow-user {}", "allow_users={}", "allow_user({})", "hivemem_host_options.allow_users");
pub const ALLOW_GROUP: OptionName =
    host("--allow-group {}", "allow_groups={}", "allow_group({})", "hivemem_host_options.allow_groups");

// Calls.
pub const IMPORT: Spellings = call("`hivemem import`", "`hivemem.import_dataset`", "`Import::run`", "`hivemem_import`");
pub const PARTITION: Spellings =
    call("`hivemem partition`", "`Dataset.partition`", "`Partitioner::partition`", "`hivemem_dataset_partition`");

/// An option that edge lists and node tables each have.
#[derive(Clone, Copy)]
pub struct TableOption {
    of_edge_lists: OptionName,
    of_node_tables: OptionName,
}

impl TableOption {
    pub fn of(self, table: TableKind) -> OptionName {
        match table {
            TableKind::EdgeList => self.of_edge_lists,
            TableKind::NodeTable | TableKind::InSchema => self.of_node_tables.of(table),
        }
    }
}

type Text = &'static str;

const fn call(command: Text, python: Text, rust: Text, c: Text) -> Spellings {
    Spellings { command, python, rust, c }
}

const fn host(command: Text, python: Text, rust: Text, c: Text) -> OptionName {
    OptionName { table: None, spellings: Spellings { command, python, rust, c } }
}

const fn import(command: Text, python: Text, rust: Text, c: Text) -> OptionName {
    OptionName { table: None, spellings: Spellings { command, python, rust, c } }
}

const fn edge_list(command: Text, python: Text, rust: Text, c: Text) -> OptionName {
    OptionName { table: Some(TableKind::EdgeList), ..import(command, python, rust, c) }
}

const fn node_table(command: Text, python: Text, rust: Text, c: Text) -> OptionName {
    OptionName { table: Some(TableKind::NodeTable), ..import(command, python, rust, c) }
}

const fn table(edge_flag: Text, node_flag: Text, python: Text, rust: Text, c: Text) -> TableOption {
    let of_edge_lists = edge_list(edge_flag, python, rust, c);
    TableOption { of_edge_lists, of_node_tables: node_table(node_flag, python, rust, c) }
}

//! Refusing the formats of graphs that are not read, each with a command that converts it.

use std::path::Path;

use super::foreign_content::{ForeignFormat, by_content, by_ending};
use crate::error::option_names::{IDS_RENUMBER, NODES, UNDIRECTED};
use crate::error::{Context, Error, Result, shell_word};
use crate::import::files;
use crate::import::text::blocks::{Block, Blocks};

const GRAPHML: &str = "graph.graphml";
/// Pajek's own way to have edges among arcs, which no library reads, becomes an arc in each direction.
const ALL_TO_ARCS: &str = concat!(
    r#"awk '{sub(/\r/, "")} /^\*/ {k = tolower($1); sub(/^\*[Ee][Dd][Gg][Ee][Ss]/, "*Arcs"); print; next} {print} "#,
    r#"k == "*edges" && $1 != $2 {t = $1; $1 = $2; $2 = t; print} "#,
    r#"k == "*edgeslist" {for (i = 2; i <= NF; i++) if ($i != $1) print $i, $1}'"#,
);

/// A shell command that converts a file, and what to import after it.
struct Conversion {
    command: String,
    result: String,
}

/// Refuses the file if its `top` or its ending is that of such a format.
pub(super) fn refuse(path: &Path, top: &str, ending: &str) -> Result<()> {
    let Some(format) = by_content(top).or_else(|| by_ending(ending, top)) else { return Ok(()) };
    // The lines of a METIS file may look just like these.
    if matches!(ending, "graph" | "metis") && format == ForeignFormat::MultilineAdjacencyList && !top.contains('{') {
        return Ok(());
    }
    let mut file = shell_word(&Path::new(".").join(path).display().to_string());
    let mut unpacking = String::new();
    if files::head(&files::open(path)?.file).cannot_at("read", path)?.starts_with(files::GZIP) {
        unpacking = format!("gzip -dc < {file} > graph.unpacked && ");
        file = "graph.unpacked".into();
    }
    let cure = match conversion(format, path, &file)? {
        Some(Conversion { command, result }) => format!("run `{unpacking}{command}`, and import {result}"),
        None => "save the graph as GraphML or as CSV with the program that wrote it".into(),
    };
    Err(Error::bad_file(path, format!("it is {}, which is not read; {cure}", name(format))))
}

fn name(format: ForeignFormat) -> &'static str {
    match format {
        ForeignFormat::Gml => "GML",
        ForeignFormat::Gexf => "GEXF",
        ForeignFormat::Pajek => "a Pajek network",
        ForeignFormat::DimacsEdges | ForeignFormat::DimacsArcs => "a DIMACS graph",
        ForeignFormat::AdjacencyList => "an adjacency list",
        ForeignFormat::MultilineAdjacencyList => "a multiline adjacency list",
        ForeignFormat::Dot => "Graphviz's DOT",
        ForeignFormat::Json => "JSON",
        ForeignFormat::JsonLines => "JSON Lines",
        ForeignFormat::Dl => "UCINET's DL",
        ForeignFormat::Graph6 => "graph6",
        ForeignFormat::Sparse6 => "sparse6",
        ForeignFormat::Leda => "a LEDA graph",
        ForeignFormat::Lgl => "LGL",
        ForeignFormat::Tgf => "the Trivial Graph Format",
        ForeignFormat::Other(name) => name,
    }
}

/// `file` is what the command calls the file at `path`.
fn conversion(format: ForeignFormat, path: &Path, file: &str) -> Result<Option<Conversion>> {
    let python = |modules: &str, code: &str| format!("python -c 'import sys, {modules}; f = sys.argv[1]; {code}'");
    let igraph = |read: &str| python("igraph", &format!("igraph.Graph.{read}.write_graphml(\"graph.graphml\")"));
    let networkx = |read: &str| python("networkx as nx", &format!("nx.write_graphml({read}, \"graph.graphml\")"));
    // GraphML has no lists or dictionaries, and the importer reads lists of numbers from their text.
    let flattened = |read: &str| {
        let flatten = "[d.update({k: str(v) for k, v in d.items() if isinstance(v, (list, dict))}) for *_, d in \
                       [*g.nodes(data=True), *g.edges(data=True)]]";
        python("json, networkx as nx", &format!("{read}; {flatten}; nx.write_graphml(g, \"graph.graphml\")"))
    };
    let matrix = |kind: &str, entries: &str| {
        let write = format!(
            "print \"%%MatrixMarket matrix coordinate {kind} general\"; print n, n, m + 0; \
             for (i = 1; i <= m; i++) print e[i]"
        );
        format!("awk '{{sub(/\\r/, \"\")}} $1 == \"p\" {{n = $3}} {entries} END {{{write}}}' {file} > graph.mtx")
    };
    let on_file = |program: String| format!("{program} {file}");
    let if_undirected = format!("{GRAPHML}, with {UNDIRECTED} if its edges go both ways");
    let (command, result) = match format {
        ForeignFormat::Gml => (on_file(igraph("Read_GML(f)")), GRAPHML.into()),
        ForeignFormat::Gexf => (on_file(flattened("g = nx.read_gexf(f)")), GRAPHML.into()),
        ForeignFormat::Pajek if has_edges_and_arcs(path)? => {
            (format!("{ALL_TO_ARCS} {file} > graph.arcs && {} graph.arcs", igraph("Read_Pajek(f)")), GRAPHML.into())
        }
        ForeignFormat::Pajek => (on_file(igraph("Read_Pajek(f)")), GRAPHML.into()),
        ForeignFormat::DimacsEdges => {
            let entries = "$1 == \"e\" {e[++m] = $2 \" \" $3} $1 + 0 > 0 {e[++m] = $1 \" \" $2}";
            (matrix("pattern", entries), format!("graph.mtx with {UNDIRECTED}"))
        }
        ForeignFormat::DimacsArcs => {
            (matrix("real", "$1 == \"a\" {e[++m] = $2 \" \" $3 \" \" $NF}"), "graph.mtx".into())
        }
        ForeignFormat::AdjacencyList => {
            (on_file(networkx("nx.read_adjlist(f, create_using=nx.MultiDiGraph)")), if_undirected)
        }
        ForeignFormat::MultilineAdjacencyList => {
            (on_file(flattened("g = nx.read_multiline_adjlist(f, create_using=nx.MultiDiGraph)")), if_undirected)
        }
        ForeignFormat::Dot => (on_file(flattened("g = nx.nx_agraph.read_dot(f); g.graph = {}")), GRAPHML.into()),
        ForeignFormat::Json => {
            let read = "j = json.load(open(f)); g = nx.node_link_graph(j, directed=True, \
                        edges=\"links\" if \"links\" in j else \"edges\"); g.graph = {}";
            let result = format!(
                "{GRAPHML}. That is for a node-link graph, which is taken as directed unless it says otherwise or \
                 you pass {UNDIRECTED}; save any other JSON as CSV"
            );
            (on_file(flattened(read)), result)
        }
        ForeignFormat::JsonLines => {
            let code = "pandas.read_json(f, lines=True, dtype=False, convert_dates=False, precise_float=True)\
                        .to_csv(\"graph.csv\", index=False)";
            (on_file(python("pandas", code)), "graph.csv".into())
        }
        ForeignFormat::Dl => (on_file(igraph("Read_DL(f, directed=True)")), if_undirected),
        ForeignFormat::Graph6 | ForeignFormat::Sparse6 => {
            let read =
                format!("g if isinstance(g := nx.read_{}(f), nx.Graph) else nx.disjoint_union_all(g)", name(format));
            (on_file(networkx(&read)), GRAPHML.into())
        }
        ForeignFormat::Leda => (on_file(networkx("nx.read_leda(f)")), GRAPHML.into()),
        ForeignFormat::Lgl => (on_file(igraph("Read_Lgl(f, directed=True)")), if_undirected),
        ForeignFormat::Tgf => {
            let program = "awk 'BEGIN {print \"id\" > \"graph.nodes\"; print \"source target\"} {sub(/\\r/, \"\")} \
                           !NF {next} $1 == \"#\" {e = 1; next} e {print $1, $2; next} \
                           {print $1 > \"graph.nodes\"}'";
            let options = NODES.to("graph.nodes").and(IDS_RENUMBER);
            (format!("{program} {file} > graph.edges"), format!("graph.edges with {options}"))
        }
        ForeignFormat::Other(_) => return Ok(None),
    };
    Ok(Some(Conversion { command, result }))
}

/// Whether a Pajek file has headings for both, of which igraph would obey only one.
fn has_edges_and_arcs(path: &Path) -> Result<bool> {
    let (mut blocks, mut block, mut found) = (Blocks::open(path, None)?, Block::default(), [false; 2]);
    while blocks.read(&mut block)? {
        for line in block.lines().filter(|line| line.text.starts_with(b"*")) {
            let heading = line.text.to_ascii_lowercase();
            found[0] |= heading.starts_with(b"*edges");
            found[1] |= heading.starts_with(b"*arcs") || heading.starts_with(b"*matrix");
        }
    }
    Ok(found == [true; 2])
}

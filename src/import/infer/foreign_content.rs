//! Telling the formats of graphs that are not read, by the top of a file or by its ending.

use std::collections::HashSet;

/// A format that is no edge list, though some files of it would pass for one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ForeignFormat {
    Gml,
    Gexf,
    Pajek,
    /// With undirected edges, or with arcs.
    DimacsEdges,
    DimacsArcs,
    AdjacencyList,
    MultilineAdjacencyList,
    Dot,
    Json,
    JsonLines,
    Dl,
    Graph6,
    Sparse6,
    Leda,
    Lgl,
    Tgf,
    /// One that no common library converts, by its name.
    Other(&'static str),
}

/// The lines that are neither blank nor comments.
fn data_lines(top: &str) -> impl Iterator<Item = &str> + Clone {
    let is_data = |line: &&str| !line.is_empty() && !line.starts_with(['#', '%']) && !line.starts_with("//");
    top.split(['\n', '\r']).map(str::trim).filter(is_data)
}

fn cells(line: &str) -> impl Iterator<Item = &str> {
    line.split([' ', '\t', ',', ';', '|']).filter(|cell| !cell.is_empty())
}

/// Whether the first rows all have the same two or more cells, and none of the marks of a markup.
pub(super) fn is_plain_edge_list(top: &str) -> bool {
    let rows = data_lines(top).take(100);
    let widths = HashSet::<_>::from_iter(rows.clone().map(|row| cells(row).count()));
    let is_marked = |row: &str| row.starts_with(['*', '<', '[', '{', '(']) || row.contains("->") || row.contains("--");
    widths.len() == 1 && !widths.contains(&1) && !rows.clone().any(is_marked)
}

/// The name of the first tag, without its namespace, if the text is XML.
pub(super) fn xml_root(top: &str) -> Option<&str> {
    let mut rest = top.trim_start();
    while let Some((_, end)) =
        [("<?", "?>"), ("<!--", "-->"), ("<!", ">"), ("]", ">")].iter().find(|(start, _)| rest.starts_with(start))
    {
        rest = rest.split_once(end)?.1.trim_start();
    }
    let name = rest.strip_prefix('<')?.split(|c: char| c.is_whitespace() || c == '>').next()?;
    if name.contains("://") {
        return None;
    }
    name.trim_end_matches('/').rsplit(':').next()
}

pub(super) fn by_content(top: &str) -> Option<ForeignFormat> {
    match xml_root(top) {
        Some("gexf") => return Some(ForeignFormat::Gexf),
        Some(root) if root == "graph" || root == "gxl" || top.starts_with("<?xml") => {
            return Some(ForeignFormat::Other("XML that is no GraphML"));
        }
        _ => {}
    }
    let text = top.trim_start().strip_prefix("/*").and_then(|rest| rest.split_once("*/")).map_or(top, |(_, rest)| rest);
    let opening = Vec::from_iter(data_lines(text).take(20)).join("\n").to_lowercase();
    let packed = String::from_iter(opening.split_whitespace());
    let first_word = opening.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    let begins = |starts: &[&str]| starts.iter().any(|start| packed.starts_with(start));
    Some(match first_word {
        "graph" | "digraph" | "strict" if opens_as_dot(&opening) => ForeignFormat::Dot,
        "graph" | "creator" | "version" | "comment" if packed.contains("graph[") => ForeignFormat::Gml,
        "dl" if begins(&["dln=", "dl,n=", "dlnr=", "dl,nr=", "dlnm=", "dlformat=", "dl,format="]) => ForeignFormat::Dl,
        _ if begins(&["*vertices", "*network"]) => ForeignFormat::Pajek,
        _ if begins(&["leda.graph"]) => ForeignFormat::Leda,
        _ if begins(&[">>graph6<<"]) => ForeignFormat::Graph6,
        _ if begins(&[">>sparse6<<"]) => ForeignFormat::Sparse6,
        _ if begins(&["nodedef>", "edgedef>"]) => ForeignFormat::Other("GDF"),
        _ if begins(&["*nodedata", "*tiedata", "*nodeproperties"]) => ForeignFormat::Other("NetDraw's VNA"),
        _ if begins(&["(tlp"]) => ForeignFormat::Other("Tulip's TLP"),
        _ if begins(&["{\"", "[{", "[["]) && opens_as_json(top) => json(top),
        _ => return [dimacs, adjacency_list, tgf, lgl, graph6].iter().find_map(|sign| sign(top)),
    })
}

pub(super) fn by_ending(ending: &str, top: &str) -> Option<ForeignFormat> {
    let format = match ending {
        // Rows of one length may be a node and its neighbours all the same.
        "adjlist" => return Some(ForeignFormat::AdjacencyList),
        "lgl" if top.starts_with("# ") => return Some(ForeignFormat::Lgl),
        "gml" => ForeignFormat::Gml,
        "gexf" => ForeignFormat::Gexf,
        "paj" | "pajek" => ForeignFormat::Pajek,
        "dot" | "gv" => ForeignFormat::Dot,
        "json" => ForeignFormat::Json,
        "jsonl" | "ndjson" => ForeignFormat::JsonLines,
        "g6" => ForeignFormat::Graph6,
        "s6" => ForeignFormat::Sparse6,
        "tgf" => ForeignFormat::Tgf,
        "xml" => ForeignFormat::Other("XML that is no GraphML"),
        _ => return None,
    };
    (!is_plain_edge_list(top)).then_some(format)
}

/// Whether a brace follows the first words, and opens no dictionary of an edge's attributes.
fn opens_as_dot(opening: &str) -> bool {
    opening.split_once('{').is_some_and(|(head, rest)| {
        head.trim().lines().count() == 1 && !head.contains(['[', ',']) && !rest.starts_with(['}', '\''])
    })
}

/// Whether the first value is JSON, as far as the text goes.
fn opens_as_json(top: &str) -> bool {
    let first = serde_json::Deserializer::from_str(top).into_iter::<serde::de::IgnoredAny>().next();
    // Python writes NaN, which JSON lacks.
    first.is_some_and(|value| value.is_ok() || value.is_err_and(|error| error.is_eof()) || top.contains("\":"))
}

fn json(top: &str) -> ForeignFormat {
    let is_object = |line: &str| line.starts_with('{') && line.ends_with('}');
    let has_two = data_lines(top).take(2).filter(|line| is_object(line)).count() == 2;
    if has_two { ForeignFormat::JsonLines } else { ForeignFormat::Json }
}

fn dimacs(top: &str) -> Option<ForeignFormat> {
    let problem = data_lines(top).find(|line| line.split_whitespace().next() != Some("c"))?;
    match Vec::from_iter(problem.split_whitespace())[..] {
        ["p", _, nodes, edges] if nodes.parse::<u64>().is_err() || edges.parse::<u64>().is_err() => None,
        ["p", "edge" | "edges" | "col" | "clq" | "tw" | "td" | "ds" | "cep" | "tww", _, _] => {
            Some(ForeignFormat::DimacsEdges)
        }
        ["p", "sp" | "max" | "min" | "asn", _, _] => Some(ForeignFormat::DimacsArcs),
        _ => None,
    }
}

fn adjacency_list(top: &str) -> Option<ForeignFormat> {
    // networkx writes the time above its adjacency lists, and nothing above its edge lists.
    let has_stamp = top.starts_with('#') && top.lines().take(8).any(|line| line.starts_with("# GMT "));
    // In its multiline form, each neighbour has a dictionary.
    if is_multiline(top) && (!has_stamp || top.contains('{')) {
        return Some(ForeignFormat::MultilineAdjacencyList);
    }
    has_stamp.then_some(ForeignFormat::AdjacencyList)
}

/// Whether each node has a line with its degree, and then a line for each neighbour.
fn is_multiline(top: &str) -> bool {
    const LINES: usize = 200;
    let (mut awaited, mut neighbours, mut seen) = (0u64, 0, 0);
    for line in data_lines(top).take(LINES) {
        let mut words = line.split_whitespace().skip(1);
        match (awaited, words.next(), words.next()) {
            (0, Some(degree), None) if degree.parse::<u64>().is_ok() => awaited = degree.parse().unwrap_or(0),
            (1.., second, _) if second.is_none_or(|word| word.starts_with('{')) => {
                (awaited, neighbours) = (awaited - 1, neighbours + 1);
            }
            _ => return false,
        }
        seen += 1;
    }
    // The last line of a plain list may be a node with no neighbours.
    (neighbours > 1 || top.contains('{') && neighbours > 0) && (awaited == 0 || seen == LINES)
}

/// The Trivial Graph Format has a line for each node, a lone `#`, and a line for each edge between those nodes.
fn tgf(top: &str) -> Option<ForeignFormat> {
    let (above, below) = top.split_once("\n#\n").or_else(|| top.split_once("\n#\r\n"))?;
    let mut nodes = HashSet::new();
    let are_distinct = data_lines(above).all(|line| nodes.insert(line.split_whitespace().next()));
    let is_edge = |line: &str| line.split_whitespace().take(2).filter(|&end| nodes.contains(&Some(end))).count() == 2;
    let mut edges = data_lines(below).take(100).peekable();
    (are_distinct && edges.peek().is_some() && edges.all(is_edge)).then_some(ForeignFormat::Tgf)
}

/// In LGL a node follows `#`, and each line below it has a neighbour and perhaps a weight.
fn lgl(top: &str) -> Option<ForeignFormat> {
    let (mut nodes, mut neighbours) = (HashSet::new(), HashSet::new());
    for line in top.lines().take(1000) {
        match Vec::from_iter(line.split_whitespace())[..] {
            [] => true,
            ["#", node] => nodes.insert(node),
            [neighbour] | [neighbour, _] if !nodes.is_empty() => neighbours.insert(neighbour),
            _ => return None,
        };
    }
    (nodes.len() > 1 && !nodes.is_disjoint(&neighbours)).then_some(ForeignFormat::Lgl)
}

/// A small graph in graph6 is a line with its number of nodes, and six bits of its matrix in each further letter.
fn graph6(top: &str) -> Option<ForeignFormat> {
    let is_graph = |line: &str| {
        let nodes = usize::from(line.as_bytes()[0].saturating_sub(63));
        line.bytes().all(|byte| (63..127).contains(&byte))
            && line.len() == 1 + (nodes * nodes.saturating_sub(1) / 2).div_ceil(6)
    };
    let mut lines = data_lines(top).take(10).peekable();
    (lines.peek().is_some() && lines.all(is_graph)).then_some(ForeignFormat::Graph6)
}

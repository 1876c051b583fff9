//! What a folder in a raw layout of the Open Graph Benchmark means: CSV or binary, with one type or several.
//!
//! A folder of several graphs gives their disjoint union.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::kind::Kind;
use super::ogb_datasets::{self, Dataset};
use super::ogb_files::{TensorName, WordRow, by_key, find, first_rows, require, take, tensor_name};
use super::stated_graph::StatedGraph;
use crate::error::{Error, List, Result};
use crate::import::arrays::{Array, EDGE_INDEX};
use crate::import::cells::reading::ReadAs;
use crate::import::files;
use crate::import::imported::id_list::require_nodes;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::options::Options;
use crate::import::spec::graph_spec::{Content, Ends, GraphSpec};
use crate::import::spec::table_spec::EdgeDirection;
use crate::import::table::numeric::{self, NumberFile};
use crate::import::text::fault::Fault;
use crate::progress::Progress;

/// What joins the three names of an edge type.
const JOIN: &str = "___";
/// The counts of nodes in each of the four layouts.
const NODE_COUNTS: [&str; 4] = ["num-node-list", "num-node-dict", "data.npz", "num_nodes_dict.npz"];

struct Builder<'a> {
    raw: PathBuf,
    progress: &'a Progress,
    graph: GraphSpec,
    unread: Vec<PathBuf>,
}

pub(super) fn is_layout(root: &Path) -> bool {
    NODE_COUNTS.iter().any(|name| find(&root.join("raw"), name).is_some())
}

pub(super) fn stated_graph(root: &Path, options: &Options) -> Result<StatedGraph> {
    let (raw, dataset) = (root.join("raw"), ogb_datasets::identify(root));
    let counts = NODE_COUNTS.map(|name| find(&raw, name));
    let Some((layout, Some(counts))) = counts.into_iter().enumerate().find(|(_, counts)| counts.is_some()) else {
        return Err(Error::bad_file(root, "it is no OGB folder, since it has no raw/num-node-list.csv.gz or the like"));
    };
    let name = ["CSV", "heterogeneous CSV", "binary", "heterogeneous binary"][layout];
    let graph = GraphSpec::of_collection(root, format!("OGB's {name} layout"));
    let mut builder = Builder { raw, progress: &options.progress, graph, unread: Vec::new() };
    [Builder::csv, Builder::typed_csv, Builder::binary, Builder::typed_binary][layout](&mut builder, &counts)?;
    builder.graphs(&counts, dataset.as_ref())?;
    builder.splits(&root.join("split"))?;

    let (direction, reason) = if name.ends_with("binary") {
        (EdgeDirection::AsListed, "OGB's loader adds none to its binary layouts".into())
    } else {
        ogb_datasets::direction(root, dataset, &builder.graph, options)?
    };
    let notes = builder.notes(root);
    Ok(StatedGraph::of_graph(builder.graph, notes).directed(direction, reason))
}

struct EdgeType<'a> {
    /// The positions of the source's and the destination's node types.
    types: [usize; 2],
    relation: Option<&'a str>,
}

const ONLY_EDGE_TYPE: EdgeType = EdgeType { types: [0; 2], relation: None };

/// The sum of counts that come from a file.
fn total(counts: &[i64], path: &Path) -> Result<usize> {
    let sum = counts.iter().try_fold(0i64, |sum, &count| if count < 0 { None } else { sum.checked_add(count) });
    sum.map(|sum| sum as usize).ok_or_else(|| Error::bad_file(path, "its counts are negative, or add up to over 2^63"))
}

fn integers(array: &Array) -> Result<Vec<i64>> {
    Ok(array.integers()?.iter().collect())
}

/// Whether a file's first rows have one cell each, and most of those are words.
fn holds_words(file: &NumberFile) -> Result<bool> {
    const ROWS: usize = 1000;
    let mut cells = Vec::new();
    file.table().each_row(|number, row| {
        cells.push(row.cell(0).to_vec());
        Ok(number < ROWS)
    })?;
    Ok(file.width == 1 && Kind::of(cells.iter().map(Vec::as_slice)) == Kind::Text)
}

impl Builder<'_> {
    fn counts(&self, path: &Path) -> Result<Vec<i64>> {
        numeric::lists(path, 0, [usize::MAX], self.progress).map(|[counts]| counts.iter().collect())
    }

    /// Adds a node type of which each graph has its count.
    fn add_nodes(&mut self, name: Option<&str>, per_graph: Vec<i64>, path: &Path) -> Result<usize> {
        let (count, node_type) = (total(&per_graph, path)?, self.graph.node_type(name));
        require_nodes(count).map_err(|error| Error::bad_file(path, error))?;
        let nodes = &mut self.graph.node_sets[node_type];
        if nodes.count.replace(count).is_some() {
            return Err(Error::bad_file(path, "it names a node type twice"));
        }
        nodes.per_graph = per_graph;
        Ok(node_type)
    }

    fn node_type(&self, name: &str, path: &Path) -> Result<usize> {
        let position = self.graph.find_node_type(Some(name));
        position.ok_or_else(|| Error::bad_file(path, format!("node type {name:?} has no count")))
    }

    /// The node types and the relation in `source___relation___destination`.
    fn edge_type<'k>(&self, key: &'k str, path: &Path) -> Result<EdgeType<'k>> {
        match Vec::from_iter(key.split(JOIN))[..] {
            [source, relation, destination] => {
                let types = [self.node_type(source, path)?, self.node_type(destination, path)?];
                Ok(EdgeType { types, relation: Some(relation) })
            }
            _ => Err(Error::bad_file(path, format!("{key:?} is not the three names of an edge type"))),
        }
    }

    /// Adds edges of which each graph has its count, and whose ends are numbered within their graph.
    fn add_edges(
        &mut self,
        EdgeType { types, relation }: EdgeType,
        ends: Ends,
        per_graph: Vec<i64>,
        path: &Path,
    ) -> Result<usize> {
        let (count, graphs) = (total(&per_graph, path)?, per_graph.len());
        if let Some(other) =
            types.map(|t| self.graph.node_sets[t].per_graph.len()).into_iter().find(|&len| len != graphs)
        {
            let reason = format!("its edges are counted for {graphs} graphs, and its nodes for {other}");
            return Err(Error::bad_file(path, reason));
        }
        let set = self.graph.add_edges(types, relation, ends, Some(count));
        self.graph.edge_sets[set].per_graph = per_graph;
        Ok(set)
    }

    fn csv_edges(&mut self, folder: &Path, edge_type: EdgeType) -> Result<usize> {
        let (path, counts) = (require(folder, "edge")?, self.counts(&require(folder, "num-edge-list")?)?);
        self.add_edges(edge_type, Ends::Csv(path.clone()), counts, &path)
    }

    /// Adds the CSV files in a folder as tensors of a node type or of an edge set.
    fn csv_tensors(&mut self, folder: &Path, node_type: Option<usize>, set: Option<usize>) -> Result<()> {
        const KNOWN: [&str; 4] = ["edge", "num-edge-list", "num-node-list", "graph-label"];
        for path in if folder.is_dir() { files::list(folder)? } else { Vec::new() } {
            let file = files::name(&path);
            let (stem, ending) = files::split_name(&file);
            let (name, owner) = match (tensor_name(stem), node_type, set) {
                (Some(TensorName::OfNodes(name)), Some(t), _) if ending == "csv" => (name, Owner::Nodes(t)),
                (Some(TensorName::OfEdges(name)), _, Some(set)) if ending == "csv" => (name, Owner::Edges(set)),
                _ if KNOWN.contains(&stem) => continue,
                _ => {
                    self.unread.push(path);
                    continue;
                }
            };
            self.graph.add_tensor(name, owner, Content::Numbers { file: NumberFile::open(&path, true)?, rows: None });
        }
        Ok(())
    }

    fn csv(&mut self, counts: &Path) -> Result<()> {
        let raw = self.raw.clone();
        self.add_nodes(None, self.counts(counts)?, counts)?;
        let set = self.csv_edges(&raw, ONLY_EDGE_TYPE)?;
        self.csv_tensors(&raw, Some(0), Some(set))
    }

    fn typed_csv(&mut self, counts: &Path) -> Result<()> {
        let (raw, rows) = (self.raw.clone(), first_rows(counts)?);
        let (WordRow { cells: names, .. }, graphs) =
            rows.split_first().ok_or_else(|| Error::bad_file(counts, "it is empty"))?;
        for (name, column) in BTreeMap::from_iter(names.iter().zip(0..)) {
            let size = |WordRow { line, cells }: &WordRow| {
                let size = cells.get(column).and_then(|cell| cell.parse().ok());
                size.ok_or_else(|| {
                    Fault::new(*line, column, format!("the count of {name:?} belongs here")).in_file(counts)
                })
            };
            let sizes = graphs.iter().map(size).collect::<Result<Vec<i64>>>()?;
            let node_type = self.add_nodes(Some(name), sizes, counts)?;
            for kind in ["node-feat", "node-label"] {
                self.csv_tensors(&raw.join(kind).join(name), Some(node_type), None)?;
            }
        }
        let list = require(&raw, "triplet-type-list")?;
        let mut triples = Vec::from_iter(first_rows(&list)?.into_iter().map(|row| row.cells));
        triples.sort();
        for key in triples.iter().map(|triple| triple.join(JOIN)) {
            let folder = raw.join("relations").join(&key);
            let set = self.csv_edges(&folder, self.edge_type(&key, &list)?)?;
            self.csv_tensors(&folder, None, Some(set))?;
        }
        Ok(())
    }

    fn binary(&mut self, path: &Path) -> Result<()> {
        let mut arrays = by_key(path)?;
        self.add_nodes(None, integers(&take(&mut arrays, "num_nodes_list", path)?)?, path)?;
        let counts = integers(&take(&mut arrays, "num_edges_list", path)?)?;
        let set = self.add_edges(ONLY_EDGE_TYPE, Ends::Array(take(&mut arrays, EDGE_INDEX, path)?), counts, path)?;
        arrays.extend(find(&self.raw, "node-label.npz").map(|path| by_key(&path)).transpose()?.into_iter().flatten());
        for (key, array) in arrays {
            let unknown =
                || Error::bad_file(array.path(), format!("array {key:?} is named for neither nodes nor edges"));
            let (name, owner) = match tensor_name(&key).ok_or_else(unknown)? {
                TensorName::OfNodes(name) => (name, Owner::Nodes(0)),
                TensorName::OfEdges(name) => (name, Owner::Edges(set)),
            };
            self.graph.add_tensor(name, owner, Content::Array(array));
        }
        Ok(())
    }

    fn typed_binary(&mut self, path: &Path) -> Result<()> {
        for (name, sizes) in by_key(path)? {
            self.add_nodes(Some(&name), integers(&sizes)?, path)?;
        }
        let [counts_path, edges_path] =
            [require(&self.raw, "num_edges_dict.npz")?, require(&self.raw, "edge_index_dict.npz")?];
        let (mut counts, mut sets) = (by_key(&counts_path)?, BTreeMap::new());
        for (key, array) in by_key(&edges_path)? {
            let (edge_type, counts) =
                (self.edge_type(&key, &edges_path)?, integers(&take(&mut counts, &key, &counts_path)?)?);
            sets.insert(key.clone(), self.add_edges(edge_type, Ends::Array(array), counts, &edges_path)?);
        }
        for path in files::list(&self.raw)? {
            let file = files::name(&path);
            let Some(tensor) = file.strip_suffix(".npz").and_then(tensor_name) else { continue };
            for (key, array) in by_key(&path)? {
                let no_edges = || Error::bad_file(&path, format!("edge type {key:?} has no edges"));
                let (name, owner) = match tensor {
                    TensorName::OfEdges(name) => (name, Owner::Edges(*sets.get(&key).ok_or_else(no_edges)?)),
                    TensorName::OfNodes(name) => (name, Owner::Nodes(self.node_type(&key, &path)?)),
                };
                self.graph.add_tensor(name, owner, Content::Array(array));
            }
        }
        Ok(())
    }

    fn graph_count(&self) -> usize {
        self.graph.node_sets.first().map_or(0, |nodes| nodes.per_graph.len())
    }

    /// Adds the graphs' labels and, where there are several graphs, the graph of each node by the file `counts`.
    fn graphs(&mut self, counts: &Path, dataset: Option<&Dataset>) -> Result<()> {
        const LABEL: &str = "graph_label";
        let graphs = self.graph_count();
        if let Some(path) = find(&self.raw, "graph-label") {
            let file = NumberFile::open(&path, true)?;
            let content = if dataset.is_some_and(Dataset::has_words_for_labels) || holds_words(&file)? {
                Content::Classes { path, read: ReadAs::Class { missing: Vec::new() }, rows: graphs }
            } else {
                Content::Numbers { file, rows: Some(graphs) }
            };
            self.graph.add_tensor(LABEL, Owner::Nothing, content);
        } else if let Some(path) = find(&self.raw, "graph-label.npz") {
            self.graph.add_tensor(LABEL, Owner::Nothing, Content::Array(take(&mut by_key(&path)?, LABEL, &path)?));
        }
        if graphs > 1 {
            for node_type in 0..self.graph.node_sets.len() {
                self.graph.add_tensor("graph", Owner::Nodes(node_type), Content::GraphOfNode(counts.into()));
            }
        }
        Ok(())
    }

    /// Adds each split's lists. Where there are several splits, their names come first.
    fn splits(&mut self, folder: &Path) -> Result<()> {
        let mut splits = if folder.is_dir() { files::list(folder)? } else { Vec::new() };
        splits.retain(|split| split.is_dir());
        let of_graphs = self.graph.tensors.iter().any(|tensor| tensor.owner == Owner::Nothing);
        for split in &splits {
            let prefix = if splits.len() > 1 { format!("{}_", files::name(split)) } else { String::new() };
            self.unread.extend(
                files::list(split)?.into_iter().filter(|path| path.extension().is_some_and(|ending| ending == "pt")),
            );
            let typed = self
                .graph
                .node_sets
                .iter()
                .enumerate()
                .map(|(at, t)| (split.join(&t.name), Owner::AboutNodes(at), t.count.unwrap_or(0), "idx"));
            let plain = match (of_graphs, &self.graph.node_sets[..]) {
                (false, [only]) => (split.clone(), Owner::AboutNodes(0), only.count.unwrap_or(0), "idx"),
                _ => (split.clone(), Owner::Nothing, self.graph_count(), "graph_idx"),
            };
            for (folder, owner, count, ending) in Vec::from_iter(typed.chain([plain])) {
                for (file, part) in [("train", "train"), ("valid", "val"), ("test", "test")] {
                    if let Some(path) = find(&folder, file) {
                        self.graph.add_tensor(
                            format!("{prefix}{part}_{ending}"),
                            owner,
                            Content::Indices { path, first: 0, count },
                        );
                    }
                }
            }
        }
        Ok(())
    }

    fn notes(&self, root: &Path) -> Vec<String> {
        let mut notes = Vec::new();
        if let graphs @ 2.. = self.graph_count() {
            notes.push(format!("its {graphs} graphs are joined into one, and node tensor \"graph\" tells them apart"));
        }
        let unread = Vec::from_iter(self.unread.iter().map(|path| path.strip_prefix(root).unwrap_or(path).display()));
        if !unread.is_empty() {
            let has_pickles = self.unread.iter().any(|path| path.extension().is_some_and(|ending| ending == "pt"));
            let why = if has_pickles { "; .pt files are Python pickles" } else { "" };
            notes.push(format!("nothing was read from {}{why}", List(&unread)));
        }
        notes
    }
}

//! What GraphBolt's `OnDiskDataset` means: a `metadata.yaml`, and the raw files that it names.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::stated_graph::StatedGraph;
use crate::error::{Context, Error, Result};
use crate::import::arrays::{self, Array};
use crate::import::files;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::spec::graph_spec::{Content, Ends, GraphSpec};

pub(super) const METADATA: &str = "metadata.yaml";
const LARGEST: u64 = 16 << 20;

#[derive(Deserialize)]
struct Metadata {
    graph: Option<Graph>,
    feature_data: Option<Vec<Feature>>,
    tasks: Option<Vec<Task>>,
}

#[derive(Deserialize)]
struct Graph {
    nodes: Vec<Typed<Count>>,
    edges: Vec<Typed<DataFile>>,
    feature_data: Option<Vec<Feature>>,
}

#[derive(Deserialize)]
struct Typed<T> {
    r#type: Option<String>,
    #[serde(flatten)]
    item: T,
}

#[derive(Deserialize)]
struct Count {
    num: usize,
}

#[derive(Deserialize)]
struct DataFile {
    format: String,
    path: PathBuf,
}

#[derive(Deserialize)]
struct Feature {
    domain: String,
    name: String,
    #[serde(flatten)]
    stored: Typed<DataFile>,
}

#[derive(Deserialize)]
struct Task {
    name: Option<String>,
    train_set: Option<Vec<Typed<Set>>>,
    validation_set: Option<Vec<Typed<Set>>>,
    test_set: Option<Vec<Typed<Set>>>,
}

#[derive(Deserialize)]
struct Set {
    data: Vec<SetData>,
}

#[derive(Deserialize)]
struct SetData {
    name: Option<String>,
    #[serde(flatten)]
    stored: DataFile,
}

struct Builder<'a> {
    root: &'a Path,
    /// Of the metadata.
    path: PathBuf,
    graph: GraphSpec,
    /// By name, once all the edges are known.
    edge_sets: HashMap<String, usize>,
}

fn metadata(path: &Path) -> Result<Metadata> {
    let files::OpenFile { mut file, len } = files::open(path)?;
    let mut text = Vec::new();
    if len > LARGEST {
        return Err(Error::bad_file(path, format!("it has at most {} MiB", LARGEST >> 20)));
    }
    file.read_to_end(&mut text).cannot_at("read", path)?;
    serde_norway::from_slice(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))
        .map_err(|error| Error::bad_file(path, error))
}

pub(super) fn stated_graph(source: &Path) -> Result<StatedGraph> {
    let path = if source.is_dir() { source.join(METADATA) } else { source.into() };
    let Metadata { graph, feature_data, tasks } = metadata(&path)?;
    let root = path.with_file_name("");
    let spec = GraphSpec::of_collection(source, "GraphBolt's OnDiskDataset");
    let mut builder = Builder { root: &root, path, graph: spec, edge_sets: HashMap::new() };
    let graph =
        graph.ok_or_else(|| builder.bad("it has no graph; import the raw folder, and not preprocessed/".into()))?;

    for Typed { r#type, item } in &graph.nodes {
        let node_type = builder.graph.node_type(r#type.as_deref());
        if builder.graph.node_sets[node_type].count.replace(item.num).is_some() {
            return Err(builder.bad("it has a node type twice".into()));
        }
    }
    graph.edges.iter().try_for_each(|edges| builder.edges(edges))?;
    builder.edge_sets = builder.graph.edge_positions(":");
    feature_data.iter().chain(&graph.feature_data).flatten().try_for_each(|feature| builder.feature(feature))?;
    let tasks = tasks.unwrap_or_default();
    for (number, task) in tasks.iter().enumerate() {
        let name = task.name.clone().unwrap_or_else(|| format!("task{number}"));
        builder.task(task, &if tasks.len() > 1 { format!("{name}_") } else { String::new() })?;
    }
    Ok(StatedGraph::of_graph(builder.graph, Vec::new()))
}

impl Builder<'_> {
    fn bad(&self, reason: String) -> Error {
        Error::bad_file(&self.path, reason)
    }

    fn array(&self, DataFile { format, path }: &DataFile) -> Result<Array> {
        if format != "numpy" {
            return Err(self.bad(format!(
                "{} has the format {format:?}; save it with NumPy, as format \"numpy\"",
                path.display()
            )));
        }
        let path = self.root.join(path);
        let one = <[Array; 1]>::try_from(arrays::open(&path)?);
        one.map(|[array]| array).map_err(|_| Error::bad_file(&path, "it does not hold one array"))
    }

    /// With no name, the graph's only node type.
    fn node_type(&self, name: Option<&str>) -> Result<usize> {
        let position = self.graph.find_node_type(name);
        position.ok_or_else(|| self.bad(format!("graph.nodes has no type {:?}", name.unwrap_or_default())))
    }

    fn edge_set(&self, name: Option<&str>) -> Result<usize> {
        let only = (self.graph.edge_sets.len() == 1).then_some(0);
        name.map_or(only, |name| self.edge_sets.get(name).copied())
            .ok_or_else(|| self.bad(format!("graph.edges has no type {:?}", name.unwrap_or_default())))
    }

    fn edges(&mut self, Typed { r#type, item }: &Typed<DataFile>) -> Result<()> {
        let [source, relation, destination] =
            match r#type.as_deref().map(|name| Vec::from_iter(name.split(':'))).as_deref() {
                None => [None; 3],
                Some(&[source, relation, destination]) => [source, relation, destination].map(Some),
                Some(parts) => {
                    return Err(self.bad(format!("edge type {:?} is not source:relation:destination", parts.join(":"))));
                }
            };
        let types = [self.node_type(source)?, self.node_type(destination)?];
        if item.format == "csv" {
            self.graph.add_edges(types, relation, Ends::Csv(self.root.join(&item.path)), None);
            return Ok(());
        }
        let array = self.array(item)?;
        let count = array.edge_count()?;
        self.graph.add_edges(types, relation, Ends::Array(array), Some(count));
        Ok(())
    }

    fn feature(&mut self, Feature { domain, name, stored }: &Feature) -> Result<()> {
        let owner = match domain.as_str() {
            "node" => Owner::Nodes(self.node_type(stored.r#type.as_deref())?),
            "edge" => Owner::Edges(self.edge_set(stored.r#type.as_deref())?),
            "graph" => Owner::Nothing,
            _ => {
                return Err(
                    self.bad(format!("feature {name:?} has the domain {domain:?}, and not node, edge or graph"))
                );
            }
        };
        // Nodes and edges may each have a `feat`, and in a homogeneous graph no type tells them apart.
        let is_homogeneous = self.graph.is_homogeneous();
        let is_renamed = is_homogeneous && domain == "edge" && matches!(name.as_str(), "feat" | "label");
        let mut name = if is_renamed { format!("edge_{name}") } else { name.clone() };
        if is_homogeneous && self.graph.tensors.iter().any(|tensor| tensor.name == name && tensor.owner != owner) {
            name = format!("{domain}_{name}");
        }
        let array = self.array(&stored.item)?;
        self.graph.add_tensor(name, owner, Content::Array(array));
        Ok(())
    }

    /// A set's nodes become `train_idx`, and its other arrays `train_labels` and so on.
    fn task(&mut self, task: &Task, prefix: &str) -> Result<()> {
        for (part, sets) in [("train", &task.train_set), ("val", &task.validation_set), ("test", &task.test_set)] {
            for Typed { r#type, item } in sets.iter().flatten() {
                let owner = match r#type.as_deref() {
                    None => Owner::Nothing,
                    Some(name) if name.contains(':') => Owner::AboutEdges(self.edge_set(Some(name))?),
                    name => Owner::AboutNodes(self.node_type(name)?),
                };
                for SetData { name, stored } in &item.data {
                    let array = self.array(stored)?;
                    let name = match name.as_deref().unwrap_or("seeds") {
                        "seeds" | "seed_nodes" if array.shape().len() == 1 => "idx",
                        name => name,
                    };
                    self.graph.add_tensor(format!("{prefix}{part}_{name}"), owner, Content::Array(array));
                }
            }
        }
        Ok(())
    }
}

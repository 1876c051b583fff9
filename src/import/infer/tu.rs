//! What a folder of the TU collection means: many small graphs, whose nodes are numbered through from 1.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::stated_graph::StatedGraph;
use crate::error::option_names::FORMAT_TU;
use crate::error::{Error, List, Result};
use crate::import::cells::reading::ReadAs;
use crate::import::files;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::spec::graph_spec::{Content, Ends, GraphSpec, OneHot};
use crate::import::spec::table_spec::EdgeDirection;
use crate::import::table::numeric::{self, NumberFile};
use crate::progress::Progress;

/// What follows a dataset's name in the names of the two files that it must have.
const EDGES: &str = "_A";
const GRAPHS: &str = "_graph_indicator";
/// Labels that span more values than these are no features.
const WIDEST_ONE_HOT: usize = 1 << 16;

/// The files of one dataset, by what follows its name.
struct Files(BTreeMap<String, PathBuf>);

/// The files that have the edges of a dataset, in the folder or in its `raw/`, where PyG puts them.
fn edge_files(folder: &Path) -> Vec<PathBuf> {
    let is_of_edges = |path: &PathBuf| {
        let name = files::name(path);
        let (stem, ending) = files::split_name(&name);
        ending == "txt" && stem.ends_with(EDGES)
    };
    let within = |folder: &Path| Vec::from_iter(files::list(folder).into_iter().flatten().filter(is_of_edges));
    Some(within(folder)).filter(|found| !found.is_empty()).unwrap_or_else(|| within(&folder.join("raw")))
}

pub(super) fn is_layout(folder: &Path) -> bool {
    edge_files(folder).iter().any(|edges| Files::beside(edges).is_ok_and(|files| files.0.contains_key(GRAPHS)))
}

impl Files {
    fn beside(edges: &Path) -> Result<Self> {
        let name = files::name(edges);
        let dataset = files::split_name(&name).0.strip_suffix(EDGES).unwrap_or_default();
        let folder = edges.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let mut found = BTreeMap::new();
        for path in files::list(folder)? {
            let name = files::name(&path);
            if let (stem, "txt") = (files::split_name(&name).0, &*files::split_name(&name).1)
                && let Some(part) = stem.strip_prefix(dataset).filter(|part| part.starts_with('_'))
            {
                found.entry(part.into()).or_insert(path);
            }
        }
        Ok(Self(found))
    }

    fn numbers(&mut self, part: &str) -> Result<Option<NumberFile>> {
        self.0.remove(part).map(|path| NumberFile::open(&path, false)).transpose()
    }
}

/// `source` is the folder, or the file of the edges.
pub(super) fn stated_graph(source: &Path, progress: &Progress) -> Result<StatedGraph> {
    let candidates = if source.is_dir() { edge_files(source) } else { vec![source.into()] };
    if candidates.len() > 1 {
        let names = Vec::from_iter(candidates.iter().map(|path| format!("{:?}", files::name(path))));
        return Err(Error::bad_file(source, format!("it has {}; name one of them, with {FORMAT_TU}", List(&names))));
    }
    let mut files = candidates.first().map_or(Ok(Files(BTreeMap::new())), |edges| Files::beside(edges))?;
    let (Some(edges), Some(graphs)) = (files.0.remove(EDGES), files.0.remove(GRAPHS)) else {
        return Err(Error::bad_file(source, "a TU dataset has the files NAME_A.txt and NAME_graph_indicator.txt"));
    };
    let [graph_of] = numeric::lists(&graphs, 1, [i64::MAX as usize], progress)?;
    let count = graph_of.least_nodes();

    let (mut graph, mut notes) =
        (GraphSpec::of_collection(source, format!("a TU dataset of {count} graphs")), Vec::new());
    let nodes = graph.node_type(None);
    (graph.node_sets[nodes].count, graph.node_sets[nodes].counts_from_one) = (Some(graph_of.len()), true);
    let set = graph.add_edges([nodes; 2], None, Ends::Tu { edges, graphs: graphs.clone() }, None);
    graph.add_tensor("graph", Owner::Nodes(nodes), Content::Indices { path: graphs, first: 1, count });
    for (kind, name, owner) in [("node", "x", Owner::Nodes(nodes)), ("edge", "edge_attr", Owner::Edges(set))] {
        let (numbers, labels) =
            (files.numbers(&format!("_{kind}_attributes"))?, files.numbers(&format!("_{kind}_labels"))?);
        let mut one_hot = None;
        if let Some(file) = labels {
            one_hot = Some(one_hot_of(&file, progress)?).filter(|one_hot| one_hot.width() <= WIDEST_ONE_HOT);
            if one_hot.is_none() {
                notes.push(format!(
                    "the {kind} labels span over {WIDEST_ONE_HOT} values, and so are no part of {name:?}"
                ));
            }
            graph.add_tensor(format!("{kind}_labels"), owner, Content::Numbers { file, rows: None });
        }
        if numbers.is_some() || one_hot.is_some() {
            graph.add_tensor(name, owner, Content::Features { numbers, labels: one_hot });
        }
    }
    if let Some(file) = files.numbers("_graph_labels")? {
        file.integer_columns(progress)?;
        let content = match file.width {
            1 => Content::Classes { path: file.path, read: ReadAs::Number, rows: count },
            _ => Content::Numbers { file, rows: Some(count) },
        };
        graph.add_tensor("graph_label", Owner::Nothing, content);
    }
    if let Some(file) = files.numbers("_graph_attributes")? {
        graph.add_tensor("graph_attr", Owner::Nothing, Content::Numbers { file, rows: Some(count) });
    }

    if count > 1 {
        notes.push(format!("its {count} graphs are joined into one, and node tensor \"graph\" tells them apart"));
    }
    if !files.0.is_empty() {
        let names = Vec::from_iter(files.0.values().map(|path| format!("{:?}", files::name(path))));
        notes.push(format!("nothing was read from {}", List(&names)));
    }
    let reason = "a TU dataset lists an undirected edge in both directions";
    Ok(StatedGraph::of_graph(graph, notes).directed(EdgeDirection::AsListed, reason))
}

/// As in PyG, each column of labels spans the values from its least to its greatest.
fn one_hot_of(file: &NumberFile, progress: &Progress) -> Result<OneHot> {
    let columns = file.integer_columns(progress)?;
    let ranges = columns.iter().map(|column| if column.len() == 0 { 0..=0 } else { column.least..=column.greatest });
    Ok(OneHot { file: file.clone(), ranges: ranges.collect() })
}

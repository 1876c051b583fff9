//! What a folder means that DGL's `partition_graph` wrote: a JSON file, and a graph and features for each part.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::stated_graph::StatedGraph;
use crate::error::{Context, Error, List, Result};
use crate::import::arrays::{Array, dgl_tensors};
use crate::import::files;
use crate::import::imported::lazy_tensor::Owner;
use crate::import::spec::dgl_spec::{DglParts, count};
use crate::import::spec::graph_spec::{Content, Ends, GraphSpec};
use crate::schema::{MOST_PARTS, OWNERS};

const LARGEST: u64 = 256 << 20;
const TOP: u64 = 4096;

#[derive(Deserialize)]
struct Config {
    num_parts: usize,
    node_map: BTreeMap<String, Vec<[i64; 2]>>,
    edge_map: BTreeMap<String, Vec<[i64; 2]>>,
    /// The number of each type.
    ntypes: BTreeMap<String, usize>,
    etypes: BTreeMap<String, usize>,
    /// Among them, `part-0` and so on.
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct PartFiles {
    node_feats: PathBuf,
    edge_feats: PathBuf,
    part_graph: Option<PathBuf>,
}

fn text(path: &Path, most: u64) -> Result<String> {
    let mut bytes = Vec::new();
    files::open(path)?.file.take(most).read_to_end(&mut bytes).cannot_at("read", path)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into())
}

/// Whether a file is the JSON of a partition, by its first keys.
pub(super) fn is_config(path: &Path) -> bool {
    let has_keys = |top: String| top.contains("\"graph_name\"") && top.contains("\"halo_hops\"");
    files::split_name(&files::name(path)).1 == "json" && text(path, TOP).is_ok_and(has_keys)
}

/// The JSON files of the partitions in a folder.
pub(super) fn configs(folder: &Path) -> Vec<PathBuf> {
    files::list(folder).unwrap_or_default().into_iter().filter(|path| is_config(path)).collect()
}

fn config_path(source: &Path) -> Result<PathBuf> {
    if !source.is_dir() {
        return Ok(source.into());
    }
    match &configs(source)[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::bad_file(source, "it has no JSON file of DGL's partition_graph")),
        several => {
            let names = Vec::from_iter(several.iter().map(|path| files::name(path)));
            Err(Error::bad_file(source, format!("it has the partitions {}; name one of those files", List(&names))))
        }
    }
}

pub(super) fn stated_graph(source: &Path) -> Result<StatedGraph> {
    let path = config_path(source)?;
    let bad = |reason: String| Error::bad_file(&path, reason);
    let config: Config = serde_json::from_str(&text(&path, LARGEST)?)
        .map_err(|error| bad(format!("it is not as DGL's partition_graph writes it: {error}")))?;
    if !(1..=MOST_PARTS).contains(&config.num_parts) {
        return Err(bad(format!("a partition has from 1 to {MOST_PARTS} parts, not {}", config.num_parts)));
    }
    let part_files =
        (0..config.num_parts).map(|part| config.files_of(part)).collect::<Result<Vec<_>, _>>().map_err(bad)?;
    let (node_names, nodes) = ranges(&config.ntypes, &config.node_map, config.num_parts).map_err(bad)?;
    let (edge_names, edges) = ranges(&config.etypes, &config.edge_map, config.num_parts).map_err(bad)?;

    let root = path.with_file_name("");
    let mut graph = GraphSpec::of_collection(if source.is_dir() { source } else { &root }, "a partition of DGL's");
    for (name, ids) in node_names.iter().zip(&nodes) {
        let node_type = graph.node_type(Some(name));
        graph.node_sets[node_type].count = Some(ids.iter().map(count).sum());
        graph.add_tensor(OWNERS, Owner::AboutNodes(node_type), Content::Parts(ids.iter().map(count).collect()));
    }
    for (name, ids) in edge_names.iter().zip(&edges) {
        let (types, relation) = edge_type(name, &graph).map_err(bad)?;
        graph.add_edges(types, Some(relation), Ends::DglParts, Some(ids.iter().map(count).sum()));
    }
    let of_parts = |file: usize| Vec::from_iter(part_files.iter().map(|files| root.join(&files[file])));
    add_features(&mut graph, &of_parts(0), &node_names, &nodes, Owner::Nodes)?;
    add_features(&mut graph, &of_parts(1), &edge_names, &edges, Owner::Edges)?;
    graph.dgl_parts = Some(DglParts { graphs: of_parts(2), nodes, edges });
    let note = "nodes and edges have the IDs that partition_graph gave them; it saves no map to those from before";
    Ok(StatedGraph::of_graph(graph, vec![note.into()]))
}

impl Config {
    /// The node features, the edge features and the graph of a part.
    fn files_of(&self, part: usize) -> Result<[PathBuf; 3], String> {
        let name = format!("part-{part}");
        let entry = self.others.get(&name).ok_or_else(|| format!("it has no {name:?}"))?;
        let files = PartFiles::deserialize(entry).map_err(|error| format!("its {name:?} is damaged: {error}"))?;
        let only_pickled =
            "its graphs are only in GraphBolt's form, which is a pickle; partition with use_graphbolt=False";
        Ok([files.node_feats, files.edge_feats, files.part_graph.ok_or(only_pickled)?])
    }
}

type TypedRanges = (Vec<String>, Vec<Vec<Range<i64>>>);

/// The names of the types in the order of their numbers, and the IDs that each has in each part.
fn ranges(
    numbers: &BTreeMap<String, usize>,
    map: &BTreeMap<String, Vec<[i64; 2]>>,
    parts: usize,
) -> Result<TypedRanges, String> {
    let mut names = Vec::from_iter(numbers.keys().cloned());
    names.sort_by_key(|name| numbers[name]);
    let of_type = |name: &String| {
        let pairs =
            map.get(name).filter(|pairs| pairs.len() == parts && pairs[0][0] >= 0 && pairs.as_flattened().is_sorted());
        let pairs =
            pairs.ok_or_else(|| format!("it does not give {name:?} one ascending range of IDs for each part"))?;
        Ok(pairs.iter().map(|&[start, end]| start..end).collect())
    };
    let all = names.iter().map(of_type).collect::<Result<_, String>>()?;
    Ok((names, all))
}

fn edge_type<'a>(name: &'a str, graph: &GraphSpec) -> Result<([usize; 2], &'a str), String> {
    let (ends, relation) = match Vec::from_iter(name.split(':'))[..] {
        [source, relation, destination] => ([Some(source), Some(destination)], relation),
        _ => ([None; 2], name),
    };
    let types = graph.find_node_type(ends[0]).zip(graph.find_node_type(ends[1]));
    let unknown =
        || format!("its edge type {name:?} is not SOURCE:RELATION:DESTINATION of its node types, as since DGL 1.0");
    Ok((types.ok_or_else(unknown)?.into(), relation))
}

/// Adds the tensors in the parts' `files`, whose keys are `TYPE/NAME`.
fn add_features(
    graph: &mut GraphSpec,
    files: &[PathBuf],
    types: &[String],
    ids: &[Vec<Range<i64>>],
    owner_of: fn(usize) -> Owner,
) -> Result<()> {
    let of_parts = files.iter().map(|path| dgl_tensors(path)).collect::<Result<Vec<_>>>()?;
    let keys = BTreeMap::from_iter(
        files.iter().zip(&of_parts).flat_map(|(path, arrays)| arrays.keys().map(move |key| (key, path))),
    );
    for (key, first_path) in keys {
        let typed =
            types.iter().enumerate().filter_map(|(at, name)| Some((at, key.strip_prefix(name)?.strip_prefix('/')?)));
        let untyped =
            || Error::bad_file(first_path, format!("its tensor {key:?} is of no type that the JSON file has"));
        let (position, name) = typed.min_by_key(|(_, name)| name.len()).ok_or_else(untyped)?;
        let mut arrays = Vec::<Array>::new();
        for ((path, of_part), ids) in files.iter().zip(&of_parts).zip(&ids[position]) {
            let lacking = || Error::bad_file(path, format!("it lacks {key:?}, which {} has", first_path.display()));
            let array = of_part.get(key).ok_or_else(lacking)?;
            if array.rows() != Some(count(ids)) || arrays.first().is_some_and(|first| !first.has_rows_like(array)) {
                let reason = format!(
                    "its {key:?} has shape {:?}, and should have {} rows like the other parts'",
                    array.shape(),
                    count(ids)
                );
                return Err(Error::bad_file(path, reason));
            }
            arrays.push(array.clone());
        }
        // Nodes and edges may each have a `feat`, and in a homogeneous graph no type tells them apart.
        let is_taken = graph.is_homogeneous() && graph.tensors.iter().any(|tensor| tensor.name == name);
        graph.add_tensor(
            if is_taken { format!("edge_{name}") } else { name.into() },
            owner_of(position),
            Content::Stacked(arrays),
        );
    }
    Ok(())
}

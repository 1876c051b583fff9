//! Which of OGB's datasets a folder holds, and whether OGB's loader adds the reverses of its edges.
//!
//! A folder does not record that. It is `add_inverse_edge` in the `master.csv` files of the `ogb` package, as of 1.3.6.

use std::fs;
use std::path::Path;

use super::ogb_files::first_rows;
use crate::error::option_names::{DIRECTED, UNDIRECTED};
use crate::error::{Error, Result};
use crate::graph::unpaired_edges;
use crate::import::files;
use crate::import::options::Options;
use crate::import::spec::graph_spec::{Ends, GraphSpec};
use crate::import::spec::table_spec::EdgeDirection;
use crate::import::table::numeric;
use crate::progress::Progress;

/// The name of each dataset without the number of its version, the folders that its archives unpack to, and whether the
/// reverses are added. The first stands for all the sets of molecules.
const DATASETS: [(&str, &str, bool); 15] = [
    (MOLECULES, "bace bbbp chembl clintox esol freesolv hiv lipophilicity muv pcba sider tox21 toxcast", true),
    ("ogbg-ppa", "ogbg-ppi-medium", true),
    (CODE, "code2", false),
    ("ogbn-proteins", "proteins", true),
    ("ogbn-products", "products", true),
    ("ogbn-arxiv", "arxiv", false),
    ("ogbn-mag", "mag", false),
    ("ogbn-papers100m", "papers100m-bin", false),
    ("ogbl-ppa", "ppassoc", true),
    ("ogbl-collab", "collab", true),
    ("ogbl-ddi", "ddi", true),
    ("ogbl-citation", "citation-v2", false),
    ("ogbl-wikikg", "wikikg-v2", false),
    ("ogbl-biokg", "biokg", false),
    ("ogbl-vessel", "vessel", false),
];
const MOLECULES: &str = "ogbg-mol";
const CODE: &str = "ogbg-code";

pub(super) struct Dataset {
    /// As the folder has it.
    name: String,
    adds_reverses: bool,
}

impl Dataset {
    pub fn has_words_for_labels(&self) -> bool {
        self.name.starts_with(CODE)
    }
}

/// The dataset that the folder's release note names, or else its own name.
pub(super) fn identify(root: &Path) -> Option<Dataset> {
    let spelled = |text: &str| text.to_lowercase().replace('_', "-");
    let mut release = String::new();
    for path in files::list(root).iter().flatten().filter(|path| files::name(path).starts_with("RELEASE_")) {
        release.extend(first_rows(path).iter().flatten().take(1).map(|row| spelled(&row.cells.join(" ")) + " "));
    }
    let folder = spelled(&files::name(&fs::canonicalize(root).unwrap_or_default()));
    let unpacked = || {
        let (name, _, adds_reverses) =
            DATASETS.into_iter().find(|(_, folders, _)| folders.split(' ').any(|f| f == folder))?;
        let name = if name == MOLECULES { format!("{name}{folder}") } else { name.into() };
        // A release note with another name is that of a user's own dataset.
        if release.contains("ogb") { None } else { Some(Dataset { name, adds_reverses }) }
    };
    named_in(&release).or_else(|| named_in(&folder)).or_else(unpacked)
}

fn named_in(text: &str) -> Option<Dataset> {
    DATASETS.into_iter().find_map(|(name, _, adds_reverses)| {
        let rest = &text[text.find(name)? + name.len()..];
        let ending = rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        let is_meant = name == MOLECULES || ending.bytes().all(|byte| byte.is_ascii_digit());
        is_meant.then(|| Dataset { name: format!("{name}{ending}"), adds_reverses })
    })
}

/// Which edges of a folder in a CSV layout go both ways, and why.
pub(super) fn direction(
    root: &Path,
    dataset: Option<Dataset>,
    graph: &GraphSpec,
    options: &Options,
) -> Result<(EdgeDirection, String)> {
    let reason = match dataset {
        Some(Dataset { name, adds_reverses: true }) => {
            return Ok((EdgeDirection::Doubled, format!("OGB's loader adds the reverses for {name}")));
        }
        Some(Dataset { name, .. }) => format!("OGB's loader does so for {name}"),
        None if options.directed || options.undirected => String::new(),
        None if graph.edge_sets.iter().any(|set| set.types[0] != set.types[1]) => {
            "OGB's loader can add no reverses between two node types".into()
        }
        None if is_symmetric(graph, &options.progress)? => "each has its reverse already".into(),
        None => {
            let reason = format!(
                "neither its name nor a RELEASE file says which OGB dataset it is, so it may hold a directed graph, as \
                 ogbn-arxiv does, or list each edge of an undirected one once, as ogbn-products does; pass {DIRECTED} \
                 or {UNDIRECTED}"
            );
            return Err(Error::bad_file(root, reason));
        }
    };
    Ok((EdgeDirection::AsListed, reason))
}

/// Whether every edge has a reverse in its own graph.
fn is_symmetric(graph: &GraphSpec, progress: &Progress) -> Result<bool> {
    for set in &graph.edge_sets {
        let Ends::Csv(path) = &set.ends else { continue };
        let nodes = graph.node_sets[set.types[0]].count.unwrap_or(0);
        let ends = numeric::lists(path, 0, [nodes; 2], progress)?;
        let mut edges = 0;
        let graph_ends = Vec::from_iter(set.per_graph.iter().map(|&count| {
            edges += count as usize;
            edges
        }));
        let graph_of = |edge: usize| graph_ends.partition_point(|&end| end <= edge);
        let by_graph = |a, b| graph_of(a).cmp(&graph_of(b));
        if unpaired_edges(nodes, [ends[0].ids(), ends[1].ids()], by_graph, progress)?.count() > 0 {
            return Ok(false);
        }
    }
    Ok(true)
}

//! The options of `hivemem sample` that choose another method than neighbour sampling.

use hivemem::{LoaderBuilder, Result, binding};
use serde::Serialize;
use serde_json::json;

/// As JSON, these are the library's options, which refuses any that the method lacks.
#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Other methods")]
pub struct Methods {
    /// Sample by this method, and not by neighbours
    #[arg(long, conflicts_with_all = ["links", "fanout"])]
    method: Option<Method>,

    /// For clusters, the node tensor that numbers the parts; the batch size counts them [default: the partition]
    #[arg(long, value_name = "TENSOR", requires = "method")]
    parts: Option<String>,

    /// What GraphSAINT draws, as often as the batch size says [default: nodes]
    #[arg(long, value_name = "WHAT", value_parser = ["nodes", "edges", "walks"], requires = "method")]
    draw: Option<String>,

    /// The batches in an epoch of GraphSAINT [default: 1]
    #[arg(long, value_name = "N", requires = "method")]
    steps: Option<usize>,

    /// Estimate GraphSAINT's norms from so many times the graph's nodes
    #[arg(long, value_name = "N", requires = "method")]
    coverage: Option<usize>,

    /// ShaDow's hops [default: 2]
    #[arg(long, value_name = "N", requires = "method")]
    depth: Option<usize>,

    /// ShaDow's most neighbours of each node; -1 takes all [default: 10]
    #[arg(long, value_name = "N", requires = "method", allow_negative_numbers = true)]
    neighbors: Option<i64>,

    /// HGT's most nodes of each type, for each hop
    #[arg(long, value_name = "N,...", value_delimiter = ',', requires = "method")]
    samples: Option<Vec<usize>>,

    /// Those of one node type, as in paper=512,512
    #[arg(long, value_name = "TYPE=N,...", value_parser = samples_of, requires = "method")]
    samples_of: Option<Vec<(String, Vec<usize>)>>,

    /// The steps of a walk [default: 20, but GraphSAINT needs it]
    #[arg(long, value_name = "N", requires = "method")]
    walk_length: Option<usize>,

    /// The nodes in a window of a walk [default: all]
    #[arg(long, value_name = "N", requires = "method")]
    context_size: Option<usize>,

    /// The walks from each seed [default: 1]
    #[arg(long, value_name = "N", requires = "method")]
    walks_per_node: Option<usize>,

    /// The walks to random nodes, for each walk [default: 1]
    #[arg(long, value_name = "N", requires = "method")]
    negative_walks: Option<usize>,

    /// Node2Vec weighs a step back by 1/P [default: 1]
    #[arg(long, value_parser = finite, requires = "method", allow_negative_numbers = true)]
    p: Option<f64>,

    /// Node2Vec weighs a step away by 1/Q [default: 1]
    #[arg(long, value_parser = finite, requires = "method", allow_negative_numbers = true)]
    q: Option<f64>,

    /// The edge types that MetaPath2Vec follows in turn
    #[arg(long, value_name = "TYPE,...", value_delimiter = ',', requires = "method")]
    metapath: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Clusters,
    GraphSaint,
    Shadow,
    Hgt,
    Node2vec,
    Metapath2vec,
}

fn samples_of(text: &str) -> Result<(String, Vec<usize>), &'static str> {
    let shape = "it must look like paper=512,512";
    let (node_type, hops) = text.rsplit_once('=').ok_or(shape)?;
    let samples = hops.split(',').map(|hop| hop.trim().parse().map_err(|_| shape));
    Ok((node_type.into(), samples.collect::<Result<_, _>>()?))
}

fn finite(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or("it must be a finite number")
}

impl Methods {
    pub fn is_chosen(&self) -> bool {
        self.method.is_some()
    }

    pub fn starts_from_nodes(&self) -> bool {
        !matches!(self.method, Some(Method::Clusters | Method::GraphSaint))
    }

    /// The name of the tensor that the method reads.
    pub fn tensor(&self) -> &Option<String> {
        &self.parts
    }

    /// Chooses the method. `replace` is one of its options, where it has such.
    pub fn apply<'a, K>(&self, loader: LoaderBuilder<'a, K>, replace: bool) -> Result<LoaderBuilder<'a, K>> {
        let mut options = json!(self);
        options["replace"] = json!(replace.then_some(true));
        options.as_object_mut().into_iter().for_each(|options| options.retain(|_, value| !value.is_null()));
        binding::with_json(loader, &options.to_string())
    }
}

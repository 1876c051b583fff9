//! The options of `hivemem sample` that say what is sampled.

use hivemem::{
    Dataset, Direction, Error, Exclude, Key, LinkNeighborLoader, LinkNeighborLoaderBuilder, LoaderBuilder, Negatives,
    NeighborLoader, NeighborLoaderBuilder, Result, SubgraphType, TemporalStrategy,
};

use crate::sample_methods::Methods;

/// Whether `text` is the tensor's name, with or without its type.
pub fn is_named(key: &Key, text: &str) -> bool {
    key.name() == text || *key == crate::import::key(text)
}

#[derive(clap::Args)]
#[command(next_help_heading = "What to sample")]
pub struct Modes {
    /// The most neighbours of each node, for each hop from the seeds outwards; -1 takes all
    #[arg(long, value_name = "N,...", default_value = "15,10,5", value_parser = fanout, allow_hyphen_values = true)]
    fanout: Fanout,

    /// The fanout of one edge type, as in author:writes:paper=5,5,0
    #[arg(long, value_name = "TYPE=N,...", value_parser = fanout_of)]
    fanout_of: Vec<(String, Fanout)>,

    /// The tensor that holds the seeds, such as train_idx or paper/train_idx, as IDs or a boolean mask [default: all of their type]
    #[arg(long, value_name = "TENSOR")]
    seeds: Option<String>,

    /// The seeds' node type or, with --links, edge type [default: that of --seeds, or the only one]
    #[arg(long, value_name = "TYPE")]
    seed_type: Option<String>,

    /// Follow the edges that enter a node, or those that leave it
    #[arg(long, default_value = "in")]
    direction: Followed,

    /// Sample with replacement
    #[arg(long)]
    replace: bool,

    /// Sample in proportion to this edge tensor
    #[arg(long, value_name = "TENSOR")]
    weights: Option<String>,

    /// Sample by LABOR, which gives fewer nodes
    #[arg(long)]
    labor: bool,

    /// Give each seed a subgraph of its own
    #[arg(long)]
    disjoint: bool,

    /// Which edges a batch has
    #[arg(long, value_name = "TYPE", default_value = "directional")]
    subgraph_type: Subgraph,

    /// Sample nothing that is later than its seed, by the tensors of this name, such as time and node_time
    #[arg(long, value_name = "TENSOR")]
    time: Option<String>,

    /// The tensor that holds the seeds' times [default: their own]
    #[arg(long, value_name = "TENSOR", requires = "time")]
    seed_times: Option<String>,

    /// Take random edges, or the latest
    #[arg(long, value_name = "STRATEGY", default_value = "uniform", requires = "time")]
    temporal_strategy: Strategy,

    /// Leave out what is at the seed's very time
    #[arg(long, requires = "time")]
    strictly_before: bool,

    /// Leave out what is older than the seed by more than this, in the unit of the times
    #[arg(long, value_name = "LENGTH", requires = "time")]
    time_window: Option<f64>,

    /// Start from edges; --seeds may also hold pairs of nodes, in the shape [2, N]
    #[arg(long)]
    pub links: bool,

    /// Draw so many random pairs for each seed link
    #[arg(long, value_name = "RATIO", requires = "links", group = "drawn", allow_negative_numbers = true)]
    negatives: Option<f64>,

    /// Draw so many random destinations for each seed link
    #[arg(long, value_name = "N", requires = "links", group = "drawn", allow_negative_numbers = true)]
    triplets: Option<usize>,

    /// Draw no negative that is an edge
    #[arg(long, requires = "drawn")]
    reject_true_edges: bool,

    /// Which edges to keep out of a batch; the answers are the seed links and their reverses
    #[arg(long, value_name = "WHICH", default_value = "answers", requires = "links")]
    exclude: Excluded,

    /// Two edge types that have the reverses of each other's edges, as in user:buys:item=item:bought_by:user
    #[arg(long, value_name = "TYPE=TYPE", value_parser = reverse_types)]
    reverse_types: Vec<[String; 2]>,

    #[command(flatten)]
    pub methods: Methods,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Followed {
    In,
    Out,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Strategy {
    Uniform,
    Last,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subgraph {
    Directional,
    Bidirectional,
    Induced,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Excluded {
    Answers,
    Nothing,
    Seeds,
    SeedsAndReverses,
}

#[derive(Clone)]
struct Fanout(Vec<i64>);

fn fanout(text: &str) -> Result<Fanout, String> {
    let hop = |text: &str| match text.trim().parse() {
        Ok(most @ -1..) => Ok(most),
        _ => Err(format!("{text:?} is not a number of neighbours, or -1 for all; a fanout looks like 15,10,5")),
    };
    text.split(',').map(hop).collect::<Result<_, _>>().map(Fanout)
}

fn fanout_of(text: &str) -> Result<(String, Fanout), String> {
    let (edge_type, hops) = text.rsplit_once('=').ok_or("it must look like author:writes:paper=15,10,5")?;
    Ok((edge_type.into(), fanout(hops)?))
}

fn reverse_types(text: &str) -> Result<[String; 2], String> {
    let (one, other) = text.split_once('=').ok_or("it must look like user:buys:item=item:bought_by:user")?;
    Ok([one.into(), other.into()])
}

impl Modes {
    /// Whether this is the name that the nodes' times may have beside the edges'.
    pub fn is_node_time(&self, key: &Key) -> bool {
        self.time.is_some() && key.name().strip_prefix("node_") == self.time.as_deref()
    }

    /// The names of the tensors that sampling reads.
    pub fn tensors(&self) -> impl Iterator<Item = &str> {
        [&self.seeds, &self.weights, &self.time, &self.seed_times, self.methods.tensor()]
            .into_iter()
            .filter_map(Option::as_deref)
    }

    pub fn nodes<'a>(&self, data: &'a Dataset) -> Result<NeighborLoaderBuilder<'a>> {
        let types = data.graph().schema().node_types().iter().map(|t| t.name.clone());
        let loader = self.apply(NeighborLoader::builder(data), data, types.collect())?;
        Ok(match self.key(&self.seeds, data)? {
            Some(key) => loader.seeds(key),
            None => loader,
        })
    }

    pub fn links<'a>(&self, data: &'a Dataset) -> Result<LinkNeighborLoaderBuilder<'a>> {
        let types = data.graph().schema().edge_types().iter().map(|t| t.name());
        let mut loader = self.apply(LinkNeighborLoader::builder(data), data, types.collect())?;
        if let Some(key) = self.key(&self.seeds, data)? {
            // Any other table is refused as pairs, which says what shape those have.
            let tensor = data.tensor(&key)?;
            let are_pairs = tensor.row_len() > 1 || tensor.dtype().is_integer() && matches!(tensor.shape(), [2, _]);
            loader = if are_pairs { loader.edge_label_index(key) } else { loader.seeds(key) };
        }
        if let Some(negatives) = self.negatives.map(Negatives::binary).or(self.triplets.map(Negatives::triplet)) {
            loader = loader.negatives(negatives.reject_true_edges(self.reject_true_edges));
        }
        Ok(loader.exclude(match self.exclude {
            Excluded::Answers => Exclude::Answers,
            Excluded::Nothing => Exclude::Nothing,
            Excluded::Seeds => Exclude::Seeds,
            Excluded::SeedsAndReverses => Exclude::SeedsAndReverses,
        }))
    }

    /// All the options but the seeds, which are of one of `types`.
    fn apply<'a, K>(
        &self,
        mut loader: LoaderBuilder<'a, K>,
        data: &Dataset,
        types: Vec<String>,
    ) -> Result<LoaderBuilder<'a, K>> {
        for (edge_type, fanout) in &self.fanout_of {
            loader = loader.fanout_of(edge_type, fanout.0.clone());
        }
        for [one, other] in &self.reverse_types {
            loader = loader.reverse_types(one, other);
        }
        let only_type = if let [only] = &types[..] { Some(only) } else { None };
        if let Some(name) = self.seed_type.as_ref().or(only_type) {
            loader = loader.seed_type(name);
        }
        if let Some(name) = &self.weights {
            loader = loader.weights(name);
        }
        if let Some(name) = &self.time {
            loader = loader.time(name);
        }
        if let Some(key) = self.key(&self.seed_times, data)? {
            loader = loader.seed_times(key);
        }
        let loader = match self.methods.is_chosen() {
            true => self.methods.apply(loader, self.replace)?,
            false => loader.fanout(self.fanout.0.clone()).replace(self.replace),
        };
        Ok(loader
            .direction(match self.direction {
                Followed::In => Direction::In,
                Followed::Out => Direction::Out,
            })
            .labor(self.labor)
            .disjoint(self.disjoint)
            .temporal_strategy(match self.temporal_strategy {
                Strategy::Uniform => TemporalStrategy::Uniform,
                Strategy::Last => TemporalStrategy::Last,
            })
            .strictly_before(self.strictly_before)
            .time_window(self.time_window)
            .subgraph_type(match self.subgraph_type {
                Subgraph::Directional => SubgraphType::Directional,
                Subgraph::Bidirectional => SubgraphType::Bidirectional,
                Subgraph::Induced => SubgraphType::Induced,
            }))
    }

    /// The one tensor of this name or, of several, that of the seeds' type.
    fn key(&self, name: &Option<String>, data: &Dataset) -> Result<Option<Key>> {
        let Some(name) = name else { return Ok(None) };
        let mut keys = Vec::from_iter(data.store().tensors().map(|info| info.key).filter(|key| is_named(key, name)));
        match keys.iter().position(|key| keys.len() == 1 || key.group() == self.seed_type.as_deref()) {
            Some(position) => Ok(Some(keys.swap_remove(position))),
            None => Err(Error::invalid(format!("several types have a tensor {name:?}; choose one with --seed-type"))),
        }
    }
}

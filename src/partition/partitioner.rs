//! The partitioner: its options, and the steps that it runs for each method.

use std::collections::BTreeSet;
use std::path::Path;

use super::balance::Assignment;
use super::multilevel::Multilevel;
use super::undirected::{Relation, Undirected};
use super::weights::Weights;
use super::{Method, Partition, SCRATCH, goals, plain};
use crate::dataset::{Dataset, OpenOptions};
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel;
use crate::progress::Progress;
use crate::random;
use crate::schema::{Key, MOST_PARTS};
use crate::store::folder::{self, Save, SaveKind};

const MOST_NODES: usize = i32::MAX as usize;
const MOST_THREADS: usize = 256;
/// Up to this many nodes and edges together, `Auto` is `Metis`, which then takes a few seconds.
const METIS_UP_TO: usize = 4_000_000;

/// Divides the nodes of a graph into parts of nearly equal size, with few edges between them.
///
/// No part has over 3% more nodes than the mean, unless the mean rounded up is more than that, and
/// none is empty. An edge belongs to its destination's part. No node or edge gets a new ID.
///
/// ```
/// use hivemem::{Communities, Partitioner};
///
/// let mut data = Communities::new().nodes(2000).generate()?;
/// let partition = Partitioner::new(4).balance("train_idx").partition(&mut data)?;
/// assert!(partition.cut < data.graph().num_edges() / 4 && partition.nodes.imbalance() <= 1.03);
/// assert_eq!(data.partition_book()?.map(|book| book.parts()), Some(4));
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Partitioner {
    parts: usize,
    method: Method,
    tensors: Vec<Key>,
    balance_edges: bool,
    random_seed: u64,
    threads: usize,
    progress: Progress,
}

impl Partitioner {
    /// A partitioner into so many parts, from 1 to 32,767.
    pub fn new(parts: usize) -> Self {
        Self {
            parts,
            method: Method::Auto,
            tensors: Vec::new(),
            balance_edges: false,
            random_seed: 0,
            threads: parallel::ALL_CORES,
            progress: Progress::default(),
        }
    }

    /// How to choose the parts. The default is [`Method::Auto`].
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Also balances the members of a tensor, such as the training nodes. It holds node IDs, or is a
    /// boolean mask of nodes or of edges. Each call adds one, and a name with no group stands for
    /// the tensor of that name in each type that has one.
    pub fn balance(mut self, tensor: impl Into<Key>) -> Self {
        self.tensors.push(tensor.into());
        self
    }

    /// Whether to balance the number of edges too. The default is not to.
    pub fn balance_edges(self, balance_edges: bool) -> Self {
        Self { balance_edges, ..self }
    }

    /// The same seed gives the same parts, on any number of threads. The default is 0.
    pub fn random_seed(self, random_seed: u64) -> Self {
        Self { random_seed, ..self }
    }

    /// How many threads to use. The default, 0, is one for each core. METIS itself uses one.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Where to report progress.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Partitions a dataset, and records the owners in it in place of any earlier ones.
    pub fn partition(&self, data: &mut Dataset) -> Result<Partition> {
        let graph = &data.graph().clone();
        let method = self.check(graph)?;
        let threads = if self.threads == parallel::ALL_CORES { parallel::cores() } else { self.threads };
        let threads = threads.min(MOST_THREADS);
        let relations = Relation::all(graph)?;
        let tensors = goals::resolve(&self.tensors, data.store().tensors().map(|info| info.key).collect())?;
        let weights = goals::weights(data, &relations, &tensors, self.balance_edges)?;
        let owners = self.owners(graph, &relations, &weights, method, threads)?;
        data.set_owners(owners.iter().map(|&owner| owner as i16))?;
        let book = data.partition_book()?.expect("the owners have just been recorded");
        Partition::measure(tensors, method, book, &relations, &weights, &owners, threads)
    }

    /// Partitions a saved dataset, and records the owners in its folder in place of any earlier ones.
    ///
    /// It loads only the graph and the tensors to balance, and rewrites no other file. However it
    /// ends, the folder holds either the old owners or the new.
    pub fn partition_folder(&self, folder: impl AsRef<Path>) -> Result<Partition> {
        self.partition_folder_and(folder.as_ref(), |_| Ok(()))
    }

    /// Like [`partition_folder`](Self::partition_folder), but the folder changes only if `first` succeeds.
    pub(crate) fn partition_folder_and(
        &self,
        folder: &Path,
        first: impl FnOnce(&Partition) -> Result<()>,
    ) -> Result<Partition> {
        let keys = folder::read(folder, |saved| Ok(saved.tensors().map(|info| info.key.clone()).collect()))?;
        let tensors = BTreeSet::from_iter(goals::resolve(&self.tensors, keys)?);
        let options = OpenOptions::new().filter(|info| tensors.contains(&info.key));
        let mut data = options.progress(self.progress.clone()).open(folder)?;
        let save = Save::begin(folder, SaveKind::Amendment, &data.store().origin, false)?;
        let partition = self.partition(&mut data)?;
        first(&partition)?;
        save.finish(None, &data.store().entries, &data.owner_keys(), &Progress::default())?;
        Ok(partition)
    }

    /// The method to use, if the options suit the graph.
    fn check(&self, graph: &Graph) -> Result<Method> {
        let (parts, nodes) = (self.parts, graph.num_nodes());
        let method = match self.method {
            Method::Auto if nodes + graph.num_edges() <= METIS_UP_TO => Method::Metis,
            Method::Auto => Method::Clustered,
            method => method,
        };
        let reason = match method {
            _ if parts > nodes => format!("there are more parts than nodes: {parts} parts, and {nodes} nodes"),
            _ if !(1..=MOST_PARTS).contains(&parts) => {
                format!("there may be from 1 to {MOST_PARTS} parts, not {parts}")
            }
            _ if nodes > MOST_NODES => format!("up to {MOST_NODES} nodes can be partitioned, and there are {nodes}"),
            Method::Range if self.balance_edges || !self.tensors.is_empty() => {
                "the range method balances the number of nodes alone; choose another to balance more".into()
            }
            Method::Metis | Method::Clustered if !cfg!(feature = "metis") => {
                format!("the {method} method needs hivemem's metis feature, which this build lacks")
            }
            _ => return Ok(method),
        };
        Err(Error::bad_argument(reason))
    }

    fn owners(
        &self,
        graph: &Graph,
        relations: &[Relation],
        weights: &Weights,
        method: Method,
        threads: usize,
    ) -> Result<Buffer<u32>> {
        let (parts, nodes, key) = (self.parts, graph.num_nodes(), random::key([self.random_seed]));
        let (undirected, mut owners);
        if parts == 1 || matches!(method, Method::Random | Method::Range) {
            (undirected, owners) = (Undirected::edgeless(nodes)?, Buffer::zeroed(nodes, SCRATCH)?);
            plain::ranges(graph.schema().node_types(), parts, &mut owners);
            if method == Method::Random {
                plain::shuffle(graph.schema().node_types(), key, &mut owners);
            }
        } else {
            let multilevel = Multilevel { parts, key, threads, progress: &self.progress };
            let cut = if method == Method::Metis { Multilevel::direct } else { Multilevel::clustered };
            undirected = Undirected::of(relations, nodes, threads)?;
            owners = cut(&multilevel, &undirected, weights)?;
        }
        Assignment::new(&undirected, weights, &mut owners, parts)?.settle()?;
        Ok(owners)
    }
}

//! The seeds of a batch that a caller asks for.

use crate::kernel::Element;
use crate::sample::SeedRows;

/// The seeds for [`Loader::sample`](crate::Loader::sample). A list of IDs converts to one.
///
/// ```
/// use hivemem::{Dataset, Domain, Graph, NeighborLoader, SampleRequest, Tensor};
///
/// let mut data = Dataset::new(Graph::from_edges(3, &[1, 2], &[0, 0])?);
/// data.insert("time", Domain::Edge, Tensor::frozen(&[2], &[10i64, 20])?)?;
/// let loader = NeighborLoader::builder(&data).fanout([-1]).time("time").build()?;
/// assert_eq!(loader.sample(SampleRequest::new(&[0]).times(&[15]))?.n_id(), [0, 1]);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SampleRequest {
    pub(super) seeds: RequestedSeeds,
    pub(super) times: Option<SeedRows>,
    pub(super) random_seed: Option<u64>,
}

#[derive(Clone, Debug)]
pub(super) enum RequestedSeeds {
    Ids(Vec<i64>),
    Pairs([Vec<i64>; 2]),
}

impl SampleRequest {
    /// Nodes or, for a link loader, edges, of the loader's seed type.
    pub fn new(ids: &[i64]) -> Self {
        ids.to_vec().into()
    }

    /// For a link loader, pairs of nodes, which need not be edges.
    pub fn pairs(sources: &[i64], destinations: &[i64]) -> Self {
        Self { seeds: RequestedSeeds::Pairs([sources.into(), destinations.into()]), times: None, random_seed: None }
    }

    /// A time for each seed, for a loader that samples by [time](crate::LoaderBuilder::time). By default a node or an
    /// edge has the time that it would have as a seed of an epoch.
    pub fn times<T: Element>(self, times: &[T]) -> Self {
        let times = SeedRows { dtype: T::DTYPE, shape: vec![times.len()], bytes: bytemuck::cast_slice(times).into() };
        Self { times: Some(times), ..self }
    }

    /// Makes the batch follow from this number, the seeds and the loader's options alone. By default each request draws
    /// afresh.
    pub fn random_seed(self, random_seed: u64) -> Self {
        Self { random_seed: Some(random_seed), ..self }
    }
}

impl From<Vec<i64>> for SampleRequest {
    fn from(ids: Vec<i64>) -> Self {
        Self { seeds: RequestedSeeds::Ids(ids), times: None, random_seed: None }
    }
}

impl From<&Vec<i64>> for SampleRequest {
    fn from(ids: &Vec<i64>) -> Self {
        Self::new(ids)
    }
}

impl From<&[i64]> for SampleRequest {
    fn from(ids: &[i64]) -> Self {
        Self::new(ids)
    }
}

impl<const N: usize> From<[i64; N]> for SampleRequest {
    fn from(ids: [i64; N]) -> Self {
        Self::new(&ids)
    }
}

impl<const N: usize> From<&[i64; N]> for SampleRequest {
    fn from(ids: &[i64; N]) -> Self {
        Self::new(ids)
    }
}

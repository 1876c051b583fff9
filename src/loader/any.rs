//! A loader of either kind, for the bindings.

use super::{Loader, LoaderBuilder};
use crate::error::Result;
use crate::group::Membership;
use crate::schema::Key;

/// A loader whose seeds may be nodes or links.
pub type AnyLoader = Loader<()>;

/// Gives a function that builds the loader on any thread. Its epochs end when `group` fails, and it reuses the
/// buffers of `earlier`.
pub fn build_later<K>(
    builder: LoaderBuilder<K>,
    group: Option<&Membership>,
    earlier: Option<&AnyLoader>,
) -> impl FnOnce() -> Result<AnyLoader> + Send + use<K> {
    let (data, mut options, earlier) = (builder.data.clone(), builder.options, earlier.map(Loader::handle));
    options.delivery.group = group.map(Membership::poison);
    move || LoaderBuilder { data: &data, options, earlier }.build()
}

/// The keys of [`Batch::tensors`](super::Batch::tensors), in its order.
pub fn gathered(loader: &AnyLoader) -> impl Iterator<Item = &Key> {
    let sources = loader.0.sources.iter();
    sources.filter(|source| source.rows_of.is_of_the_graph()).map(|source| &source.key)
}

/// The position of the seeds' node type, or of their sources'.
pub fn seed_node_type(loader: &AnyLoader) -> usize {
    loader.0.recipe.node_type
}

//! Loaders and their epochs.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;

use hivemem::{DType, Epoch, LinkNeighborLoader, Loader, NeighborLoader, SampleRequest, SamplerProgram, binding};

use crate::arguments::{Output, handle, optional_handle};
use crate::array::hivemem_dtype;
use crate::batch::hivemem_batch;
use crate::dataset::hivemem_dataset;
use crate::guarded::{Guarded, free_unused};
use crate::loader_options::{hivemem_link_options, hivemem_loader_options};
use crate::status::{free, guard, hivemem_status};

/// Samples the neighbourhoods of seeds into mini-batches, and gathers their rows. A batch depends on the random seed,
/// the epoch and its seeds, and never on workers or ranks.
pub struct hivemem_loader(Loader<()>);

/// What else hivemem_loader_sample may be told.
#[repr(C)]
pub struct hivemem_sample_options {
    size: usize,
    /// In a link loader, a destination for each seed. The seeds are then the sources of pairs, which need not be edges.
    destinations: *const i64,
    /// For a loader that samples by time, a time for each seed. The default is each node's or edge's own.
    times: *const c_void,
    /// Of the times. The default is HIVEMEM_I64.
    time_dtype: MaybeUninit<hivemem_dtype>,
    /// Makes the batch follow from this number, the seeds and the loader's options alone. With 0 it draws afresh.
    random_seed: u64,
}

/// The batches of one epoch.
pub struct hivemem_epoch(Guarded<Epoch>);

/// A loader whose seeds are nodes. No worker starts until an epoch does.
///
/// Ownership: the caller frees `*out`, which keeps what it needs of the dataset and the options. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_node_loader(
    dataset: Option<&hivemem_dataset>,
    options: *const hivemem_loader_options,
    out: Option<&mut MaybeUninit<*mut hivemem_loader>>,
) -> hivemem_status {
    guard(|| {
        let data = need!(dataset)?.data.read()?;
        let (loader, out) = (NeighborLoader::builder(&data), need!(out)?);
        let options = required_options!(options)?;
        // SAFETY: the options are the caller's.
        let loader = unsafe { options.apply_json(options.apply(loader)?) }?;
        out.set(handle(hivemem_loader(binding::of_any_kind(&loader.build()?))))
    })
}

/// A loader whose seeds are links. `links` may be NULL.
///
/// Ownership: the caller frees `*out`, which keeps what it needs of the dataset and the options. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_link_loader(
    dataset: Option<&hivemem_dataset>,
    options: *const hivemem_loader_options,
    links: *const hivemem_link_options,
    out: Option<&mut MaybeUninit<*mut hivemem_loader>>,
) -> hivemem_status {
    guard(|| {
        let data = need!(dataset)?.data.read()?;
        let (loader, links, out) = (LinkNeighborLoader::builder(&data), options!(links)?, need!(out)?);
        let options = required_options!(options)?;
        // SAFETY: the options are the caller's.
        let loader = unsafe { options.apply_json(links.apply(options.apply(loader)?)?) }?;
        out.set(handle(hivemem_loader(binding::of_any_kind(&loader.build()?))))
    })
}

/// Call this at the top of `main`, in a program whose loaders use `processes`. In a sampler process it serves the
/// loader and exits. In any other it returns at once.
///
/// Ownership: none. Threads: the main one.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_sampler_enter() -> hivemem_status {
    guard(|| {
        SamplerProgram::enter();
        Ok(())
    })
}

/// The number of batches in an epoch. It is the same for every shard.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_loader_len(
    loader: Option<&hivemem_loader>,
    out: Option<&mut MaybeUninit<usize>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(loader)?.0.len()))
}

/// Totals since a loader was made, over those of its tensors that are on disk.
#[repr(C)]
pub struct hivemem_loader_statistics {
    /// The rows that batches have needed, those that were prepared ahead too.
    rows: u64,
    /// Those of them that are kept in memory.
    hits: u64,
    /// The share of the rows that were hits. It is 1 if there were no rows.
    hit_rate: f64,
    /// What has been read from files for the others.
    bytes_read: u64,
    /// The memory that the tensors' kept rows take.
    resident_bytes: u64,
    /// The memory that those, and the rows that are read ahead, may take.
    memory_budget: u64,
}

/// The hit rate and the bytes read so far.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_loader_get_statistics(
    loader: Option<&hivemem_loader>,
    out: Option<&mut MaybeUninit<hivemem_loader_statistics>>,
) -> hivemem_status {
    guard(|| {
        let (statistics, out) = (need!(loader)?.0.statistics(), need!(out)?);
        let hivemem::LoaderStatistics { rows, hits, bytes_read, resident_bytes, memory_budget, .. } = statistics;
        let hit_rate = statistics.hit_rate();
        out.set(hivemem_loader_statistics { rows, hits, hit_rate, bytes_read, resident_bytes, memory_budget })
    })
}

/// The batches of epoch `number` from step `first` on, which is 0 unless the epoch is resumed.
///
/// Ownership: the caller frees `*out`, which may outlast `loader`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_loader_epoch(
    loader: Option<&hivemem_loader>,
    number: u64,
    first: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_epoch>>,
) -> hivemem_status {
    guard(|| {
        let epoch = need!(loader)?.0.epoch_from(number, first);
        need!(out)?.set(handle(hivemem_epoch(Guarded::new("the epoch", epoch))))
    })
}

/// Makes one batch on this thread, for serving or for a schedule of your own. The seeds `ids` are nodes or, in a link
/// loader, edges. Its cost follows the batch, and not the graph. `options` may be NULL.
///
/// Ownership: the caller frees `*out`, which may outlast `loader`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_loader_sample(
    loader: Option<&hivemem_loader>,
    ids: *const i64,
    len: usize,
    options: *const hivemem_sample_options,
    out: Option<&mut MaybeUninit<*mut hivemem_batch>>,
) -> hivemem_status {
    guard(|| {
        let (loader, ids, options, out) = (need!(loader)?, list!(ids, len)?, options!(options)?, need!(out)?);
        let mut request = match options.destinations.is_null() {
            true => SampleRequest::new(ids),
            false => SampleRequest::pairs(ids, list!(options.destinations, len)?),
        };
        if !options.times.is_null() {
            // SAFETY: C has passed an `int32_t`.
            let has_dtype = unsafe { options.time_dtype.as_ptr().cast::<i32>().read() } != 0;
            let dtype = if has_dtype { hivemem_dtype::read(options.time_dtype)? } else { DType::I64 };
            request = binding::with_times(request, elements!(dtype, options.times, len)?)?;
        }
        if options.random_seed != 0 {
            request = request.random_seed(options.random_seed);
        }
        out.set(handle(hivemem_batch(Arc::new(loader.0.sample(request)?))))
    })
}

/// Ownership: frees `loader`. Its epochs and batches stay valid. Threads: exclusive `loader`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_loader_free(loader: Option<Box<hivemem_loader>>) {
    free(loader);
}

/// The next batch, or NULL once the epoch has ended, as it does after an error. Any number of batches may be held.
///
/// Ownership: the caller frees `*out`, which may outlast `epoch`.
/// Threads: exclusive `epoch`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_epoch_next(
    epoch: *mut hivemem_epoch,
    out: Option<&mut MaybeUninit<*mut hivemem_batch>>,
) -> hivemem_status {
    guard(|| {
        need!(out)?.set(optional_handle(
            need_changing!(epoch)?.0.write()?.next().transpose()?.map(Arc::new).map(hivemem_batch),
        ))
    })
}

/// Waits for up to so many seconds until hivemem_epoch_next need not wait, and says whether that is so.
///
/// Ownership: none. Threads: as for hivemem_epoch_next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_epoch_wait(
    epoch: *mut hivemem_epoch,
    seconds: f64,
    out: Option<&mut MaybeUninit<bool>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need_changing!(epoch)?.0.write()?.wait(binding::seconds(seconds, "the timeout")?)))
}

/// Ownership: frees `epoch`, and stops its workers. Its batches stay valid. Threads: exclusive `epoch`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_epoch_free(epoch: *mut hivemem_epoch) {
    // SAFETY: the handle is the caller's.
    unsafe { free_unused(epoch, |epoch| &epoch.0) }
}

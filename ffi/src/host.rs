//! Keeping a dataset in memory for other processes, and attaching to one.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use hivemem::{Client, Dataset, Host, HostBuilder, Live, Result, Tensor};

use crate::arguments::{Builder, Output, handle};
use crate::dataset::hivemem_dataset;
use crate::guarded::{Guarded, free_unused};
use crate::keys::hivemem_key;
use crate::status::{c_string, free, guard, hivemem_status};
use crate::tensor::hivemem_tensor;

/// Serves a dataset to the processes that attach to it. It has a thread until it is freed.
pub struct hivemem_host {
    host: Host,
    name: CString,
}

impl hivemem_host {
    fn new(host: Host) -> *mut Self {
        handle(Self { name: c_string(host.name()), host })
    }
}

/// A hosted dataset, and the way to its later generations. It holds no connection and no thread.
pub struct hivemem_client(Guarded<Client>);

/// What a host's clients may do with a tensor that it serves live.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_live {
    /// They see every write. The kernel keeps them from writing, and from holding up a writer.
    HIVEMEM_LIVE_READ_ONLY = 0,
    /// They push too.
    HIVEMEM_LIVE_WRITABLE = 1,
}

choices!(hivemem_live => Live { HIVEMEM_LIVE_READ_ONLY => Live::ReadOnly, HIVEMEM_LIVE_WRITABLE => Live::Writable });

/// A mutable tensor whose own memory a host serves, and not a copy, so that clients see each write at once.
#[repr(C)]
pub struct hivemem_live_tensor {
    key: hivemem_key,
    access: MaybeUninit<hivemem_live>,
}

/// The options of a host.
#[repr(C)]
pub struct hivemem_host_options {
    size: usize,
    /// The name that clients give, or with a slash, a socket's path. The default is generated.
    name: *const c_char,
    /// Other users to let in, by name or ID.
    allow_users: *const *const c_char,
    allow_user_count: usize,
    /// Groups of users to let in, by name or ID.
    allow_groups: *const *const c_char,
    allow_group_count: usize,
    /// For hivemem_host_open, the names of tensors to leave in their files, so that they may be larger than memory.
    on_disk: *const *const c_char,
    on_disk_count: usize,
    /// 1 has clients leave the rows that they read from those unverified.
    no_verify_on_disk: u64,
    /// Every dataset that the host publishes must have these.
    live: *const hivemem_live_tensor,
    live_count: usize,
    /// The bytes of memory that the tensors on disk may take. The default is half of what is free. 1 is as good as none.
    memory_budget: usize,
}

unsafe fn configured(options: *const hivemem_host_options) -> Result<HostBuilder> {
    let options = options!(options)?;
    let mut host = Host::builder().with(optional_text!(options.name)?, HostBuilder::name);
    for &user in list!(options.allow_users, options.allow_user_count)? {
        host = host.allow_user(text!(user)?);
    }
    for &user_group in list!(options.allow_groups, options.allow_group_count)? {
        host = host.allow_group(text!(user_group)?);
    }
    for &name in list!(options.on_disk, options.on_disk_count)? {
        host = host.on_disk(text!(name)?);
    }
    for live in list!(options.live, options.live_count)? {
        // SAFETY: the key is the caller's.
        host = host.live(unsafe { live.key.read() }?, hivemem_live::read(live.access)?);
    }
    host = host.memory_budget((options.memory_budget > 0).then_some(options.memory_budget));
    Ok(host.verify_on_disk(options.no_verify_on_disk == 0))
}

/// Serves a dataset. A mutable tensor is served as a frozen copy, unless it is live. `options` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_host_start(
    dataset: Option<&hivemem_dataset>,
    options: *const hivemem_host_options,
    out: Option<&mut MaybeUninit<*mut hivemem_host>>,
) -> hivemem_status {
    // SAFETY: the options are the caller's.
    guard(|| need!(out)?.set(hivemem_host::new(unsafe { configured(options) }?.start(&*need!(dataset)?.data.read()?)?)))
}

/// Serves one tensor live, with no graph, for hivemem_tensor_attach. `options` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_host_share(
    tensor: Option<&hivemem_tensor>,
    access: MaybeUninit<hivemem_live>,
    options: *const hivemem_host_options,
    out: Option<&mut MaybeUninit<*mut hivemem_host>>,
) -> hivemem_status {
    guard(|| {
        let (tensor, access, out) = (&need!(tensor)?.0, hivemem_live::read(access)?, need!(out)?);
        // SAFETY: the options are the caller's.
        out.set(hivemem_host::new(unsafe { configured(options) }?.share(tensor, access)?))
    })
}

/// Serves the dataset in a folder, which hivemem_host_reload then reads again. `options` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_host_open(
    folder: *const c_char,
    options: *const hivemem_host_options,
    out: Option<&mut MaybeUninit<*mut hivemem_host>>,
) -> hivemem_status {
    // SAFETY: the options are the caller's.
    guard(|| need!(out)?.set(hivemem_host::new(unsafe { configured(options) }?.open(path!(folder)?)?)))
}

/// What clients attach to.
///
/// Ownership: `*out` lasts as long as `host`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_host_name(
    host: Option<&hivemem_host>,
    out: Option<&mut MaybeUninit<*const c_char>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(host)?.name.as_ptr()))
}

/// Serves another dataset from now on, as one new generation, and gives its number. In a forked child it fails.
///
/// Ownership: the host takes handles of its own. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_host_publish(
    host: Option<&hivemem_host>,
    dataset: Option<&hivemem_dataset>,
    out: Option<&mut MaybeUninit<u64>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(host)?.host.publish(&*need!(dataset)?.data.read()?)?))
}

/// Has the host `name`, in any process of this user, read its folder again. It gives the new generation's number.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_host_reload(
    name: *const c_char,
    out: Option<&mut MaybeUninit<u64>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(Host::reload(text!(name)?)?))
}

/// Ownership: frees `host`. What clients have mapped stays valid. Threads: exclusive `host`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_host_free(host: Option<Box<hivemem_host>>) {
    free(host);
}

/// Maps the current dataset of the host `name`, with no copy. Another user's host is "NAME@USER" or
/// "PATH@USER". A socket's path that anyone but that user, this one or root listens at is refused.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_attach(
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_dataset>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_dataset::new(Dataset::attach(text!(name)?)?)))
}

/// Like hivemem_dataset_attach, for the tensor that a host shares, or the only one of its dataset.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_attach(
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_tensor::new(Tensor::attach(text!(name)?)?)))
}

/// Like hivemem_dataset_attach, for a process that follows the host's generations.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_client_attach(
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_client>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(handle(hivemem_client(Guarded::new("the client", Client::attach(text!(name)?)?)))))
}

/// The generation that a client is on.
///
/// Ownership: the caller frees `*out`, which a refresh leaves as it is. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_client_dataset(
    client: Option<&hivemem_client>,
    out: Option<&mut MaybeUninit<*mut hivemem_dataset>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_dataset::new(need!(client)?.0.read()?.dataset().clone())))
}

/// The number of that generation, from 1.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_client_generation(
    client: Option<&hivemem_client>,
    out: Option<&mut MaybeUninit<u64>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(client)?.0.read()?.generation()))
}

/// Moves to the host's current generation, and says whether that is another.
///
/// Ownership: none. Threads: exclusive `client`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_client_refresh(
    client: *mut hivemem_client,
    out: Option<&mut MaybeUninit<bool>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need_changing!(client)?.0.write()?.refresh()?))
}

/// Ownership: frees `client`. Threads: exclusive `client`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_client_free(client: *mut hivemem_client) {
    // SAFETY: the handle is the caller's.
    unsafe { free_unused(client, |client| &client.0) }
}

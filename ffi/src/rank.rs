//! A rank's collectives and messages.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use hivemem::Reduce;
use hivemem::binding::{self, Array, wrong_shape};

use crate::arguments::{Output, handle, optional_handle};
use crate::array::{hivemem_array, hivemem_dtype};
use crate::group::{hivemem_rank, hivemem_transport};
use crate::status::{guard, hivemem_status};

/// A rank's place in its group, role or subgroup.
#[repr(C)]
pub struct hivemem_rank_info {
    index: usize,
    /// The number of ranks on this machine.
    size: usize,
    /// Each rank's number in the whole group.
    members: *const usize,
    transport: hivemem_transport,
    reserved: [u64; 4],
}

/// How an all-reduce combines the ranks' values.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_reduce {
    /// Integers wrap, and booleans are ORed.
    HIVEMEM_REDUCE_SUM = 0,
    /// For floats only.
    HIVEMEM_REDUCE_MEAN = 1,
    HIVEMEM_REDUCE_MIN = 2,
    HIVEMEM_REDUCE_MAX = 3,
}

choices!(hivemem_reduce => Reduce {
    HIVEMEM_REDUCE_SUM => Reduce::Sum, HIVEMEM_REDUCE_MEAN => Reduce::Mean,
    HIVEMEM_REDUCE_MIN => Reduce::Min, HIVEMEM_REDUCE_MAX => Reduce::Max,
});

/// A rank's number, and its group's size and transport.
///
/// Ownership: the members last until `rank` leaves or is freed. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_rank_describe(
    rank: Option<&hivemem_rank>,
    out: Option<&mut MaybeUninit<hivemem_rank_info>>,
) -> hivemem_status {
    guard(|| {
        let rank = need!(rank)?.get()?;
        need!(out)?.set(hivemem_rank_info {
            index: rank.index(),
            size: rank.size(),
            members: rank.members().as_ptr(),
            transport: hivemem_transport::of(Some(rank.transport()))?,
            reserved: [0; 4],
        })
    })
}

/// A rank's number among the ranks of all machines, by which loaders share seeds out. `out_count` gets the number of
/// those ranks. In a role or subgroup, every machine is taken to have formed one of the same size.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_rank_global(
    rank: Option<&hivemem_rank>,
    out: Option<&mut MaybeUninit<usize>>,
    out_count: Option<&mut MaybeUninit<usize>>,
) -> hivemem_status {
    guard(|| {
        let (rank, out, out_count) = (need!(rank)?.get()?, need!(out)?, need!(out_count)?);
        out.set(rank.global_index())?;
        out_count.set(rank.global_size())
    })
}

/// Fails if the group has. It costs one load, so a long loop with no collective can call it.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_rank_check(rank: Option<&hivemem_rank>) -> hivemem_status {
    guard(|| need!(rank)?.get()?.check())
}

/// The memory that the group's processes use, with each shared page counted once.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_rank_group_pss_bytes(
    rank: Option<&hivemem_rank>,
    out: Option<&mut MaybeUninit<u64>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(rank)?.get()?.group_pss_bytes()?))
}

/// A collective that waits for every rank. What any of them wrote before, all of them can read after.
///
/// Ownership: none. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_rank_barrier(rank: Option<&hivemem_rank>) -> hivemem_status {
    guard(|| need!(rank)?.in_turn()?.barrier())
}

/// A collective that combines the ranks' values in place, and leaves the same bits in each. If the group fails
/// meanwhile, a leading part may have changed.
///
/// Ownership: none. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_all_reduce(
    rank: Option<&hivemem_rank>,
    dtype: MaybeUninit<hivemem_dtype>,
    values: *mut c_void,
    len: usize,
    reduce: MaybeUninit<hivemem_reduce>,
) -> hivemem_status {
    guard(|| {
        let (rank, (dtype, values, reduce)) = need!(rank)?.checking(|_| {
            let dtype = hivemem_dtype::read(dtype)?;
            Ok((dtype, room_for_elements!(dtype, values, len, len)?, hivemem_reduce::read(reduce)?))
        })?;
        binding::all_reduce(&rank, dtype, values, reduce)
    })
}

/// A collective that copies the values of rank `root` over every other rank's. If the group fails meanwhile, a
/// leading part may have changed.
///
/// Ownership: none. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_broadcast(
    rank: Option<&hivemem_rank>,
    dtype: MaybeUninit<hivemem_dtype>,
    values: *mut c_void,
    len: usize,
    root: usize,
) -> hivemem_status {
    guard(|| {
        let (rank, (dtype, values)) = need!(rank)?.checking(|_| {
            let dtype = hivemem_dtype::read(dtype)?;
            Ok((dtype, room_for_elements!(dtype, values, len, len)?))
        })?;
        binding::broadcast(&rank, dtype, values, root)
    })
}

/// A collective that gives an array of each rank's values, in rank order. Their lengths may differ.
///
/// Ownership: the caller frees each array in `out`. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_all_gather(
    rank: Option<&hivemem_rank>,
    dtype: MaybeUninit<hivemem_dtype>,
    values: *const c_void,
    len: usize,
    out: *mut *mut hivemem_array,
    capacity: usize,
) -> hivemem_status {
    guard(|| {
        let (rank, (values, out)) = need!(rank)?.checking(|rank| {
            let (dtype, ranks) = (hivemem_dtype::read(dtype)?, rank.size());
            Ok((elements!(dtype, values, len)?, room!(out, capacity, ranks)?))
        })?;
        hivemem_array::set_all(out, binding::all_gather(&rank, values)?)
    })
}

/// A collective that sends the first `lens[0]` of the values to rank 0, the next `lens[1]` to rank 1, and so on. It
/// gives an array of what each rank sent to this one. `lens` and `out` each have `ranks` items.
///
/// Ownership: the caller frees each array in `out`. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_all_to_all(
    rank: Option<&hivemem_rank>,
    dtype: MaybeUninit<hivemem_dtype>,
    values: *const c_void,
    len: usize,
    lens: *const usize,
    ranks: usize,
    out: *mut *mut hivemem_array,
) -> hivemem_status {
    guard(|| {
        let (rank, (dtype, parts, out)) = need!(rank)?.checking(|_| {
            let (dtype, lens, out) = (hivemem_dtype::read(dtype)?, list!(lens, ranks)?, room!(out, ranks, ranks)?);
            let (mut rest, total) = (elements!(dtype, values, len)?.bytes, lens.iter().map(|&len| len as u128).sum());
            if len as u128 != total {
                return Err(wrong_shape("`values`", format!("the {total} values that `lens` adds up to"), len));
            }
            let parts = lens.iter().filter_map(|len| rest.split_off(..len * dtype.size()));
            Ok((dtype, Vec::from_iter(parts), out))
        })?;
        hivemem_array::set_all(out, binding::all_to_all(&rank, dtype, &parts)?)
    })
}

/// A collective in which every rank names its role. It gives this process as a rank among those of the same role,
/// whose collectives wait for no others.
///
/// Ownership: the caller frees `*out`. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_role(
    rank: Option<&hivemem_rank>,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_rank>>,
) -> hivemem_status {
    guard(|| {
        let (rank, (name, out)) = need!(rank)?.checking(|_| Ok((text!(name)?, need!(out)?)))?;
        out.set(handle(hivemem_rank::new(rank.role(name)?)))
    })
}

/// The indices of the ranks whose latest role has this name, as HIVEMEM_I64.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_ranks_in_role(
    rank: Option<&hivemem_rank>,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| {
        let indices = need!(rank)?.get()?.ranks_in_role(text!(name)?);
        need!(out)?.set(hivemem_array::new(Vec::from_iter(indices.into_iter().map(|index| index as i64))))
    })
}

/// A collective in which every rank gives the same list. Those in it get their process as a rank among them,
/// numbered in the list's order, and the others get NULL.
///
/// Ownership: the caller frees `*out`. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_subgroup(
    rank: Option<&hivemem_rank>,
    indices: *const usize,
    count: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_rank>>,
) -> hivemem_status {
    guard(|| {
        let (rank, (indices, out)) = need!(rank)?.checking(|_| Ok((list!(indices, count)?, need!(out)?)))?;
        out.set(optional_handle(rank.subgroup(indices)?.map(hivemem_rank::new)))
    })
}

/// Sends `len` bytes to rank `to`. Messages between two ranks keep their order. To Rust they are a `Vec<u8>`, and
/// to Python `bytes`.
///
/// Ownership: the bytes are copied. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_rank_send(
    rank: Option<&hivemem_rank>,
    to: usize,
    bytes: *const c_void,
    len: usize,
) -> hivemem_status {
    let bytes = bytes.cast::<u8>();
    guard(|| need!(rank)?.in_turn()?.send(to, &binding::checked_copy(list!(bytes, len)?, 2, "the message")?))
}

/// Waits for the next message from rank `from`, and gives it as HIVEMEM_U8.
///
/// Ownership: the caller frees `*out`. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_rank_receive(
    rank: Option<&hivemem_rank>,
    from: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_array::new(need!(rank)?.in_turn()?.receive::<Vec<u8>>(from)?)))
}

/// Waits for the next message from any rank, and gives that rank's index too.
///
/// Ownership: the caller frees `*out`. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_rank_receive_any(
    rank: Option<&hivemem_rank>,
    out_from: Option<&mut MaybeUninit<usize>>,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| {
        let (out_from, out) = (need!(out_from)?, need!(out)?);
        let (from, bytes) = need!(rank)?.in_turn()?.receive_any::<Vec<u8>>()?;
        out_from.set(from).and(out.set(hivemem_array::new(bytes)))
    })
}

/// Like hivemem_rank_receive_any, but if nothing comes within so many seconds, it gives NULL and no index.
///
/// Ownership: the caller frees `*out`. Threads: exclusive `rank`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_rank_try_receive(
    rank: Option<&hivemem_rank>,
    seconds: f64,
    out_from: Option<&mut MaybeUninit<usize>>,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| {
        let (timeout, out_from, out) = (binding::seconds(seconds, "the timeout")?, need!(out_from)?, need!(out)?);
        let message = need!(rank)?.in_turn()?.try_receive::<Vec<u8>>(timeout)?;
        out.set(optional_handle(message.map(|(from, bytes)| {
            out_from.write(from);
            hivemem_array(Array::from(bytes))
        })))
    })
}

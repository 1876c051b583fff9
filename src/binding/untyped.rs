//! The generic calls, for a dtype that is known only at run time. Each is named after the call that it makes.

use std::ops::Range;

use super::elements::{change_bytes, change_elements};
use super::{Array, Elements};
use crate::error::Result;
use crate::graph::{Aggregate, Graph};
use crate::group::{Rank, Reduce};
use crate::kernel::{DType, with_element};
use crate::loader::Values;
use crate::schema::Key;
use crate::store::{Init, Store};
use crate::tensor::{Tensor, Update};

/// [`Tensor::frozen`].
pub fn frozen(shape: &[usize], values: Elements) -> Result<Tensor> {
    with_element!(values.dtype, |T| Tensor::frozen(shape, &values.typed::<T>()?))
}

/// [`Tensor::frozen_with`]. If `fill` fails, there is no tensor.
pub fn frozen_with(dtype: DType, shape: &[usize], fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Tensor> {
    Tensor::frozen_from(Tensor::unnamed_layout(dtype, shape)?, |bytes| {
        fill(bytes)?;
        if dtype == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(())
    })
}

/// [`Tensor::mutable`].
pub fn mutable(shape: &[usize], values: Elements) -> Result<Tensor> {
    with_element!(values.dtype, |T| Tensor::mutable(shape, &values.typed::<T>()?))
}

/// [`Tensor::pull_into`], where `out` is room for elements of `dtype`.
pub fn pull_into(tensor: &Tensor, ids: &[i64], dtype: DType, out: &mut [u8]) -> Result<()> {
    with_element!(dtype, |T| change_elements::<T>(out, |out| tensor.pull_into(ids, out)))
}

/// [`Tensor::pull_as_into`], where `out` is room for elements of `dtype`.
pub fn pull_as_into(tensor: &Tensor, ids: &[i64], dtype: DType, out: &mut [u8]) -> Result<()> {
    with_element!(dtype, |T| change_elements::<T>(out, |out| tensor.pull_as_into(ids, out)))
}

/// [`Tensor::push_with`].
pub fn push(tensor: &Tensor, ids: &[i64], values: Elements, update: Update) -> Result<()> {
    with_element!(values.dtype, |T| tensor.push_with(ids, &values.typed::<T>()?, update))
}

/// [`Tensor::modify`]. Once `change` fails it is not called again, and its row is as it left it.
pub fn modify(tensor: &Tensor, ids: &[i64], mut change: impl FnMut(usize, &mut [u8]) -> Result<()>) -> Result<()> {
    let mut outcome = Ok(());
    with_element!(tensor.dtype(), |T| tensor.modify::<T>(ids, |position, row| {
        if outcome.is_ok() {
            outcome = change_bytes(row, |row| change(position, row));
        }
    }))
    .and(outcome)
}

/// [`Store::put`].
pub fn put(store: &mut Store, rank: &Rank, key: Key, shape: &[usize], values: Elements) -> Result<()> {
    with_element!(values.dtype, |T| store.put(
        rank,
        key,
        shape,
        &super::collective_arguments(rank, values.typed::<T>())?
    ))
}

/// [`Init::with`], for a tensor of `dtype`.
pub fn init_with<'a>(dtype: DType, mut fill: impl FnMut(&[i64], &mut [u8]) -> Result<()> + 'a) -> Init<'a> {
    with_element!(dtype, |T| Init::with::<T>(move |ids, rows| change_bytes(rows, |rows| fill(ids, rows))))
}

/// [`Store::set_pull_handler`], in the tensor's own dtype.
pub fn set_pull_handler(
    store: &mut Store,
    rank: &Rank,
    key: Key,
    handler: impl Fn(&Tensor, &[i64], &mut [u8]) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    with_element!(dtype_if_any(store, &key), |T| store.set_pull_handler::<T>(rank, key, move |tensor, ids, rows| {
        change_bytes(rows, |rows| handler(tensor, ids, rows))
    }))
}

/// [`Store::set_push_handler`], in the tensor's own dtype.
pub fn set_push_handler(
    store: &mut Store,
    rank: &Rank,
    key: Key,
    handler: impl Fn(&Tensor, &[i64], &[u8]) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    with_element!(dtype_if_any(store, &key), |T| store
        .set_push_handler::<T>(rank, key, move |tensor, ids, rows| handler(tensor, ids, bytemuck::cast_slice(rows))))
}

/// Where the tensor is missing, the collective itself tells every rank so.
fn dtype_if_any(store: &Store, key: &Key) -> DType {
    store.tensor(key).map_or(DType::U8, Tensor::dtype)
}

/// [`Rank::all_reduce`].
pub fn all_reduce(rank: &Rank, dtype: DType, values: &mut [u8], reduce: Reduce) -> Result<()> {
    with_element!(dtype, |T| change_elements::<T>(values, |values| rank.all_reduce(values, reduce)))
}

/// [`Rank::broadcast`].
pub fn broadcast(rank: &Rank, dtype: DType, values: &mut [u8], root: usize) -> Result<()> {
    with_element!(dtype, |T| change_elements::<T>(values, |values| rank.broadcast(values, root)))
}

/// [`Rank::all_gather`]. Each array has one axis.
pub fn all_gather(rank: &Rank, values: Elements) -> Result<Vec<Array>> {
    with_element!(values.dtype, |T| {
        let values = super::collective_arguments(rank, values.typed::<T>())?;
        Ok(rank.all_gather(&values)?.into_iter().map(Array::from).collect())
    })
}

/// [`Rank::all_to_all`]. Each array has one axis.
pub fn all_to_all(rank: &Rank, dtype: DType, parts: &[&[u8]]) -> Result<Vec<Array>> {
    with_element!(dtype, |T| {
        let parts: Result<Vec<_>> = parts.iter().map(|bytes| Elements { dtype, bytes }.typed::<T>()).collect();
        Ok(rank.all_to_all(&super::collective_arguments(rank, parts)?)?.into_iter().map(Array::from).collect())
    })
}

/// [`Graph::aggregate_into`], where `out` is room for elements of `dtype`.
pub fn aggregate_into(
    graph: &Graph,
    edge_type: Option<&str>,
    tensor: &Tensor,
    (nodes, how): (Range<i64>, Aggregate),
    dtype: DType,
    out: &mut [u8],
) -> Result<()> {
    with_element!(dtype, |T| change_elements::<T>(out, |out| graph.aggregate_into(edge_type, tensor, nodes, how, out)))
}

/// A list for a loader.
pub fn values(values: Elements) -> Result<Values> {
    with_element!(values.dtype, |T| Ok(Values::from(&*values.typed::<T>()?)))
}

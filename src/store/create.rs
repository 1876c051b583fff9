//! The collectives that make and delete tensors.

use serde::{Deserialize, Serialize};

use super::channel::Holders;
use super::sharing::Sharing;
use super::{NewTensor, Store};
use crate::error::{Error, Result};
use crate::group::Rank;
use crate::ipc::Transport;
use crate::kernel::{DType, Element};
use crate::os::memory::segment::Unmapped;
use crate::random;
use crate::schema::{Key, Policy};
use crate::tensor::{Layout, Tensor};

impl Store {
    /// A collective that makes a mutable tensor, of which each rank initialises the rows that it owns.
    ///
    /// Ranks that disagree on the arguments poison the group. Any other error comes to all ranks alike
    /// and leaves no tensor, and the group goes on.
    ///
    /// ```standalone_crate
    /// use hivemem::{DType, Group, Init, NewTensor, Store, Update};
    ///
    /// Group::fork(2, |rank| {
    ///     let mut store = Store::new();
    ///     store.init_data(&rank, "visits", NewTensor::new(DType::I64, &[100]).init(Init::constant(1.0)))?;
    ///     store.push_with("visits", &[7], &[10i64], Update::Add)?;
    ///     rank.barrier()?;
    ///     assert_eq!(store.pull::<i64>("visits", &[7, 99])?, [21, 1]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), hivemem::Error>(())
    /// ```
    pub fn init_data(&mut self, rank: &Rank, key: impl Into<Key>, new: NewTensor<'_>) -> Result<()> {
        let (key, NewTensor { dtype, shape, policy, init, graph_data, shards }) = (key.into(), new);
        let owners = policy.as_ref().map_or(String::new(), |policy| format!(", policy {:08x}", policy.checksum()));
        let flag = if graph_data { "" } else { ", no graph data" };
        let call = format!("init_data of {} ({dtype} {shape:?}, {}{owners}{flag})", key.label(), init.name);
        if let Some(shards) = shards {
            self.init_shard(rank, &call, (key.clone(), dtype, &shape), &shards, init.fill)?;
            self.sharded_states.extend((!graph_data).then_some(key));
            return Ok(());
        }
        let plan = layout_of(&key, dtype, &shape).and_then(|layout| {
            let policy = policy.map_or_else(|| Policy::even(layout.rows(), rank.size()), Ok)?;
            if policy.len() != layout.rows() {
                let expected = format!("{} rows, as its policy has", policy.len());
                return Err(Error::wrong_shape(&layout.label, expected, format!("shape {shape:?}")));
            }
            Ok((layout, policy))
        });
        self.create(rank, &call, key, plan, graph_data, |tensor, sharing| {
            let Some(mut fill) = init.fill else { return Ok(()) };
            fill(tensor, &[]).and_then(|()| sharing.for_own_rows(rank, tensor, |ids| fill(tensor, ids)))
        })
    }

    /// A collective that makes a mutable tensor of the ranks' slices, end to end in rank order. Each
    /// rank writes its own in place, and owns those rows.
    ///
    /// `shape` is that of this rank's slice. It may have no rows, and then its dtype and its other axes
    /// do not count.
    pub fn put<T: Element>(&mut self, rank: &Rank, key: impl Into<Key>, shape: &[usize], values: &[T]) -> Result<()> {
        let key = key.into();
        let call = format!("a put of {}", key.label());
        let own = layout_of(&key, T::DTYPE, shape).and_then(|layout| layout.check_values(layout.rows(), values));
        let slices = rank.share(&call, own.map(|()| Slice { dtype: T::DTYPE, shape: shape.into() }))?;
        let plan = concatenation(&key, &slices);
        self.create(rank, &call, key, plan, true, |tensor, sharing| {
            let mut rest = values;
            sharing.for_own_rows(rank, tensor, |ids| {
                let block;
                (block, rest) = rest.split_at(ids.len() * tensor.row_len());
                tensor.push(ids, block)
            })
        })
    }

    fn create(
        &mut self,
        rank: &Rank,
        call: &str,
        key: Key,
        plan: Result<(Layout, Policy)>,
        graph_data: bool,
        fill: impl FnOnce(&Tensor, &Sharing) -> Result<()>,
    ) -> Result<()> {
        let (layout, policy) = rank.agree(call, self.entries.check_free(&key).and(plan))?;
        let id = rank.share(call, Ok(random::fresh()))?[0];
        let mut sharing = Sharing {
            group: rank.state().group,
            id,
            version: id,
            policy,
            owners: rank.members().into(),
            graph_data,
            shard: None,
        };
        let (is_first, mut catalogue_holds) = (rank.index() == 0, None);
        let tensor = match rank.transport() {
            Transport::Shared => {
                let made = is_first.then(|| Tensor::mutable_from(layout.clone(), |_| Ok(())));
                rank.hand_round(call, id, made, Tensor::descriptor, |segment| {
                    Tensor::map(layout, Unmapped::new(segment)?)
                })
            }
            Transport::Channel => {
                let holders =
                    rank.hand_round(call, id, is_first.then(Holders::new), Holders::descriptor, Holders::map)?;
                if is_first {
                    catalogue_holds = Some(holders.clone());
                }
                rank.agree(call, sharing.open_shard(rank, layout, holders))
            }
        };
        let filled = tensor.and_then(|tensor| rank.agree(call, fill(&tensor, &sharing)).map(|()| tensor));
        // Only a whole tensor is there for other roles to map.
        let publish =
            |tensor| if is_first { sharing.publish(rank, &key, &tensor, false) } else { Ok(()) }.map(|()| tensor);
        match filled.and_then(|tensor| rank.agree(call, publish(tensor))) {
            Ok(tensor) => self.insert_shared(key, tensor, sharing),
            Err(error) => {
                catalogue_holds.inspect(|holders| holders.let_go(rank.state()));
                Err(error)
            }
        }
    }

    /// A collective of the ranks that made a tensor, which takes it out of their stores and frees its
    /// key. Handles that are still held keep working, and its memory goes with the last of them.
    pub fn delete_data(&mut self, rank: &Rank, key: impl Into<Key>) -> Result<()> {
        let key = key.into();
        let call = format!("delete_data of {}", key.label());
        if self.tensor(&key).is_ok_and(|tensor| tensor.placement().is_some()) {
            return rank.agree(&call, self.remove(&key).map(drop));
        }
        let (_, sharing) = rank.agree(&call, self.owned_by(rank, &key))?;
        let mut retracted = Ok(());
        if rank.index() == 0 {
            retracted = rank.state().retract(&key.label());
            sharing.shard.iter().for_each(|shard| shard.holders.let_go(rank.state()));
        }
        rank.agree(&call, self.remove(&key).and(retracted))
    }
}

fn layout_of(key: &Key, dtype: DType, shape: &[usize]) -> Result<Layout> {
    if shape.is_empty() {
        return Err(Error::bad_argument(format!("{} needs an axis of rows, for the ranks to own", key.label())));
    }
    Layout::new(key.label(), dtype, shape)
}

/// One rank's part of a put.
#[derive(Serialize, Deserialize)]
struct Slice {
    dtype: DType,
    shape: Vec<usize>,
}

fn concatenation(key: &Key, slices: &[Slice]) -> Result<(Layout, Policy)> {
    let mut filled = slices.iter().enumerate().filter(|(_, slice)| slice.shape[0] > 0);
    let (first, Slice { dtype, shape }) = filled.next().unwrap_or((0, &slices[0]));
    if let Some((other, Slice { dtype: other_dtype, shape: other_shape })) =
        filled.find(|(_, other)| other.dtype != *dtype || other.shape[1..] != shape[1..])
    {
        return Err(Error::bad_argument(format!(
            "the slices of {} do not fit together: rank {first} has {dtype} {shape:?}, \
             and rank {other} has {other_dtype} {other_shape:?}",
            key.label()
        )));
    }
    let policy = Policy::from_sizes(&Vec::from_iter(slices.iter().map(|slice| slice.shape[0])))?;
    Ok((layout_of(key, *dtype, &[&[policy.len()], &shape[1..]].concat())?, policy))
}

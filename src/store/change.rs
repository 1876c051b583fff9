//! The collectives that change what a tensor is or does: freezing, handlers and union.

use std::io::ErrorKind;

use super::Store;
use crate::error::{Context, Error, Result};
use crate::group::Rank;
use crate::kernel::Element;
use crate::os::memory::buffer::Buffer;
use crate::schema::Key;
use crate::tensor::{Handlers, Tensor, Update};

impl Store {
    /// A collective of the ranks that made a tensor, after which nobody can write it. It is then read
    /// without locks and, on the shared transport, lends slices.
    ///
    /// It is an error, and the tensor stays mutable, while any process holds another handle to it.
    pub fn freeze(&mut self, rank: &Rank, key: impl Into<Key>) -> Result<()> {
        let key = key.into();
        let call = format!("freeze of {}", key.label());
        let check = |(tensor, _): (&Tensor, _)| match tensor.has_other_handles() && !tensor.is_frozen() {
            true => Err(still_held(&key, &format!("rank {}", rank.state().index))),
            false => Ok(tensor.is_frozen()),
        };
        if rank.agree(&call, self.owned_by(rank, &key).and_then(check))? {
            return Ok(());
        }
        match self.sharing[&key].shard.clone() {
            None => self.seal(rank, &call, &key)?,
            Some(shard) => {
                // Each of these ranks is a holder, and so is the catalogue.
                let is_alone = shard.holders.count() <= rank.size() + 1;
                let frozen = if is_alone { shard.own().to_frozen() } else { Err(still_held(&key, "another process")) };
                shard.replace_own(rank.agree(&call, frozen)?);
                self.entries.tensor_mut(&key)?.note_frozen();
            }
        }
        rank.agree(&call, self.announce_change(rank, &key))
    }

    /// The kernel seals a segment only while nobody has it mapped for writing.
    fn seal(&mut self, rank: &Rank, call: &str, key: &Key) -> Result<()> {
        let (sharing, tensor) = (self.sharing[key].clone(), self.take_out(key)?);
        let (layout, handlers) = (tensor.layout().clone(), tensor.handlers());
        let segment = rank.agree(call, tensor.unmap().ok_or_else(|| still_held(key, "another thread")))?;
        let sealed = match (rank.index() == 0).then(|| segment.seal_writes()) {
            Some(Err(error)) if error.kind() == ErrorKind::ResourceBusy => Err(still_held(key, "another process")),
            sealed => sealed.transpose().cannot("seal shared memory"),
        };
        let sealed = rank.agree(call, sealed);
        let mapped = Tensor::map(layout, segment).and_then(|mut tensor| {
            tensor.set_handlers(handlers);
            self.insert_shared(key.clone(), tensor, sharing)
        });
        rank.agree(call, sealed.and(mapped))
    }

    /// A collective after which pulls of a tensor through this store call `handler`. It gets the plain
    /// tensor, IDs, and their zeroed rows to fill.
    ///
    /// On the shared transport it runs in the caller. On the channel transport it runs where the rows
    /// are owned, with some of the IDs at a time, and can reach only that rank's rows of any tensor.
    ///
    /// Other roles hear of a handler through [`map_shared_data`](Self::map_shared_data). On the shared
    /// transport they must then set one of their own, since a function cannot be sent.
    pub fn set_pull_handler<T: Element>(
        &mut self,
        rank: &Rank,
        key: impl Into<Key>,
        handler: impl Fn(&Tensor, &[i64], &mut [T]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        self.change_handlers::<T>(rank, "set_pull_handler", key.into(), |handlers| handlers.on_pull(handler))
    }

    /// Like [`set_pull_handler`](Self::set_pull_handler), for pushes. `handler` gets the plain tensor,
    /// IDs and the pushed rows. Several may run at once, and [`Tensor::modify`] keeps them from losing
    /// each other's changes.
    pub fn set_push_handler<T: Element>(
        &mut self,
        rank: &Rank,
        key: impl Into<Key>,
        handler: impl Fn(&Tensor, &[i64], &[T]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        self.change_handlers::<T>(rank, "set_push_handler", key.into(), |handlers| handlers.on_push(handler))
    }

    fn change_handlers<T: Element>(
        &mut self,
        rank: &Rank,
        name: &str,
        key: Key,
        change: impl FnOnce(&mut Handlers),
    ) -> Result<()> {
        let call = format!("{name} of {}", key.label());
        rank.agree(&call, self.tensor(&key).and_then(|tensor| tensor.layout().check_dtype::<T>()))?;
        let mut handlers = self.tensor(&key)?.handlers();
        change(&mut handlers);
        if let Some(shard) = self.sharing.get(&key).and_then(|sharing| sharing.shard.as_ref()) {
            shard.set_handlers(handlers.clone());
        }
        self.entries.tensor_mut(&key)?.set_handlers(handlers);
        rank.agree(&call, self.announce_change(rank, &key))
    }

    /// A collective of the ranks that made `out`, which sets it to the bitwise OR of `a` and `b`. All
    /// three have one shape and one dtype, of booleans or integers, and `out` may be one of the others.
    pub fn union(&self, rank: &Rank, a: impl Into<Key>, b: impl Into<Key>, out: impl Into<Key>) -> Result<()> {
        let (a, b, out) = (a.into(), b.into(), out.into());
        let call = format!("the union of {a} and {b} into {out}");
        let check = || {
            let ((out, sharing), inputs) = (self.owned_by(rank, &out)?, [self.tensor(&a)?, self.tensor(&b)?]);
            if out.dtype().is_float() {
                return Err(Error::wrong_dtype(&out.layout().label, "boolean or integer", out.dtype()));
            }
            if let Some(input) =
                inputs.iter().find(|input| (input.dtype(), input.shape()) != (out.dtype(), out.shape()))
            {
                let [expected, found] = [out, input].map(|tensor| format!("{} {:?}", tensor.dtype(), tensor.shape()));
                return Err(Error::wrong_shape(&input.layout().label, expected, found));
            }
            out.check_mutable().map(|()| (inputs.map(Tensor::plain), out.plain(), sharing))
        };
        let (inputs, out, sharing) = rank.agree(&call, check())?;
        let mut rows = [(); 2].map(|()| Buffer::<u8>::new("a copy of rows"));
        let done = sharing.for_own_rows(rank, &out, |ids| {
            for (input, rows) in inputs.iter().zip(&mut rows) {
                rows.resize(ids.len() * out.layout().row_bytes()).and_then(|()| input.gather(ids, rows))?;
            }
            let [union, other] = &mut rows;
            union.iter_mut().zip(&**other).for_each(|(union, other)| *union |= other);
            out.scatter(ids, union, Update::Assign)
        });
        rank.agree(&call, done)
    }
}

fn still_held(key: &Key, by: &str) -> Error {
    Error::bad_argument(format!("{} cannot be frozen while {by} holds a handle to it; drop that first", key.label()))
}

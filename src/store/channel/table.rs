//! One tensor as one rank has it: its own rows, and who has the others.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};

use super::asker::Handle;
use super::service::Service;
use super::{Holders, LARGEST_ROW};
use crate::error::{Error, Result, panic_message};
use crate::group::RankState;
use crate::os::sync::parallel::lock;
use crate::schema::Policy;
use crate::store::shared::Sharing;
use crate::tensor::{Handlers, Layout, Tensor, Update};

thread_local! {
    static IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread runs a handler. One that waited for another rank could be waiting for itself.
pub(super) fn in_handler() -> bool {
    IN_HANDLER.get()
}

pub(in crate::store) struct Table {
    pub(super) id: u64,
    pub(super) layout: Layout,
    policy: Policy,
    /// For each part, the rank that has it, and where it starts among that rank's rows.
    parts: Vec<(usize, usize)>,
    pub holders: Holders,
    own: Mutex<Tensor>,
    handlers: Mutex<Handlers>,
}

impl Table {
    /// Starts to serve this rank's rows, which are zeros, unless it does already. It gives a handle.
    pub fn open(
        rank_state: &Arc<RankState>,
        layout: Layout,
        sharing: &Sharing,
        holders: Holders,
    ) -> Result<(Tensor, Arc<Self>)> {
        if layout.row_bytes() > LARGEST_ROW {
            let reason = format!(
                "{} has rows of {} bytes, and the channel transport takes at most {LARGEST_ROW}",
                layout.label,
                layout.row_bytes()
            );
            return Err(Error::bad_argument(reason));
        }
        let service = Service::of(rank_state)?;
        let table = match service.table(sharing.id) {
            Some(table) => table,
            None => Arc::new(Self::new(rank_state.index, layout.clone(), sharing, holders)?),
        };
        if !table.holders.hold() {
            return Err(deleted(&layout.label));
        }
        service.add(table.clone());
        let frozen = table.own().is_frozen();
        Ok((Tensor::remote(layout, Arc::new(Handle { service, table: table.clone(), counted: true }), frozen), table))
    }

    fn new(
        rank: usize,
        layout: Layout,
        Sharing { id, policy, owners, .. }: &Sharing,
        holders: Holders,
    ) -> Result<Self> {
        let mut rows = vec![0; owners.len()];
        let place = |part| {
            let start = rows[part % owners.len()];
            rows[part % owners.len()] += policy.size_of(part);
            (owners[part % owners.len()], start)
        };
        let parts = (0..policy.parts()).map(place).collect();
        let mut own = layout.clone();
        own.set_rows(owners.iter().position(|&owner| owner == rank).map_or(0, |index| rows[index]))?;
        let own = Mutex::new(Tensor::mutable_from(own, |_| Ok(()))?);
        Ok(Self { id: *id, layout, policy: policy.clone(), parts, holders, own, handlers: Mutex::default() })
    }

    /// This rank's rows.
    pub fn own(&self) -> Tensor {
        lock(&self.own).clone()
    }

    pub fn replace_own(&self, rows: Tensor) {
        *lock(&self.own) = rows;
    }

    pub fn set_handlers(&self, handlers: Handlers) {
        let _old = std::mem::replace(&mut *lock(&self.handlers), handlers);
    }

    pub(super) fn owner(&self, id: i64) -> usize {
        self.parts[self.policy.owner_of(id as usize)].0
    }

    /// Where `ids` are among the rows of `rank`.
    pub(super) fn places(&self, rank: usize, ids: &[i64]) -> Result<Vec<i64>> {
        let place = |&id: &i64| {
            let (part, local) = self.policy.place_of(id as usize);
            let (owner, start) = self.parts[part];
            if owner == rank {
                Ok((start + local) as i64)
            } else {
                Err(Error::Elsewhere { what: self.layout.label.to_string() })
            }
        };
        ids.iter().map(place).collect()
    }

    /// Copies out rows that this rank owns.
    pub(super) fn gather(
        self: &Arc<Self>,
        service: &Arc<Service>,
        ids: &[i64],
        out: &mut [u8],
        handled: bool,
    ) -> Result<()> {
        if !handled {
            return self.own().gather(&self.places(service.rank_state.index, ids)?, out);
        }
        let handler = lock(&self.handlers).pull.clone();
        self.handle(service, "pull", handler, |handler, tensor| handler(tensor, ids, out))
    }

    /// Pushes to rows that this rank owns.
    pub(super) fn scatter(
        self: &Arc<Self>,
        service: &Arc<Service>,
        ids: &[i64],
        values: &[u8],
        update: Update,
        handled: bool,
    ) -> Result<()> {
        if !handled {
            return self.own().scatter(&self.places(service.rank_state.index, ids)?, values, update);
        }
        let handler = lock(&self.handlers).push.clone();
        self.handle(service, "push", handler, |handler, tensor| handler(tensor, ids, values))
    }

    fn handle<H>(
        self: &Arc<Self>,
        service: &Arc<Service>,
        kind: &str,
        handler: Option<H>,
        run: impl FnOnce(H, &Tensor) -> Result<()>,
    ) -> Result<()> {
        let (rank, label) = (service.rank_state.index, &self.layout.label);
        let handler = handler.ok_or_else(|| {
            Error::bad_argument(format!("rank {rank} owns rows of {label} and has no {kind} handler for it"))
        })?;
        let handle = Handle { service: service.clone(), table: self.clone(), counted: false };
        let tensor = Tensor::remote(self.layout.clone(), Arc::new(handle), self.own().is_frozen());
        let outer = IN_HANDLER.replace(true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(handler, &tensor)));
        IN_HANDLER.set(outer);
        outcome.unwrap_or_else(|payload| {
            Err(Error::other(format!(
                "the {kind} handler of {label} panicked in rank {rank}: {}",
                panic_message(&*payload)
            )))
        })
    }
}

pub(super) fn deleted(what: &str) -> Error {
    Error::not_found(format_args!("{what} any more"), [""; 0])
}

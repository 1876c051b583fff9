//! The thread that serves a rank's rows to the others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::exchange::Exchange;
use super::holders::Holders;
use super::remote_rows::{RemoteRows, Rows};
use super::shard::{Ownership, Shard};
use super::{LARGEST_ROW, Request};
use crate::error::{Error, Result};
use crate::group::{InboxKind, Phase, RankState, Sleeper, Topic};
use crate::ipc::decode;
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel::lock;
use crate::os::sync::threads;
use crate::tensor::{Layout, Tensor};

/// Starts to serve this rank's rows of a tensor, unless it does already. It gives the whole tensor, and those rows.
pub(in crate::store) fn open(
    rank_state: &Arc<RankState>,
    layout: Layout,
    ownership: Ownership,
    holders: Holders,
) -> Result<(Tensor, Arc<Shard>)> {
    if layout.row_bytes() > LARGEST_ROW {
        let reason = format!(
            "{} has rows of {} bytes, and the channel transport takes at most {LARGEST_ROW}",
            layout.label,
            layout.row_bytes()
        );
        return Err(Error::bad_argument(reason));
    }
    let service = Service::of(rank_state)?;
    let shard = match service.shard(ownership.id) {
        Some(shard) => shard,
        None => Arc::new(Shard::new(rank_state.index, layout.clone(), ownership, holders)?),
    };
    if !shard.holders.hold() {
        return Err(deleted(&layout.label));
    }
    lock(&service.shards).insert(shard.id, shard.clone());
    let rows = RemoteRows { exchange: service.exchange.clone(), shard: shard.clone(), counted: true };
    Ok((rows.into_tensor(), shard))
}

struct Service {
    exchange: Arc<Exchange>,
    shards: Mutex<HashMap<u64, Arc<Shard>>>,
}

impl Service {
    /// The rank's service, which starts with its first tensor and ends when it leaves.
    fn of(rank_state: &Arc<RankState>) -> Result<Arc<Self>> {
        rank_state.check()?;
        let mut slot = lock(&rank_state.service);
        if let Some(service) = slot.clone().and_then(|service| service.downcast().ok()) {
            return Ok(service);
        }
        let exchange = Arc::new(Exchange { rank_state: rank_state.clone(), asking: Mutex::default() });
        let service = Arc::new(Self { exchange, shards: Mutex::default() });
        let shared = service.clone();
        threads::start("hivemem-service", move || shared.run())?;
        *slot = Some(service.clone());
        Ok(service)
    }

    fn shard(&self, id: u64) -> Option<Arc<Shard>> {
        lock(&self.shards).get(&id).cloned()
    }

    fn run(self: Arc<Self>) {
        let rank_state = &self.exchange.rank_state;
        let mut rows = Buffer::new("the rows of a request");
        let look = || {
            self.drop_shards(|shard| shard.holders.count() == 0);
            rank_state.take(InboxKind::Requests, |_| Ok(true))
        };
        let mut serve_one = || {
            let Some(message) = rank_state.wait(Sleeper::Service, Duration::MAX, || None, look)? else { return Ok(()) };
            let outcome = decode(&message.body, "a request").and_then(|request| self.serve(request, &mut rows));
            rank_state.send(message.from, InboxKind::Replies, Topic::Plain, &outcome)
        };
        let error: Error = loop {
            if let Err(error) = serve_one() {
                break error;
            }
        };
        // Others would wait in vain for a rank that stays and serves no more.
        if rank_state.phase_of(rank_state.index) < Phase::Gone && !matches!(error, Error::Gone { .. }) {
            rank_state.fail(error);
        }
        self.drop_shards(|_| true);
    }

    /// A shard's handlers are the user's, and are dropped with no lock held.
    fn drop_shards(&self, unwanted: impl Fn(&Shard) -> bool) {
        let dropped = Vec::from_iter(lock(&self.shards).extract_if(|_, shard| unwanted(shard)));
        // A handler may hold a handle to its own shard.
        dropped.iter().for_each(|(_, shard)| shard.set_handlers(Default::default()));
    }

    fn serve(&self, request: Request, rows: &mut Buffer<u8>) -> Result<()> {
        let Request { shard, update, handled, count, ids_at, rows_at } = request;
        let (shard, exchange) = (self.shard(shard).ok_or_else(|| deleted("such tensor"))?, self.exchange.segment()?);
        let mut ids = vec![0; count];
        exchange.read(ids_at, bytemuck::cast_slice_mut(&mut ids));
        shard.layout.check_ids(&ids)?;
        rows.resize(count * shard.layout.row_bytes())?;
        let remote = RemoteRows { exchange: self.exchange.clone(), shard, counted: false };
        let Some(update) = update else {
            return remote.reach_own(&ids, Rows::Pulled(rows), handled).map(|()| exchange.write(rows_at, rows));
        };
        exchange.read(rows_at, rows);
        remote.reach_own(&ids, Rows::Pushed(rows, update), handled)
    }
}

fn deleted(what: &str) -> Error {
    Error::not_found(format_args!("{what} any more"), [""; 0])
}

//! The thread that serves a rank's rows to the others.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Request;
use super::table::{Table, deleted};
use crate::error::{Error, Result};
use crate::group::{InboxKind, Phase, RankState, Sleeper, Topic};
use crate::ipc::decode;
use crate::os::memory::buffer::Buffer;
use crate::os::memory::segment::Shared;
use crate::os::sync::parallel::lock;
use crate::os::sync::threads;

pub(super) struct Service {
    pub rank_state: Arc<RankState>,
    /// Held by the one thread that is using this rank's share of the exchange segment.
    pub asking: Mutex<()>,
    tables: Mutex<HashMap<u64, Arc<Table>>>,
}

impl Service {
    /// The rank's service, which starts with its first tensor and ends when it leaves.
    pub fn of(rank_state: &Arc<RankState>) -> Result<Arc<Self>> {
        rank_state.check()?;
        let mut slot = lock(&rank_state.service);
        if let Some(service) = slot.clone().and_then(|service| service.downcast().ok()) {
            return Ok(service);
        }
        let service =
            Arc::new(Self { rank_state: rank_state.clone(), asking: Mutex::default(), tables: Mutex::default() });
        let shared = service.clone();
        threads::start("hivemem-service", move || shared.run())?;
        *slot = Some(service.clone());
        Ok(service)
    }

    pub fn table(&self, id: u64) -> Option<Arc<Table>> {
        lock(&self.tables).get(&id).cloned()
    }

    pub fn add(&self, table: Arc<Table>) {
        lock(&self.tables).insert(table.id, table);
    }

    pub fn exchange(&self) -> Result<&Shared> {
        self.rank_state
            .exchange
            .as_ref()
            .ok_or_else(|| Error::bad_argument("the group does not use the channel transport"))
    }

    fn run(self: Arc<Self>) {
        let rank_state = &self.rank_state;
        let mut rows = Buffer::new("the rows of a request");
        let look = || {
            self.drop_tables(|table| table.holders.count() == 0);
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
        self.drop_tables(|_| true);
    }

    /// A table's handlers are the user's, and are dropped with no lock held.
    fn drop_tables(&self, unwanted: impl Fn(&Table) -> bool) {
        let dropped = Vec::from_iter(lock(&self.tables).extract_if(|_, table| unwanted(table)));
        // A handler may hold a handle to its own table.
        dropped.iter().for_each(|(_, table)| table.set_handlers(Default::default()));
    }

    fn serve(self: &Arc<Self>, request: Request, rows: &mut Buffer<u8>) -> Result<()> {
        let Request { table, update, handled, count, ids_at, rows_at } = request;
        let (table, exchange) = (self.table(table).ok_or_else(|| deleted("such tensor"))?, self.exchange()?);
        let mut ids = vec![0; count];
        exchange.read(ids_at, bytemuck::cast_slice_mut(&mut ids));
        table.layout.check_ids(&ids)?;
        rows.resize(count * table.layout.row_bytes())?;
        let Some(update) = update else {
            return table.gather(self, &ids, rows, handled).map(|()| exchange.write(rows_at, rows));
        };
        exchange.read(rows_at, rows);
        table.scatter(self, &ids, rows, update, handled)
    }
}

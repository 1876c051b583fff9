//! Pulling and pushing the rows of one tensor that other machines own.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::exchange::Exchange;
use super::message::{self, Kind, Request};
use crate::error::Result;
use crate::schema::Placement;
use crate::tensor::{Layout, NEVER_STOP, OtherMachines, RowCounts, StopCheck, Update};

pub(super) struct RemoteRows {
    pub exchange: Arc<Exchange>,
    pub placement: Placement,
    /// What all ranks call the tensor.
    pub number: u64,
}

impl RemoteRows {
    /// Sends each owner one request for its rows among `ids`, before it waits for any. `take` gets the places of an
    /// owner's IDs, and the bytes of its reply.
    fn ask_owners(
        &self,
        layout: &Layout,
        (kind, ids, values): (Kind, &[i64], &[u8]),
        (counts, stop): (&RowCounts, StopCheck),
        mut take: impl FnMut(&[usize], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut places = BTreeMap::<usize, Vec<usize>>::new();
        for (place, &id) in ids.iter().enumerate() {
            places.entry(self.placement.machine_of(id as usize)).or_default().push(place);
        }
        let (mut awaited, width) = (Vec::new(), values.len() / ids.len().max(1));
        for (&machine, places) in &places {
            let own_ids = Vec::from_iter(places.iter().map(|&place| ids[place]));
            let mut rows = Vec::with_capacity(places.len() * width);
            places.iter().for_each(|&place| rows.extend_from_slice(&values[place * width..][..width]));
            let request = Request { kind, tensor: self.number, ids: &own_ids, rows: &rows }.to_words();
            counts.requests.add(1);
            counts.bytes_sent.add(size_of_val(&request[..]));
            awaited.push((places, self.exchange.ask(machine, request, &layout.label)?));
        }
        for (places, reply) in awaited {
            let reply = reply.wait(stop)?;
            counts.bytes_received.add(size_of_val(&reply[..]));
            take(places, message::contents(&reply)?)?;
        }
        Ok(())
    }
}

impl OtherMachines for RemoteRows {
    fn placement(&self) -> &Placement {
        &self.placement
    }

    fn pull(&self, layout: &Layout, ids: &[i64], out: &mut [u8], counts: &RowCounts, stop: StopCheck) -> Result<()> {
        let row_bytes = layout.row_bytes();
        self.ask_owners(layout, (Kind::Pull, ids, &[]), (counts, stop), |places, rows| {
            if rows.len() != places.len() * row_bytes {
                return Err(message::malformed());
            }
            for (at, place) in places.iter().enumerate() {
                out[place * row_bytes..][..row_bytes].copy_from_slice(&rows[at * row_bytes..][..row_bytes]);
            }
            Ok(())
        })
    }

    fn push(&self, layout: &Layout, ids: &[i64], values: &[u8], update: Update) -> Result<()> {
        self.ask_owners(layout, (Kind::Push(update), ids, values), (&RowCounts::default(), NEVER_STOP), |_, _| Ok(()))
    }
}

impl Drop for RemoteRows {
    fn drop(&mut self) {
        let release = Request { kind: Kind::Release, tensor: self.number, ids: &[], rows: &[] }.to_words();
        for (machine, _) in self.exchange.machines().servers() {
            // A machine that cannot be told has no more use for it.
            let _ = self.exchange.ask(machine, release.clone(), "the tensor");
        }
    }
}

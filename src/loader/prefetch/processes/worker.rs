//! The life of a sampler process.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;
use std::{io, process};

use serde::de::DeserializeOwned;

use super::protocol::{BatchLocation, SourceSetup, WorkerSetup};
use crate::batch::{ColumnLocation, Columns, Fields};
use crate::error::{Context, Error, Result};
use crate::ipc::{BlockPool, decode};
use crate::loader::gather::RowSource;
use crate::os::cpu::CACHE_LINE;
use crate::os::ready;
use crate::os::socket::connection::{Connection, Received};
use crate::os::sync::threads;
use crate::sample::{Scratch, SeedBatch, SeedSampler, Stop, TensorTable};
use crate::tensor::Backing;

pub(super) fn serve_and_exit() -> ! {
    let connection = io::stdin().as_fd().try_clone_to_owned().map(|socket| Connection::over(socket, "the loader"));
    if let Ok(connection) = connection {
        let Err(error) = serve(&connection);
        connection.refuse(error);
    }
    process::exit(1)
}

fn serve(connection: &Connection) -> Result<std::convert::Infallible> {
    let (setup, loader): (WorkerSetup, _) = receive(connection)?;
    end_with(loader.ok_or_else(|| Error::refused("the loader's pidfd did not come"))?)?;
    let mut segments = Vec::new();
    for _ in 0..setup.segments {
        connection.send(&Ok::<_, Error>(()), &[])?;
        let (is_file, descriptor) = receive(connection)?;
        segments.push(Backing::open(is_file, descriptor)?);
    }
    let mut worker = Worker::new(setup, &segments)?;
    connection.send(&Ok::<_, Error>(()), &[])?;
    loop {
        let (location, block) = worker.prepare(receive(connection)?.0)?;
        connection.send(&Ok::<_, Error>(location), block.as_ref().map(AsFd::as_fd).as_slice())?;
    }
}

/// The next message. Only the loader's end bounds the wait, since it may rest between epochs.
fn receive<T: DeserializeOwned>(connection: &Connection) -> Result<(T, Option<OwnedFd>)> {
    loop {
        ready::wait(&[connection.as_fd()], Duration::MAX)?;
        match connection.receive()? {
            Received::Value(value, mut descriptors) => return Ok((value, descriptors.pop())),
            Received::Nothing => {}
            Received::Closed => process::exit(0),
        }
    }
}

/// Ends this process with the loader's, in the middle of a batch too. The kernel's signal on the
/// death of a parent will not do: it follows the thread that began the first epoch.
fn end_with(loader: OwnedFd) -> Result<()> {
    let watch = move || {
        while ready::wait(&[loader.as_fd()], Duration::MAX).is_ok_and(|ready| ready.is_empty()) {}
        crate::os::process::kill_current()
    };
    threads::start("hivemem-watcher", watch)?;
    nix::sys::prctl::set_name(c"hivemem-sampler").and(nix::sys::prctl::set_pdeathsig(None)).cannot("become a sampler")
}

struct Worker {
    sampler: SeedSampler,
    tensors: TensorTable,
    sources: Vec<RowSource>,
    scratch: Scratch,
    /// The sampled arrays of the batch in hand.
    sampled: Columns,
    blocks: BlockPool,
    most_idle: usize,
}

impl Worker {
    fn new(setup: WorkerSetup, segments: &[Backing]) -> Result<Self> {
        let tensors = setup.tensors.iter().map(|place| place.tensor("the graph", segments));
        let source = |SourceSetup { column, owner, tensor, dtype, aggregate }| {
            RowSource::new(column, owner, tensor.tensor(&setup.fields[column].key.label(), segments)?, dtype, aggregate)
        };
        Ok(Self {
            sampler: decode(&setup.sampler, "the sampler")?,
            tensors: TensorTable::of(tensors.collect::<Result<_>>()?),
            sources: setup.sources.into_iter().map(source).collect::<Result<_>>()?,
            scratch: Scratch::default(),
            sampled: Columns::new(Arc::new(Fields::new(setup.fields)))?,
            blocks: BlockPool::new("a batch in shared memory"),
            most_idle: setup.most_idle,
        })
    }

    /// Samples in private memory, since only then is the batch's size known. Rows, which are most of
    /// it, are gathered straight into the block.
    fn prepare(&mut self, seeds: SeedBatch) -> Result<(BatchLocation, Option<OwnedFd>)> {
        let stop = Stop::default();
        self.sampled.clear();
        self.sampler.sample(seeds, &self.tensors, &mut self.scratch, &stop, &mut self.sampled)?;
        let (columns, bytes) = self.lay_out()?;
        let dropped = self.blocks.trim(self.most_idle);
        let free = self.blocks.free_slot(bytes)?;
        self.blocks.block(free.slot).fill(1, |block| {
            for (position, location) in columns.iter().enumerate() {
                if let (Some(location), Some(view)) = (location, self.sampled.view(position)) {
                    block[location.offset..][..view.as_bytes().len()].copy_from_slice(view.as_bytes());
                }
            }
            for source in &self.sources {
                let Some(location) = &columns[source.column] else { continue };
                let bytes = source.layout_in(&self.sampled)?.bytes();
                source.fill(&self.sampled, &mut block[location.offset..][..bytes], &stop)?;
            }
            Ok(())
        })?;
        Ok((BatchLocation { slot: free.slot, dropped, columns }, free.descriptor))
    }

    /// Where in a block each column of the batch in hand is to lie, and the size of them all.
    fn lay_out(&self) -> Result<(Vec<Option<ColumnLocation>>, usize)> {
        let mut end = 0usize;
        let mut reserve = |bytes: usize| {
            let start = end;
            end = start.saturating_add(bytes).checked_next_multiple_of(CACHE_LINE).unwrap_or(usize::MAX);
            start
        };
        let mut columns = Vec::new();
        for position in 0..self.sampled.fields().list().len() {
            columns.push(self.sampled.view(position).map(|view| ColumnLocation {
                dtype: view.dtype(),
                shape: view.shape().into(),
                offset: reserve(view.as_bytes().len()),
            }));
        }
        for source in &self.sources {
            let layout = source.layout_in(&self.sampled)?;
            let (dtype, shape) = (layout.dtype(), layout.shape().into());
            columns[source.column] = Some(ColumnLocation { dtype, shape, offset: reserve(layout.bytes()) });
        }
        Ok((columns, end))
    }
}

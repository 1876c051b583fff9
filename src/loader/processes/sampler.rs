//! The life of a sampler process.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;
use std::{io, process};

use serde::de::DeserializeOwned;

use super::protocol::{Brief, Extents, Made, RELEASE};
use crate::error::{Context, Error, Result};
use crate::ipc::decode;
use crate::loader::gather::Source;
use crate::loader::pool::IdArrays;
use crate::loader::recipe::Recipe;
use crate::loader::table::Table;
use crate::os::cpu::CACHE_LINE;
use crate::os::memory::lease::Block;
use crate::os::ready;
use crate::os::socket::connection::{Connection, Received};
use crate::os::sync::threads;
use crate::sample::{Sampler, Stop};
use crate::tensor::Backing;

const BATCH: &str = "a batch in shared memory";

pub(super) fn serve_and_exit() -> ! {
    let link = io::stdin().as_fd().try_clone_to_owned().map(|socket| Connection::over(socket, "the loader"));
    if let Ok(link) = link {
        let Err(error) = serve(&link);
        link.refuse(error);
    }
    process::exit(1)
}

fn serve(link: &Connection) -> Result<std::convert::Infallible> {
    let (brief, loader): (Brief, _) = receive(link)?;
    if brief.release != RELEASE {
        let reason = format!("the sampler program has hivemem {RELEASE}, and the loader {}", brief.release);
        return Err(Error::refused(reason));
    }
    end_with(loader.ok_or_else(|| Error::refused("the loader's pidfd did not come"))?)?;
    let mut segments = Vec::new();
    for _ in 0..brief.segments {
        link.send(&Ok::<_, Error>(()), &[])?;
        let (is_file, descriptor) = receive(link)?;
        segments.push(Backing::open(is_file, descriptor)?);
    }
    let mut worker = Worker::new(brief, &segments)?;
    link.send(&Ok::<_, Error>(()), &[])?;
    loop {
        let (made, block) = worker.make(receive(link)?.0)?;
        link.send(&Ok::<_, Error>(made), block.as_ref().map(AsFd::as_fd).as_slice())?;
    }
}

/// The next message. Only the loader's end bounds the wait, since it may rest between epochs.
fn receive<T: DeserializeOwned>(link: &Connection) -> Result<(T, Option<OwnedFd>)> {
    loop {
        ready::wait(&[link.as_fd()], Duration::MAX)?;
        match link.receive()? {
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
    recipe: Recipe,
    table: Table,
    sources: Vec<Option<Source>>,
    sampler: Sampler,
    ids: IdArrays,
    blocks: BTreeMap<u64, Block>,
    blocks_made: u64,
    most_idle: usize,
}

impl Worker {
    fn new(brief: Brief, segments: &[Backing]) -> Result<Self> {
        let (recipe, mut table): (Recipe, _) = (decode(&brief.recipe, "the recipe")?, Table::default());
        table.tensors = brief.table.iter().map(|place| place.tensor("the graph", segments)).collect::<Result<_>>()?;
        let sources = brief.sources.into_iter().map(|source| {
            let Some((rows_of, place, dtype)) = source else { return Ok(None) };
            Source::new("rows".into(), rows_of, place.tensor("a gathered tensor", segments)?, Some(dtype)).map(Some)
        });
        Ok(Self {
            sources: sources.collect::<Result<_>>()?,
            sampler: recipe.sampler(),
            ids: IdArrays::for_recipe(&recipe),
            blocks: BTreeMap::new(),
            blocks_made: 0,
            most_idle: brief.most_idle,
            recipe,
            table,
        })
    }

    /// Samples in private memory, since only then is the batch's size known. Rows, which are most of
    /// it, are gathered straight into the block.
    fn make(&mut self, task: (u64, usize)) -> Result<(Made, Option<OwnedFd>)> {
        let stop = Stop::default();
        self.recipe.sample(&self.table, task, &mut self.sampler, &stop, &mut self.ids)?;
        let (mut end, mut arrays) = (0usize, Vec::new());
        let mut reserve = |bytes: usize| {
            let start = end;
            end = start.saturating_add(bytes).checked_next_multiple_of(CACHE_LINE).unwrap_or(usize::MAX);
            start..start.saturating_add(bytes)
        };
        let ids = self.ids.map(|ids| {
            let extent = reserve(size_of_val(&ids[..]));
            arrays.push((extent.clone(), ids));
            extent
        });
        let bytes = |source: &Source| self.ids.rows(source.rows_of).len().saturating_mul(source.layout.row_bytes());
        let rows = Vec::from_iter(self.sources.iter().map(|source| source.as_ref().map(bytes).map(&mut reserve)));

        let free = self.blocks.iter().filter(|(_, block)| block.is_free());
        let retired = self.blocks.iter().filter(|(_, block)| block.is_retired()).map(|(&number, _)| number);
        let (mut fitting, mut retired) = (Vec::new(), Vec::from_iter(retired));
        for (&number, block) in free {
            if block.len() >= end && fitting.len() < self.most_idle { &mut fitting } else { &mut retired }.push(number);
        }
        retired.iter().for_each(|number| drop(self.blocks.remove(number)));
        let mut descriptor = None;
        if fitting.is_empty() {
            // Batches vary by a few percent.
            let (block, new) = Block::new(end.saturating_add(end / 16), BATCH)?;
            fitting.push(self.blocks_made);
            self.blocks.insert(self.blocks_made, block);
            (self.blocks_made, descriptor) = (self.blocks_made + 1, Some(new));
        }

        self.blocks[&fitting[0]].fill(1, |bytes| {
            arrays.into_iter().for_each(|(extent, ids)| bytes[extent].copy_from_slice(bytemuck::cast_slice(ids)));
            let mut gathers = self.sources.iter().flatten().zip(rows.iter().flatten().cloned());
            gathers.try_for_each(|(source, extent)| {
                source.gather(self.ids.rows(source.rows_of), &mut bytes[extent], &stop)
            })
        })?;
        Ok((Made { block: fitting[0], retired, extents: Extents { ids, rows } }, descriptor))
    }
}

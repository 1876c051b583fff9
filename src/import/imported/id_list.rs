//! Long lists of integers, which grow as a file is read.

use bytemuck::Pod;

use crate::error::{Error, Result};
use crate::graph::{Ids, with_ids};
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel;

const WHAT: &str = "the edge list";
/// One thread's share of a list at a time.
pub(crate) const PIECE: usize = 1 << 20;

/// Refuses a number of nodes that no graph in this memory could have, before anything is read.
pub(crate) fn require_nodes(count: usize) -> Result<()> {
    budget::require(count.saturating_mul(size_of::<i32>()), format_args!("a graph of {count} nodes"))
}

/// Lengthens `buffer`, and gives the new part. `share` is how much of the file the buffer then
/// holds, from which its final length is guessed, so that it seldom has to move.
pub(crate) fn grow<T: Pod>(buffer: &mut Buffer<T>, more: usize, share: f64) -> Result<&mut [T]> {
    let (old, new) = (buffer.len(), buffer.len() + more);
    if new > buffer.capacity() {
        let guess = if share > 0.0 { (new as f64 / share) as usize } else { 0 };
        // A guess that is refused may have been too high.
        let _ = buffer.reserve(guess.max(new + new / 2));
    }
    buffer.resize(new)?;
    Ok(&mut buffer[old..])
}

/// IDs, in 32 bits for as long as they fit.
pub(crate) struct IdList {
    storage: Storage,
    /// No ID is outside these. They are crossed while there is none.
    pub least: i64,
    pub greatest: i64,
}

enum Storage {
    Narrow(Buffer<i32>),
    Wide(Buffer<i64>),
}

impl Default for IdList {
    fn default() -> Self {
        Self { storage: Storage::Narrow(Buffer::new(WHAT)), least: i64::MAX, greatest: i64::MIN }
    }
}

impl IdList {
    /// A list of `len` IDs. It may be told too few or too many, which only costs time.
    pub fn collect(len: usize, ids: impl IntoIterator<Item = i64>) -> Result<Self> {
        let (mut list, mut ids, mut piece) = (Self::default(), ids.into_iter(), Vec::new());
        loop {
            piece.clear();
            piece.extend(ids.by_ref().take(1 << 16));
            if piece.is_empty() {
                return Ok(list);
            }
            list.extend(&piece, (list.len() + piece.len()) as f64 / len as f64)?;
        }
    }

    pub fn ids(&self) -> Ids<'_> {
        match &self.storage {
            Storage::Narrow(ids) => Ids::Narrow(ids),
            Storage::Wide(ids) => Ids::Wide(ids),
        }
    }

    pub fn len(&self) -> usize {
        self.ids().len()
    }

    pub fn iter(&self) -> impl Iterator<Item = i64> + Clone {
        let ids = self.ids();
        (0..ids.len()).map(move |at| ids.get(at) as i64)
    }

    /// The fewest nodes that these IDs need.
    pub fn least_nodes(&self) -> usize {
        (self.greatest.max(-1) as usize).wrapping_add(1)
    }

    /// Appends IDs. `share` is as for [`grow`].
    pub fn extend(&mut self, ids: &[i64], share: f64) -> Result<()> {
        // SSE2 has no comparison of 64-bit integers, so the usual IDs are narrowed first.
        if let (Storage::Narrow(all), 0) = (&mut self.storage, ids.iter().fold(0, |any, id| any | id) >> 31) {
            let new = grow(all, ids.len(), share)?;
            new.iter_mut().zip(ids).for_each(|(to, &id)| *to = id as i32);
            let (least, greatest) =
                new.iter().fold((i32::MAX, 0), |(least, greatest), &id| (least.min(id), greatest.max(id)));
            if !new.is_empty() {
                (self.least, self.greatest) = (self.least.min(least.into()), self.greatest.max(greatest.into()));
            }
            return Ok(());
        }
        let bounds = (self.least, self.greatest);
        let (least, greatest) = ids.iter().fold(bounds, |(least, greatest), &id| (least.min(id), greatest.max(id)));
        self.admit(least, greatest)?;
        match &mut self.storage {
            Storage::Narrow(all) => {
                grow(all, ids.len(), share)?.iter_mut().zip(ids).for_each(|(to, &id)| *to = id as i32)
            }
            Storage::Wide(all) => grow(all, ids.len(), share)?.copy_from_slice(ids),
        }
        Ok(())
    }

    /// Sets the bounds, and widens the list if they call for it.
    fn admit(&mut self, least: i64, greatest: i64) -> Result<()> {
        (self.least, self.greatest) = (least, greatest);
        if let Storage::Narrow(narrow) = &self.storage
            && (least < i32::MIN.into() || greatest > i32::MAX.into())
        {
            let mut wide = Buffer::zeroed(narrow.len(), WHAT)?;
            wide.iter_mut().zip(&**narrow).for_each(|(to, &id)| *to = id.into());
            self.storage = Storage::Wide(wide);
        }
        Ok(())
    }

    /// Replaces each ID with its number, which is in `-1..count`.
    pub fn renumber(&mut self, count: usize, number: impl Fn(i64) -> i64 + Sync) -> Result<()> {
        self.admit(-1, count as i64 - 1)?;
        match &mut self.storage {
            Storage::Narrow(ids) => parallel::for_each(parallel::ALL_CORES, ids.chunks_mut(PIECE), |piece| {
                piece.iter_mut().for_each(|id| *id = number((*id).into()) as i32);
                Ok::<_, Error>(())
            }),
            Storage::Wide(ids) => parallel::for_each(parallel::ALL_CORES, ids.chunks_mut(PIECE), |piece| {
                piece.iter_mut().for_each(|id| *id = number(*id));
                Ok(())
            }),
        }
    }

    /// Shows `visit` every ID, in parallel.
    pub fn visit(&self, visit: impl Fn(i64) + Sync) -> Result<()> {
        with_ids!(self.ids(), |ids| parallel::for_each(parallel::ALL_CORES, ids.chunks(PIECE), |piece| {
            piece.iter().for_each(|&id| visit(crate::graph::Id::get(id) as i64));
            Ok(())
        }))
    }
}

//! Tensors that keep some of their rows in memory, and have the rest on disk or on other machines.

use std::sync::Arc;

use super::storage::{FetchedRows, FileRows, NEVER_STOP, OtherMachines, Rest, RowCounts, RowSet, StopCheck};
use super::{Converter, KeptRows, Layout, Memory, PartialRows, Tensor, Update};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::schema::Placement;

/// A gather reads the rows that it lacks in pieces of this size, which are in the order of the file.
const PIECE: usize = 32 << 20;
/// Reading so many rows takes a disk under a second.
const ROWS_IN_A_PIECE_OF_A_FILE: usize = 1 << 16;

impl KeptRows {
    pub(super) fn set(&self) -> RowSet<'_> {
        let words = self.set.as_ref().and_then(|set| set.as_slice::<i64>().ok());
        RowSet(bytemuck::cast_slice(words.unwrap_or_default()))
    }

    pub(super) fn count(&self) -> usize {
        self.rows.as_ref().map_or(0, Tensor::rows)
    }

    /// The tensor of the kept rows, and where in it `ids` are. Errors call the whole tensor `label`.
    pub(crate) fn find(&self, ids: &[i64], label: &str) -> Result<(&Tensor, Vec<i64>)> {
        let elsewhere = || Error::bad_argument(format!("{label} has some of these rows on another machine"));
        let positions = self.set().positions(ids).collect::<Option<_>>();
        self.rows.as_ref().zip(positions).ok_or_else(elsewhere)
    }
}

impl PartialRows {
    pub(super) fn new(kept: KeptRows, rest: Rest) -> Self {
        Self { kept: Arc::new(kept), rest, fetched: None, counts: Arc::default(), spare: None }
    }

    /// The kept rows, if those are all that a tensor of this layout has.
    fn whole(&self, layout: &Layout) -> Option<&Tensor> {
        self.kept.rows.as_ref().filter(|kept| kept.rows() == layout.rows())
    }

    /// Copies the rows `ids` as `dtype`. `convert` writes one stored row so.
    pub(super) fn gather(
        &self,
        layout: &Layout,
        (dtype, convert): (DType, Converter),
        ids: &[i64],
        out: &mut [u8],
    ) -> Result<()> {
        let (row_bytes, width) = (layout.row_bytes(), layout.row_len() * dtype.size());
        self.counts.rows.add(ids.len());
        if let Some(whole) = self.whole(layout) {
            self.counts.hits.add(ids.len());
            return whole.gather_as(dtype, ids, out);
        }
        // The kernel writes all of `out` in one stream. A missing row gets the first kept one, until its own comes.
        let (mut positions, mut missing) = (Vec::with_capacity(ids.len()), Vec::new());
        for (place, position) in self.kept.set().positions(ids).enumerate() {
            positions.push(position.unwrap_or(0));
            missing.extend(position.is_none().then_some((ids[place], place)));
        }
        self.counts.hits.add(ids.len() - missing.len());
        if let Some(kept) = self.kept.rows.as_ref().filter(|_| missing.len() < ids.len()) {
            kept.gather_as(dtype, &positions, out)?;
        }
        if row_bytes == 0 {
            return Ok(());
        }
        missing.sort_unstable_by_key(|&(id, _)| id);
        let mut write = |place: usize, row: &[u8]| convert(&mut out[place * width..][..width], row);
        if let Some(fetched) = &self.fetched {
            fetched.serve(&mut missing, row_bytes, &mut write);
        }
        for piece in missing.chunks(PIECE.div_ceil(row_bytes)) {
            let mut ids = Vec::from_iter(piece.iter().map(|&(id, _)| id));
            ids.dedup();
            self.fetch(layout, ids, NEVER_STOP)?.serve(&mut piece.into(), row_bytes, &mut write);
        }
        Ok(())
    }

    /// `ids` ascend.
    pub(super) fn fetch(&self, layout: &Layout, ids: Vec<i64>, stop: StopCheck) -> Result<FetchedRows> {
        let rows_in_a_piece = match self.rest {
            Rest::File(_) => ROWS_IN_A_PIECE_OF_A_FILE,
            Rest::Machines(_) => ids.len().max(1),
        };
        let mut fetched = FetchedRows::new(ids, layout.row_bytes(), self.spare.clone())?;
        let outputs = fetched.bytes.chunks_mut(rows_in_a_piece * layout.row_bytes().max(1));
        for (ids, out) in fetched.ids.chunks(rows_in_a_piece).zip(outputs) {
            stop().and_then(|()| self.rest.read(layout, ids, out, &self.counts, stop))?;
        }
        Ok(fetched)
    }

    /// Pushes to a mutable tensor, which keeps only the rows that this machine owns.
    pub(super) fn scatter(&self, layout: &Layout, ids: &[i64], values: &[u8], update: Update) -> Result<()> {
        let (Rest::Machines(machines), Some(kept)) = (&self.rest, &self.kept.rows) else {
            return Err(Error::Frozen { what: layout.label.to_string() });
        };
        let positions = Vec::from_iter(self.kept.set().positions(ids));
        let select = |is_here: bool| {
            let places = Vec::from_iter((0..ids.len()).filter(|&place| positions[place].is_some() == is_here));
            let mut rows = Buffer::<u8>::zeroed(places.len() * layout.row_bytes(), "the rows of a push")?;
            for (to, &place) in rows.chunks_exact_mut(layout.row_bytes()).zip(&places) {
                to.copy_from_slice(&values[place * to.len()..][..to.len()]);
            }
            Ok::<_, Error>((Vec::from_iter(places.iter().map(|&at| positions[at].unwrap_or(ids[at]))), rows))
        };
        let ((own_positions, own_rows), (other_ids, other_rows)) = (select(true)?, select(false)?);
        machines.push(layout, &other_ids, &other_rows, update)?;
        kept.scatter(&own_positions, &own_rows, update)
    }
}

impl Tensor {
    pub(super) fn partial(&self) -> Option<&PartialRows> {
        if let Memory::Partial(partial) = &self.memory { Some(partial) } else { None }
    }

    pub(super) fn file_rows(&self) -> Option<&FileRows> {
        match &self.partial()?.rest {
            Rest::File(file) => Some(file),
            Rest::Machines(_) => None,
        }
    }

    /// Whether the tensor was [left on disk](crate::OpenOptions::on_disk).
    pub fn is_on_disk(&self) -> bool {
        self.file_rows().is_some()
    }

    /// The memory that the tensor takes on this machine. That is less than its [size](Self::bytes) if some of its rows
    /// are only on disk, or on other machines.
    pub fn resident_bytes(&self) -> usize {
        let Some(PartialRows { kept, .. }) = self.partial() else { return self.bytes() };
        kept.rows.iter().chain(&kept.set).map(Self::bytes).sum()
    }

    /// For a tensor on disk, its share of the [memory budget](crate::OpenOptions::memory_budget).
    pub fn memory_budget(&self) -> Option<usize> {
        self.partial().filter(|_| self.is_on_disk()).map(|partial| partial.kept.budget)
    }

    /// The checksum of the file of a tensor on disk.
    pub(crate) fn file_crc32(&self) -> Option<u32> {
        self.file_rows().map(|file| file.facts.crc32)
    }

    /// Whether a gather may have to wait for a disk or another machine, and so should ask for many rows at once.
    pub(crate) fn may_fetch(&self) -> bool {
        self.partial().is_some_and(|partial| partial.fetched.is_none() && partial.whole(&self.layout).is_none())
    }

    /// The tensor in memory that has all of this one's rows, which may be itself.
    pub(crate) fn whole(&self) -> Option<&Self> {
        self.partial().map_or(Some(self), |partial| partial.whole(&self.layout))
    }

    /// Notes that so many rows of a partial tensor were read from its [`whole`](Self::whole).
    pub(crate) fn count_hits(&self, rows: usize) {
        if let Some(PartialRows { counts, .. }) = self.partial() {
            counts.rows.add(rows);
            counts.hits.add(rows);
        }
    }

    /// Which machine owns each row, if the tensor is sharded.
    pub(crate) fn placement(&self) -> Option<&Placement> {
        match &self.partial()?.rest {
            Rest::Machines(machines) => Some(machines.placement()),
            Rest::File(_) => None,
        }
    }

    pub(crate) fn kept(&self) -> Option<&Arc<KeptRows>> {
        self.partial().map(|partial| &partial.kept)
    }

    /// The rows that this machine holds, in the order of their IDs. Unless the tensor is partial, that is itself.
    pub(crate) fn rows_here(&self) -> &Self {
        self.kept().and_then(|kept| kept.rows.as_ref()).unwrap_or(self)
    }

    /// The IDs of the rows that a partial tensor keeps, in ascending order.
    pub(crate) fn kept_ids(&self) -> impl Iterator<Item = i64> {
        self.kept().into_iter().flat_map(|kept| kept.set().ids())
    }

    /// A tensor of which this machine has the `kept` rows.
    pub(crate) fn sharded(layout: Layout, kept: Arc<KeptRows>, others: Arc<dyn OtherMachines>) -> Self {
        let partial =
            PartialRows { kept, rest: Rest::Machines(others), fetched: None, counts: Arc::default(), spare: None };
        Self::new(layout, Memory::Partial(partial))
    }

    /// The memory that this handle keeps for its next fetch.
    pub(crate) fn spare_bytes(&self) -> usize {
        self.partial().and_then(|partial| partial.spare.as_ref()).map_or(0, |spare| spare.bytes())
    }

    /// Another handle. If the tensor is partial, it notes its gathers in `counts`, and reuses the memory of its fetches.
    pub(crate) fn for_a_loader(&self, counts: &Arc<RowCounts>) -> Self {
        let mut handle = self.clone();
        if let Memory::Partial(partial) = &mut handle.memory {
            (partial.counts, partial.spare) = (counts.clone(), Some(Arc::default()));
        }
        handle
    }
}

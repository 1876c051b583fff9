//! Tensors in shared memory.

mod convert;
mod handlers;
mod keeping;
mod layout;
mod lent;
mod members;
mod overwrite;
mod partial;
mod place;
mod posix;
mod rows;
mod sharing;
mod storage;
mod update;
mod view;
mod wanted;

use std::fmt;
use std::sync::Arc;

pub(crate) use convert::convert_floats;
pub(crate) use keeping::{ChosenRows, RowsToKeep};
pub(crate) use layout::{Layout, first_out_of_range};
pub use lent::LentTensor;
pub(crate) use members::{members, widened};
pub(crate) use place::{Backing, Place};
pub(crate) use storage::{AskOwner, FileFacts, NEVER_STOP, OtherMachines, RowCounts, StopCheck};
use storage::{BlockSums, FetchedRows, FileRows, MutableRows, Rest, Spare, made_here};
pub use update::Update;
pub use view::View;
pub(crate) use wanted::WantedRows;

use crate::error::{Error, Result};
use crate::kernel::{DType, Element};
use crate::os::cpu::CACHE_LINE;
use crate::os::memory::budget;
use crate::os::memory::row_file::RowFile;
use crate::os::memory::segment::{Draft, Frozen};

/// Writes the elements of its second argument to its first. Both are aligned.
type Converter = fn(&mut [u8], &[u8]);

const UNNAMED: &str = "the tensor";

/// A dtype and a shape over shared memory. The first axis is rows, and a scalar is one row.
///
/// A *frozen* tensor is sealed by the kernel: nobody can write it, so it lends slices and is read
/// without locks. A *mutable* one may be written by any process at any time, so it is only pulled
/// from and pushed to, a whole row at a time.
///
/// A clone is another handle to the same memory, as is the copy that a forked rank inherits.
///
/// ```
/// use hivemem::{DType, Tensor, Update};
///
/// let frozen = Tensor::frozen(&[3, 2], &[0i32, 1, 2, 3, 4, 5])?;
/// assert_eq!(frozen.pull::<i32>(&[2, 0])?, [4, 5, 0, 1]);
///
/// let counts = Tensor::zeros(DType::F32, &[10])?;
/// counts.push_with(&[7, 7], &[1.5f32, 2.0], Update::Add)?;
/// assert_eq!(counts.pull::<f32>(&[7])?, [3.5]);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor {
    layout: Layout,
    memory: Memory,
    handlers: Option<Arc<Handlers>>,
}

#[derive(Clone)]
enum Memory {
    Frozen { segment: Arc<Frozen>, offset: usize },
    Partial(PartialRows),
    Mutable(Arc<MutableRows>),
    Remote { rows: Arc<dyn Remote>, frozen: bool },
}

/// Rows of which only some are in this machine's memory.
#[derive(Clone)]
struct PartialRows {
    kept: Arc<KeptRows>,
    rest: Rest,
    /// Further rows that this handle has.
    fetched: Option<Arc<FetchedRows>>,
    counts: Arc<RowCounts>,
    /// Only a loader's handles have one.
    spare: Option<Arc<Spare>>,
}

/// The rows that a partial tensor keeps in shared memory. The default has none.
#[derive(Default)]
pub(crate) struct KeptRows {
    /// The words of the set of their IDs.
    set: Option<Tensor>,
    /// In the order of their IDs. They are mutable if the whole tensor is.
    rows: Option<Tensor>,
    /// The bytes that these, and the rows that loaders read ahead, may take together.
    budget: usize,
}

/// Rows that several processes hold between them. IDs are in range, and `handled` says whether the
/// owners' handlers are to run.
pub(crate) trait Remote: Send + Sync {
    fn gather(&self, ids: &[i64], out: &mut [u8], handled: bool) -> Result<()>;
    fn scatter(&self, ids: &[i64], values: &[u8], update: Update, handled: bool) -> Result<()>;
    /// This process's rows, and where `ids` are among them.
    fn own_rows(&self, ids: &[i64]) -> Result<(Tensor, Vec<i64>)>;
}

type PullHandler = dyn Fn(&Tensor, &[i64], &mut [u8]) -> Result<()> + Send + Sync;
type PushHandler = dyn Fn(&Tensor, &[i64], &[u8]) -> Result<()> + Send + Sync;

/// Users' functions that stand in for the plain pull and push. Each gets the tensor with no handlers.
#[derive(Clone, Default)]
pub(crate) struct Handlers {
    pub pull: Option<Arc<PullHandler>>,
    pub push: Option<Arc<PushHandler>>,
}

impl Tensor {
    fn new(layout: Layout, memory: Memory) -> Self {
        Self { layout, memory, handlers: None }
    }

    /// A frozen tensor with a copy of `values`, which are in row-major order.
    pub fn frozen<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        let layout = Layout::new(UNNAMED, T::DTYPE, shape)?;
        layout.check_values(layout.rows(), values)?;
        Self::frozen_with(shape, |out| out.copy_from_slice(values))
    }

    /// A frozen tensor that `fill` writes in place, starting from zeros.
    pub fn frozen_with<T: Element>(shape: &[usize], fill: impl FnOnce(&mut [T])) -> Result<Self> {
        Self::frozen_from(Layout::new(UNNAMED, T::DTYPE, shape)?, |bytes| {
            fill(bytemuck::checked::cast_slice_mut(bytes));
            Ok(())
        })
    }

    /// A mutable tensor with a copy of `values`, which are in row-major order.
    pub fn mutable<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        let layout = Layout::new(UNNAMED, T::DTYPE, shape)?;
        layout.check_values(layout.rows(), values)?;
        Self::mutable_from(layout, |bytes| {
            bytes.copy_from_slice(bytemuck::cast_slice(values));
            Ok(())
        })
    }

    /// A mutable tensor of zeros.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::mutable_from(Layout::new(UNNAMED, dtype, shape)?, |_| Ok(()))
    }

    pub(crate) fn mutable_from(layout: Layout, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let rows = Arc::new(MutableRows::new(&layout, fill)?);
        made_here::note(&layout, &rows);
        Ok(Self::new(layout, Memory::Mutable(rows)))
    }

    pub(crate) fn unnamed_layout(dtype: DType, shape: &[usize]) -> Result<Layout> {
        Layout::new(UNNAMED, dtype, shape)
    }

    pub(crate) fn frozen_from(layout: Layout, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let label = layout.label.clone();
        Ok(Self::pack(&label, vec![layout], |mut parts| fill(parts.remove(0)))?.remove(0))
    }

    /// Frozen tensors that share one segment, and so one descriptor. `fill` gets their zeroed bytes.
    pub(crate) fn pack(
        what: &str,
        layouts: Vec<Layout>,
        fill: impl FnOnce(Vec<&mut [u8]>) -> Result<()>,
    ) -> Result<Vec<Self>> {
        let room = |layout: &Layout| layout.bytes().next_multiple_of(CACHE_LINE);
        // Where one tensor alone is too large, the error names it.
        if let Some(largest) = layouts.iter().max_by_key(|layout| layout.bytes()) {
            budget::require(largest.bytes(), &largest.label)?;
        }
        let mut draft = Draft::new(layouts.iter().map(room).fold(0, usize::saturating_add), what)?;
        let mut rest = draft.bytes_mut();
        let parts = layouts.iter().map(|layout| {
            let part;
            (part, rest) = std::mem::take(&mut rest).split_at_mut(room(layout));
            &mut part[..layout.bytes()]
        });
        fill(parts.collect())?;

        let (segment, mut end) = (Arc::new(draft.freeze()?), 0);
        let tensors = layouts.into_iter().map(|layout| {
            let offset = end;
            end += room(&layout);
            Self::new(layout, Memory::Frozen { segment: segment.clone(), offset })
        });
        Ok(tensors.collect())
    }

    /// A tensor whose data start at `offset` of `file`. Its rows are verified if it has `block_sums`.
    pub(crate) fn on_disk(
        layout: Layout,
        file: Arc<RowFile>,
        offset: usize,
        facts: FileFacts,
        block_sums: Option<Tensor>,
    ) -> Result<Self> {
        let is_aligned = facts.block_bytes > 0 && facts.block_bytes.is_multiple_of(DType::F64.size());
        let checked = |sums: Tensor| match (&sums.memory, sums.as_slice::<i32>().map(<[_]>::len)) {
            (Memory::Frozen { segment, offset }, Ok(count))
                if is_aligned && count == layout.bytes().div_ceil(facts.block_bytes) =>
            {
                Ok(BlockSums { segment: segment.clone(), offset: *offset, count })
            }
            _ => Err(facts.damaged("it does not have one checksum for each block")),
        };
        let block_sums = block_sums.map(checked).transpose()?;
        let rest = Rest::File(Arc::new(FileRows { file, offset, facts, block_sums }));
        Ok(Self::new(layout, Memory::Partial(PartialRows::new(KeptRows::default(), rest))))
    }

    /// Another handle, on which no handler runs.
    pub(crate) fn plain(&self) -> Self {
        Self::new(self.layout.clone(), self.memory.clone())
    }

    pub(crate) fn labelled(mut self, label: impl fmt::Display) -> Self {
        self.layout.label = label.to_string().into();
        self
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.layout.rows()
    }

    /// The number of elements in a row.
    pub fn row_len(&self) -> usize {
        self.layout.row_len()
    }

    /// The size of the elements in all.
    pub fn bytes(&self) -> usize {
        self.layout.bytes()
    }

    /// Whether the tensor is frozen, and not mutable.
    pub fn is_frozen(&self) -> bool {
        match &self.memory {
            Memory::Frozen { .. } => true,
            Memory::Partial(partial) => partial.kept.rows.as_ref().is_none_or(Self::is_frozen),
            Memory::Mutable(_) => false,
            Memory::Remote { frozen, .. } => *frozen,
        }
    }

    /// Whether this process may push to it: it is neither frozen nor [shared as read-only](crate::Live::ReadOnly).
    pub fn is_writable(&self) -> bool {
        match &self.memory {
            Memory::Mutable(rows) => rows.segment.is_writable(),
            _ => !self.is_frozen(),
        }
    }

    /// Borrows a frozen tensor, unless it is on disk or the channel transport has spread it over the ranks.
    pub fn view(&self) -> Result<View<'_>> {
        match &self.memory {
            Memory::Frozen { segment, offset } => {
                Ok(View::new(&self.layout, &segment.bytes()[*offset..][..self.bytes()]))
            }
            Memory::Partial(_) => Err(Error::bad_argument(format!(
                "{} is {}, so it lends no memory; pull its rows instead",
                self.layout.label,
                if self.is_on_disk() { "on disk" } else { "sharded" }
            ))),
            Memory::Mutable(_) => Err(Error::NotFrozen { what: self.layout.label.to_string() }),
            Memory::Remote { .. } => Err(Error::Elsewhere { what: self.layout.label.to_string() }),
        }
    }

    /// Borrows a frozen tensor's elements, which must be of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.view()?.as_slice()
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_frozen() { "frozen" } else { "mutable" };
        write!(f, "Tensor({kind} {} {:?})", self.dtype(), self.shape())
    }
}

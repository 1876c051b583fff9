//! Reading the rows of several batches from disk in one pass.
//!
//! A thread samples a *window* of batches only to learn which rows they lack, and reads all of those in the order of the
//! file. The workers then sample each batch again, to the same result. That costs far less than the disk does, and
//! leaves all the memory for rows.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::reorder_queue::Task;
use crate::error::{Error, Result};
use crate::group::ranks_here;
use crate::loader::batch_maker::BatchMaker;
use crate::loader::gather::{Fetched, RowSource, Wanted};
use crate::os::memory::budget;
use crate::os::sync::threads;
use crate::sample::Stop;

const MOST_IN_A_WINDOW: usize = 256;
/// An epoch's first window is short, so that its first batch does not wait for hundreds of others.
const MOST_IN_THE_FIRST: usize = 16;
/// The memory of so many batches is left free: one that is prepared, and two that the caller holds.
const BATCHES_BESIDE: usize = 3;

/// Seeds wait here until their rows have been read. Dropping it stops its thread, and joins it.
pub(super) struct ReadAhead {
    maker: Arc<BatchMaker>,
    share: Share,
    unread: VecDeque<Task>,
    reader: Option<Reader>,
    /// The windows that have batches yet to be handed over, oldest first.
    windows: VecDeque<Window>,
    /// The tasks of those that no worker has been given.
    read: VecDeque<Task>,
    /// It is known after the first window.
    sizes: Option<Sizes>,
    /// Whether the caller takes longer over a window than the disk does. The next is then read meanwhile, and each gets
    /// half of the room. Otherwise one window of all the room saves more.
    overlaps: bool,
    stop: Arc<Stop>,
}

struct Reader {
    thread: JoinHandle<()>,
    result: Receiver<Result<Pass>>,
    tasks: usize,
}

/// One of the machine's `ranks` has this much of what the tensors' budgets leave beside their kept rows.
#[derive(Clone, Copy)]
struct Share {
    budgeted: usize,
    ranks: usize,
}

#[derive(Clone, Copy)]
struct Sizes {
    /// For all windows together.
    room: usize,
    batch_bytes: usize,
}

/// What a reader has done.
struct Pass {
    /// All that it was given. The first `count` have their rows in `fetched`.
    tasks: Vec<Task>,
    count: usize,
    fetched: Fetched,
    bytes: usize,
    sizes: Sizes,
    had_all_the_room: bool,
    took: Duration,
}

struct Window {
    bytes: usize,
    /// The steps that have not been handed over.
    steps: Vec<usize>,
    fetched: Arc<Fetched>,
    read_in: Duration,
    /// When it became the oldest.
    since: Instant,
}

impl ReadAhead {
    /// There is none unless a tensor on disk lacks rows, and has memory to read ahead.
    pub fn new(maker: &Arc<BatchMaker>) -> Option<Self> {
        Share::of(maker).map(|share| Self {
            maker: maker.clone(),
            share,
            unread: VecDeque::new(),
            reader: None,
            windows: VecDeque::new(),
            read: VecDeque::new(),
            sizes: None,
            overlaps: false,
            stop: Arc::default(),
        })
    }

    /// The tasks that no worker has been given.
    pub fn len(&self) -> usize {
        self.unread.len() + self.reader.as_ref().map_or(0, |reader| reader.tasks) + self.read.len()
    }

    pub fn has_room(&self) -> bool {
        self.unread.len() < MOST_IN_A_WINDOW && self.len() < 3 * MOST_IN_A_WINDOW
    }

    pub fn submit(&mut self, task: Task) {
        self.unread.push_back(task);
    }

    /// The most batches for the workers to have at once. They take no more memory than the windows may.
    pub fn most_under_way(&self) -> usize {
        match self.sizes {
            Some(Sizes { batch_bytes, .. }) => (self.share.budgeted / batch_bytes.max(1)).max(1),
            None => 1,
        }
    }

    pub fn has_read(&self) -> bool {
        !self.read.is_empty()
    }

    /// The next task whose rows have been read.
    pub fn take(&mut self) -> Option<Task> {
        self.read.pop_front()
    }

    /// Notes that a step is handed over, and gives the rows that were read for it.
    pub fn finish(&mut self, step: usize) -> Option<Arc<Fetched>> {
        let position = self.windows.iter().position(|window| window.steps.contains(&step))?;
        let window = &mut self.windows[position];
        window.steps.retain(|&other| other != step);
        let fetched = window.fetched.clone();
        if window.steps.is_empty() {
            let room = self.sizes.map_or(0, |sizes| sizes.room);
            let share = window.bytes.max(1) as f64 / room.max(1) as f64;
            self.overlaps = window.since.elapsed().as_secs_f64() / share > window.read_in.as_secs_f64();
            self.windows.remove(position);
            self.windows.iter_mut().for_each(|next| next.since = Instant::now());
        }
        Some(fetched)
    }

    /// Starts a reader if there is work and room for one, and waits for up to `timeout` until it has ended.
    pub fn advance(&mut self, timeout: Duration) -> Result<()> {
        self.start_reader()?;
        let Some(reader) = &self.reader else { return Ok(()) };
        let pass = match reader.result.recv_timeout(timeout) {
            Ok(pass) => pass,
            Err(RecvTimeoutError::Timeout) => return Ok(()),
            Err(RecvTimeoutError::Disconnected) => Err(Error::internal("the thread that reads ahead has panicked")),
        };
        self.join_reader();
        self.receive(pass?);
        self.start_reader()
    }

    fn receive(&mut self, Pass { mut tasks, count, fetched, bytes, sizes, had_all_the_room, took }: Pass) {
        tasks.split_off(count).into_iter().rev().for_each(|task| self.unread.push_front(task));
        // A window of one batch saves nothing. Two may still fit in all of the room, if this had only a half.
        let is_useless = count == 0 && had_all_the_room;
        self.sizes = Some(if is_useless { Sizes { room: 0, ..sizes } } else { sizes });
        if count == 0 {
            self.overlaps = false;
            return;
        }
        let (steps, fetched) = (tasks.iter().map(|task| task.step).collect(), Arc::new(fetched));
        self.read.extend(tasks.into_iter().map(|task| Task { fetched: Some(fetched.clone()), ..task }));
        self.windows.push_back(Window { bytes, steps, fetched, read_in: took, since: Instant::now() });
    }

    fn start_reader(&mut self) -> Result<()> {
        if self.reader.is_some() || self.unread.is_empty() {
            return Ok(());
        }
        let (held, parts) = (self.windows.iter().map(|window| window.bytes).sum::<usize>(), 1 + usize::from(self.overlaps));
        let count = match self.sizes {
            None => self.unread.len().min(MOST_IN_THE_FIRST),
            Some(Sizes { room: 0, .. }) => {
                self.read.append(&mut self.unread);
                return Ok(());
            }
            Some(Sizes { room, .. }) if self.windows.len() >= parts || held > room - room / parts => return Ok(()),
            Some(_) => self.unread.len().min(MOST_IN_A_WINDOW),
        };
        let (tasks, sizes) = (Vec::from_iter(self.unread.drain(..count)), (self.share, self.sizes));
        let (maker, stop, (sender, result)) = (self.maker.clone(), self.stop.clone(), mpsc::channel());
        let read = move || drop(sender.send(read_window(&maker, tasks, sizes, parts, &stop)));
        self.reader = Some(Reader { thread: threads::start("hivemem-reader", read)?, result, tasks: count });
        Ok(())
    }

    fn join_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            let _ = reader.thread.join();
        }
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.stop.set();
        self.join_reader();
    }
}

impl Share {
    fn of(maker: &BatchMaker) -> Option<Self> {
        let tensors = maker.partial_tensors().filter(|tensor| tensor.may_fetch());
        let left = tensors.map(|tensor| tensor.memory_budget().unwrap_or(0).saturating_sub(tensor.resident_bytes()));
        let bytes = Some(left.sum::<usize>()).filter(|&bytes| bytes > 0)?;
        let ranks = ranks_here();
        Some(Self { budgeted: bytes / ranks, ranks })
    }

    /// The budget may be more than is free by now.
    fn sizes(self, maker: &BatchMaker, batch_bytes: usize) -> Sizes {
        let free = budget::available() as usize / self.ranks + maker.idle_bytes();
        Sizes { room: self.budgeted.min(free.saturating_sub(BATCHES_BESIDE * batch_bytes) / 4 * 3), batch_bytes }
    }
}

/// Reads the rows of as many of the first `tasks` as fit in one of so many `parts` of the room.
fn read_window(maker: &BatchMaker, tasks: Vec<Task>, (share, mut sizes): (Share, Option<Sizes>), parts: usize, stop: &Stop) -> Result<Pass> {
    let (start, mut wanted, mut count) = (Instant::now(), Wanted::new(&maker.sources, RowSource::reads_a_file), 0);
    let mut sampled = maker.empty_columns()?;
    for task in &tasks {
        sampled.clear();
        // An error comes again when a worker samples this batch, and so reaches the caller after the earlier batches.
        if maker.sample(task.seeds.clone(), stop, &mut sampled).is_ok() {
            let Sizes { room, .. } = *sizes.get_or_insert_with(|| share.sizes(maker, maker.bytes_of(&sampled)));
            if !wanted.add(&sampled, room / parts)? {
                break;
            }
        }
        stop.check()?;
        count += 1;
    }
    drop(sampled);
    let sizes = sizes.unwrap_or(Sizes { room: 0, batch_bytes: 0 });
    if count == 1 && tasks.len() > 1 {
        return Ok(Pass { tasks, count: 0, fetched: Fetched::default(), bytes: 0, sizes, had_all_the_room: parts == 1, took: start.elapsed() });
    }
    let (bytes, fetched) = (wanted.bytes(), wanted.fetch(&|| stop.check())?);
    Ok(Pass { tasks, count, fetched, bytes, sizes, had_all_the_room: parts == 1, took: start.elapsed() })
}

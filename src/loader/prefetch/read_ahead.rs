//! Reading the rows of several batches from disk in one pass.
//!
//! A thread samples a *window* of batches only to learn which rows they lack, and reads all of those in the order of the
//! file. The workers then sample each batch again, to the same result. That costs far less than the disk does, and
//! leaves all the memory for rows.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::pass::{Order, Pass, Share, Signals, Sizes};
use super::reorder_queue::Task;
use crate::error::{Error, Result};
use crate::loader::batch_maker::BatchMaker;
use crate::loader::gather::Fetched;
use crate::os::sync::parallel::lock;
use crate::os::sync::threads;

const MOST_IN_A_WINDOW: usize = 256;
/// An epoch's first window is short, so that its first batch does not wait for hundreds of others.
const MOST_IN_THE_FIRST: usize = 16;

/// The epochs of this process that read ahead, and so divide the room among them.
static EPOCHS: AtomicUsize = AtomicUsize::new(0);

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
    signals: Arc<Signals>,
}

struct Reader {
    thread: JoinHandle<()>,
    /// Only one thread asks it. The lock keeps an epoch `Sync`.
    result: Mutex<Receiver<Result<Pass>>>,
    tasks: usize,
    overlaps: bool,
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
    pub fn new(maker: &Arc<BatchMaker>) -> Option<Self> {
        let share = Share::of(maker)?;
        EPOCHS.fetch_add(1, Relaxed);
        Some(Self {
            maker: maker.clone(),
            share,
            unread: VecDeque::new(),
            reader: None,
            windows: VecDeque::new(),
            read: VecDeque::new(),
            sizes: None,
            overlaps: false,
            signals: Arc::default(),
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

    /// Whether the reader has got further since this was last asked.
    pub fn has_advanced(&self) -> bool {
        self.signals.progress.swap(0, Relaxed) > 0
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
        let received = lock(&reader.result).recv_timeout(timeout);
        let pass = match received {
            Ok(pass) => pass,
            Err(RecvTimeoutError::Timeout) => return Ok(()),
            Err(RecvTimeoutError::Disconnected) => Err(Error::internal("the thread that reads ahead has panicked")),
        };
        let overlapped = reader.overlaps;
        self.join_reader();
        self.receive(pass?, overlapped);
        self.start_reader()
    }

    fn receive(&mut self, Pass { mut tasks, count, fetched, bytes, sizes, took }: Pass, overlapped: bool) {
        tasks.split_off(count).into_iter().rev().for_each(|task| self.unread.push_front(task));
        // A window of one batch saves nothing. Two may still fit in all of the room, if this had only a half.
        let is_useless = count == 0 && !overlapped;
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
        let (epochs, overlaps) = (EPOCHS.load(Relaxed).max(1), self.overlaps);
        let count = match self.sizes {
            None => self.unread.len().min(MOST_IN_THE_FIRST),
            Some(Sizes { room: 0, .. }) => {
                self.read.append(&mut self.unread);
                return Ok(());
            }
            Some(Sizes { room, .. }) if !self.has_room_for_a_window(room / epochs) => return Ok(()),
            Some(_) => self.unread.len().min(MOST_IN_A_WINDOW),
        };
        let (tasks, parts) = (self.unread.drain(..count).collect(), epochs * (1 + usize::from(overlaps)));
        let order = Order { tasks, share: self.share, sizes: self.sizes, parts };
        let (maker, signals, (sender, result)) = (self.maker.clone(), self.signals.clone(), mpsc::channel());
        let read = move || drop(sender.send(order.carry_out(&maker, &signals)));
        let thread = threads::start("hivemem-reader", read)?;
        self.reader = Some(Reader { thread, result: Mutex::new(result), tasks: count, overlaps });
        Ok(())
    }

    fn has_room_for_a_window(&self, room: usize) -> bool {
        match self.windows.len() {
            0 => true,
            1 => self.overlaps && self.windows[0].bytes <= room / 2,
            _ => false,
        }
    }

    fn join_reader(&mut self) {
        if let Some(reader) = self.reader.take() {
            let _ = reader.thread.join();
        }
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        EPOCHS.fetch_sub(1, Relaxed);
        self.signals.stop.set();
        self.join_reader();
    }
}

//! Reading a text file, gzipped or not, in blocks of whole rows.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::path::Path;
use std::sync::Mutex;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::fault::Fault;
use super::split::{Dialect, Splitter, count_lines};
use crate::error::{Context, Error, Result};
use crate::import::files;
use crate::os::memory::budget;
use crate::os::sync::parallel::{self, lock};

/// The most bytes in a line, or in a row whose quoted cells span several.
const LONGEST_LINE: usize = 64 << 20;
/// A block is parsed while it is still in the cache. Unit tests cross many boundaries.
const BLOCK: usize = if cfg!(any(test, fuzzing)) { 64 } else { 256 << 10 };
/// So many parsed blocks may wait to be taken, before their threads do.
const MOST_WAITING: usize = 64;

pub(crate) struct Blocks<'a> {
    path: &'a Path,
    /// Shares its position with the file that `text` reads.
    file: File,
    text: Box<dyn Read + Send>,
    /// With a dialect, no block ends within quotes.
    dialect: Option<&'a Dialect>,
    /// What has been read beyond the last block.
    rest: Vec<u8>,
    next_line: u64,
}

#[derive(Default)]
pub(crate) struct Block {
    /// The text is the first `len` bytes. The others are kept, so as not to be zeroed again.
    bytes: Vec<u8>,
    len: usize,
    pub first_line: u64,
    /// How much of the file, as it is on disk, has been read.
    pub file_position: u64,
}

pub(crate) struct Line<'a> {
    /// Counted from 1.
    pub number: u64,
    pub text: &'a [u8],
    /// The text with its line end.
    pub with_end: &'a [u8],
}

impl Block {
    pub fn text(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mut rest = self.text();
        (self.first_line..).map_while(move |number| {
            let len = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            let line;
            (line, rest) = rest.split_at(rest.len().min(len + if rest[len..].starts_with(b"\r\n") { 2 } else { 1 }));
            (!line.is_empty()).then(|| Line { number, text: &line[..len], with_end: line })
        })
    }
}

/// The text of a file, as UTF-8 if it has a byte-order mark.
pub(crate) fn decoded(file: File) -> io::Result<Box<dyn Read + Send>> {
    let bytes: Box<dyn Read + Send> =
        if files::head(&file)?.starts_with(files::GZIP) { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

impl<'a> Blocks<'a> {
    pub fn open(path: &'a Path, dialect: Option<&'a Dialect>) -> Result<Self> {
        let file = files::open(path)?.file;
        let text = file.try_clone().and_then(decoded).cannot_at("read", path)?;
        Ok(Self { path, file, text, dialect, rest: Vec::new(), next_line: 1 })
    }

    /// Fills `block` with the next rows, or says that there are none.
    pub fn read(&mut self, block: &mut Block) -> Result<bool> {
        let mut filled = self.rest.len();
        block.bytes.resize(block.bytes.len().max(filled), 0);
        block.bytes[..filled].copy_from_slice(&self.rest);
        block.len = loop {
            let wanted = (filled + BLOCK.max(filled)).min(LONGEST_LINE + 2);
            if filled >= wanted {
                let reason =
                    format!("it is over {} MiB long, or opens a quote that is never closed", LONGEST_LINE >> 20);
                return Err(Fault::new(self.next_line, None, reason).in_file(self.path));
            }
            block.bytes.resize(block.bytes.len().max(wanted), 0);
            filled += self.fill(&mut block.bytes[filled..wanted])?;
            if filled < wanted {
                break filled;
            }
            if let whole @ 1.. = self.whole_rows(&block.bytes[..filled]) {
                break whole;
            }
        };
        self.rest.clear();
        self.rest.extend(&block.bytes[block.len..filled]);
        if let Some(at) = memchr::memchr(0, block.text()) {
            let reason = "it holds a zero byte, so it is not text, or is UTF-16 without a byte-order mark";
            return Err(Fault::new(self.next_line + count_lines(&block.text()[..at]), None, reason).in_file(self.path));
        }
        block.first_line = self.next_line;
        block.file_position = self.file.stream_position().cannot_at("read", self.path)?;
        self.next_line += count_lines(block.text());
        Ok(block.len > 0)
    }

    /// Reads until `out` is full or the text ends.
    fn fill(&mut self, out: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < out.len() {
            match self.text.read(&mut out[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::bad_file(self.path, files::reason(&error))),
            }
        }
        Ok(filled)
    }

    /// How many bytes of `text`, which more may follow, are whole rows.
    fn whole_rows(&self, text: &[u8]) -> usize {
        // A return at the very end may be half of a line end.
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        let text = &text[..memchr::memrchr2(b'\n', b'\r', text).map_or(0, |at| at + 1)];
        let Some(dialect) = self.dialect else { return text.len() };
        if memchr::memchr(b'"', text).is_none() {
            return text.len();
        }
        let mut rows = Splitter::new(text, dialect, 0);
        loop {
            let start = rows.at;
            match rows.advance() {
                Ok(true) => {}
                Err(fault) if fault.unfinished => return start,
                // Whoever parses the block reports any other fault.
                _ => return text.len(),
            }
        }
    }

    /// Runs `parse` on the blocks in parallel, and gives the results to `take` in order. The first
    /// error in the file ends it.
    pub fn parse<T: Send>(
        self,
        parse: impl Fn(&Block) -> Result<T> + Sync,
        take: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        // The number of the next block to read, or `None` after the last or after an error.
        let reader = Mutex::new((self, Some(0usize)));
        // Results wait here for those before them. Whoever has the taker takes all that are due.
        let (waiting, taker) = (Mutex::new(BTreeMap::<usize, Result<T>>::new()), Mutex::new((take, 0)));
        let take_due = |must_wait: bool| {
            let Some(mut taker) = (if must_wait { Some(lock(&taker)) } else { taker.try_lock().ok() }) else {
                return Ok(());
            };
            let (take, next) = &mut *taker;
            loop {
                let Some(parsed) = lock(&waiting).remove(next) else { return Ok(()) };
                parsed.and_then(&mut *take)?;
                *next += 1;
            }
        };
        parallel::for_each(parallel::ALL_CORES, 0..parallel::cores(), |_| {
            let (mut block, _stop_on_drop) = (Block::default(), StopOnDrop(&reader));
            loop {
                let (number, read) = {
                    let (blocks, next) = &mut *lock(&reader);
                    let Some(number) = *next else { break };
                    let read = blocks.read(&mut block);
                    *next = matches!(read, Ok(true)).then_some(number + 1);
                    (number, read)
                };
                let parsed = match read {
                    Ok(false) => break,
                    read => read.and_then(|_| room_to_parse(&block)).and_then(|()| parse(&block)),
                };
                lock(&waiting).insert(number, parsed);
                let backlog = lock(&waiting).len();
                take_due(backlog > MOST_WAITING)?;
            }
            take_due(true)
        })
    }
}

/// A value of two bytes becomes eight, and is copied once, in a list that may double.
fn room_to_parse(block: &Block) -> Result<()> {
    budget::require_for_heap(16 * block.len, "parsing the text")
}

/// Ends the reading when a thread leaves, as it may by an error, an interrupt or a panic.
struct StopOnDrop<'a, B>(&'a Mutex<(B, Option<usize>)>);

impl<B> Drop for StopOnDrop<'_, B> {
    fn drop(&mut self) {
        lock(self.0).1 = None;
    }
}

//! An XML file, gzipped or not, as a stream of tags and text with their lines.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use quick_xml::encoding::DecodingReader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::error::{Context, Error, Result};
use crate::import::files;
use crate::import::text::fault::Fault;

/// The most bytes in a tag or a text, and in all the data of a node or an edge.
pub(super) const LONGEST: usize = 64 << 20;
const DEEPEST: usize = 256;

pub(super) struct Xml<'a> {
    path: &'a Path,
    reader: Reader<LineCounter>,
    buffer: Vec<u8>,
    depth: usize,
    /// The line on which the last item began.
    pub line: u64,
}

pub(super) enum Item {
    Open(Tag),
    Text(String),
    Close,
    EndOfFile,
}

pub(super) struct Tag {
    /// Without the prefix of its namespace.
    pub name: String,
    attributes: Vec<(String, String)>,
}

impl Tag {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    fn of(start: &BytesStart) -> quick_xml::Result<Self> {
        let mut attributes = Vec::new();
        for attribute in start.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            attributes.push((attribute.key.into_inner().into(), value.into()));
        }
        Ok(Self { name: start.local_name().into_inner().into(), attributes })
    }
}

/// Counts the lines that the parser takes, and keeps it from holding more than `LONGEST` bytes.
struct LineCounter {
    text: DecodingReader<Box<dyn BufRead + Send>>,
    line: u64,
    taken: usize,
}

impl BufRead for LineCounter {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.taken > LONGEST {
            return Err(io::Error::other(format!("a tag or a text is over {} MiB long", LONGEST >> 20)));
        }
        self.text.fill_buf()
    }

    fn consume(&mut self, len: usize) {
        if len > 0
            && let Ok(bytes) = self.text.fill_buf()
        {
            self.line += memchr::memchr_iter(b'\n', &bytes[..len]).count() as u64;
        }
        self.taken += len;
        self.text.consume(len);
    }
}

impl Read for LineCounter {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(out)?;
        self.consume(len);
        Ok(len)
    }
}

impl<'a> Xml<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let file = files::open(path)?.file;
        let bytes: Box<dyn BufRead + Send> = if files::head(&file).cannot_at("read", path)?.starts_with(files::GZIP) {
            Box::new(BufReader::new(MultiGzDecoder::new(file)))
        } else {
            Box::new(BufReader::new(file))
        };
        let mut reader = Reader::from_reader(LineCounter { text: DecodingReader::new(bytes), line: 1, taken: 0 });
        reader.config_mut().expand_empty_elements = true;
        Ok(Self { path, reader, buffer: Vec::new(), depth: 0, line: 1 })
    }

    /// The error for the last item.
    pub fn fault(&self, reason: impl Into<String>) -> Error {
        Fault::new(self.line, None, reason).in_file(self.path)
    }

    pub fn next(&mut self) -> Result<Item> {
        loop {
            self.line = self.reader.get_ref().line;
            if let Some(item) = self.event().map_err(|reason| self.fault(reason))? {
                return Ok(item);
            }
        }
    }

    /// `None` for a comment and the like.
    fn event(&mut self) -> Result<Option<Item>, String> {
        let malformed = |error| match error {
            quick_xml::Error::Io(error) => files::reason(&error),
            error => format!("its XML is damaged: {error}"),
        };
        self.buffer.clear();
        self.reader.get_mut().taken = 0;
        let is_first = self.reader.buffer_position() == 0;
        Ok(Some(match self.reader.read_event_into(&mut self.buffer).map_err(malformed)? {
            Event::Start(_) if self.depth == DEEPEST => return Err(format!("its tags are nested over {DEEPEST} deep")),
            Event::Start(start) => {
                self.depth += 1;
                Item::Open(Tag::of(&start).map_err(malformed)?)
            }
            Event::End(_) => {
                self.depth = self.depth.saturating_sub(1);
                Item::Close
            }
            Event::Text(text) => Item::Text(text.xml10_content().into()),
            Event::CData(text) => Item::Text(text.xml10_content().into()),
            Event::GeneralRef(name) => {
                match (name.resolve_char_ref().map_err(malformed)?, resolve_predefined_entity(&name)) {
                    (Some(letter), _) => Item::Text(letter.into()),
                    (_, Some(text)) => Item::Text(text.into()),
                    _ => return Err(format!("the entity {:?} is not one of XML's own; write its text out", &*name)),
                }
            }
            Event::DocType(text) if text.contains("<!ENTITY") || text.contains("<!ATTLIST") => {
                return Err("it declares entities or attributes of its own, which are not read; write them out".into());
            }
            // The decoder can be changed only at the very start.
            Event::Decl(declaration) if is_first && declaration.starts_with("xml ") => {
                if let Some(encoding) = declaration.encoder().filter(|encoding| encoding.is_ascii_compatible()) {
                    self.reader.get_mut().text.set_encoding(encoding);
                }
                return Ok(None);
            }
            Event::Eof if self.depth > 0 => return Err("it is truncated".into()),
            Event::Eof => Item::EndOfFile,
            _ => return Ok(None),
        }))
    }

    /// The next tag within the one that is open, or `None` once that is closed.
    pub fn child(&mut self) -> Result<Option<Tag>> {
        loop {
            match self.next()? {
                Item::Open(tag) => return Ok(Some(tag)),
                Item::Close | Item::EndOfFile => return Ok(None),
                Item::Text(_) => {}
            }
        }
    }

    /// Goes to the end of the tag that is open.
    pub fn skip(&mut self) -> Result<()> {
        while self.child()?.is_some() {
            self.skip()?;
        }
        Ok(())
    }
}

//! The values that a run of rows gives for one column, or for several side by side.

use std::fmt::Write;

use super::cell::{self, Id, Marks, NoNumber, Number, shown};
use crate::error::Result;
use crate::os::budget;
use crate::tensor::DType;

/// The longest ID or class, in bytes.
const LONGEST_NAME: usize = 1 << 16;

/// A cell of a text file is always text, and one of a Parquet file has a type.
#[derive(Clone, Copy)]
pub(in crate::import) enum Cell<'a> {
    Text(&'a [u8]),
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    Number(Number),
}

/// How the cells of a column are read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::import) enum Read {
    /// Integers from `first` on that stay below `first + count`, less `first`.
    Index {
        first: i64,
        count: usize,
    },
    /// IDs that are written as numbers.
    NumericId,
    TextId,
    Number,
    Date,
    /// Names of classes. A missing one is empty.
    Class,
    /// Like a class, but never missing.
    Relation,
}

/// Strings, end to end.
#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::import) struct Texts {
    pub text: String,
    pub ends: Vec<usize>,
}

impl Texts {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, index: usize) -> &str {
        &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.ends.push(self.text.len());
    }

    pub fn push_number(&mut self, number: impl std::fmt::Display) {
        // Writing to a string cannot fail.
        let _ = write!(self.text, "{number}");
        self.ends.push(self.text.len());
    }

    /// Like `push`, for a list that grows with the file, and so may outgrow the memory.
    pub fn try_push(&mut self, text: &str) -> Result<()> {
        const WHAT: &str = "the text of IDs and classes";
        if self.text.capacity() - self.text.len() < text.len() {
            budget::require(2 * self.text.len() + text.len(), WHAT)?;
        }
        if self.ends.capacity() == self.len() {
            budget::require(2 * size_of_val(&self.ends[..]), WHAT)?;
        }
        self.push(text);
        Ok(())
    }
}

/// Values in row-major order, in the narrowest form that holds them all.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::import) enum Chunk {
    Ints(Vec<i64>),
    /// A missing number is NaN.
    Floats(Vec<f64>),
    Texts(Texts),
}

/// How a file spells its numbers and dates.
#[derive(Clone, Debug)]
pub(in crate::import) struct Spelling {
    pub marks: Marks,
    pub time_format: Option<String>,
}

impl Chunk {
    pub fn new(read: Read) -> Self {
        if matches!(read, Read::TextId | Read::Class | Read::Relation) {
            Self::Texts(Texts::default())
        } else {
            Self::Ints(Vec::new())
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Ints(values) => values.len(),
            Self::Floats(values) => values.len(),
            Self::Texts(texts) => texts.len(),
        }
    }

    /// The numbers as elements of a tensor. Text gives none.
    pub fn as_bytes(&self) -> (DType, &[u8]) {
        match self {
            Self::Ints(values) => (DType::I64, bytemuck::cast_slice(values)),
            Self::Floats(values) => (DType::F64, bytemuck::cast_slice(values)),
            Self::Texts(_) => (DType::I64, &[]),
        }
    }

    /// How many of the numbers are missing.
    pub fn missing(&self) -> usize {
        if let Self::Floats(values) = self { values.iter().filter(|value| value.is_nan()).count() } else { 0 }
    }

    /// Adds a cell, or says what is wrong with it.
    #[inline]
    pub fn push(&mut self, cell: Cell, read: Read, spelling: &Spelling) -> Result<(), String> {
        match (read, cell) {
            (Read::Index { first, count }, _) => {
                let index = match cell {
                    Cell::Text(text) => cell::number(text, Marks::POINT).map_err(|_| no_index(&shown(text)))?,
                    Cell::Number(number) => number,
                };
                self.push_number(Number::Int(position(index, first, count)?));
            }
            (Read::NumericId | Read::TextId, Cell::Text([]) | Cell::Number(Number::Missing)) => {
                return Err("the ID is missing".into());
            }
            (Read::Relation, Cell::Text([]) | Cell::Number(Number::Missing)) => {
                return Err("the relation is missing".into());
            }
            (Read::NumericId, Cell::Text(text)) => match cell::id(text) {
                Id::Int(id) => self.push_number(Number::Int(id)),
                Id::Digits => self.push_text(text)?,
                kind => return Err(no_id(kind, &shown(text))),
            },
            (Read::NumericId | Read::TextId, Cell::Number(Number::Float(value))) => {
                return Err(format!("{value} is no ID, since it is not a whole number that a float holds exactly"));
            }
            (Read::Class, Cell::Text(text)) if cell::is_missing(text) => self.push_text(b"")?,
            (Read::TextId | Read::Class | Read::Relation, Cell::Text(text)) => self.push_text(text)?,
            (Read::Number, Cell::Text(text)) => {
                self.push_number(cell::number(text, spelling.marks).map_err(|why| no_number(why, text))?);
            }
            (Read::Date, Cell::Text(text)) => {
                let format = spelling.time_format.as_deref();
                let time = cell::time(text, format).or_else(|| cell::is_missing(text).then_some(Number::Missing));
                self.push_number(time.ok_or_else(|| no_date(text, format))?);
            }
            (_, Cell::Number(number)) => self.push_number(number),
        }
        Ok(())
    }

    #[inline]
    fn push_number(&mut self, number: Number) {
        match (&mut *self, number) {
            (Self::Ints(values), Number::Int(value)) => values.push(value),
            (Self::Ints(values), _) => {
                *self = Self::Floats(values.iter().map(|&value| value as f64).collect());
                self.push_number(number);
            }
            (Self::Floats(values), Number::Int(value)) => values.push(value as f64),
            (Self::Floats(values), Number::Float(value)) => values.push(value),
            (Self::Floats(values), Number::Missing) => values.push(f64::NAN),
            (Self::Texts(texts), Number::Int(value)) => texts.push_number(value),
            (Self::Texts(texts), Number::Float(value)) => texts.push_number(value),
            (Self::Texts(texts), Number::Missing) => texts.push(""),
        }
    }

    fn push_text(&mut self, bytes: &[u8]) -> Result<(), String> {
        let text =
            str::from_utf8(bytes).map_err(|_| format!("{} is not UTF-8; save the file as UTF-8", shown(bytes)))?;
        if text.len() > LONGEST_NAME {
            return Err(format!("an ID or a class has at most {LONGEST_NAME} bytes, and this has {}", text.len()));
        }
        if let Self::Ints(values) = self {
            let mut texts = Texts::default();
            values.iter().for_each(|value| texts.push_number(value));
            *self = Self::Texts(texts);
        }
        if let Self::Texts(texts) = self {
            texts.push(text);
        }
        Ok(())
    }
}

/// `index - first`, where that is in `0..count`.
pub(in crate::import) fn position(index: Number, first: i64, count: usize) -> Result<i64, String> {
    match index {
        Number::Int(index) if index < first => Err(format!("node {index} is out of range, since IDs start at {first}")),
        Number::Int(index) if (index - first) as usize >= count => {
            Err(format!("node {index} is out of range, since there are {count} nodes"))
        }
        Number::Int(index) => Ok(index - first),
        Number::Float(value) => Err(no_index(&value.to_string())),
        Number::Missing => Err("the node is missing".into()),
    }
}

#[cold]
fn no_index(cell: &str) -> String {
    format!("{cell} is not the number of a node")
}

#[cold]
fn no_id(kind: Id, cell: &str) -> String {
    match kind {
        Id::Rounded => format!("the ID {cell} has lost digits, as in a spreadsheet; export the column as text"),
        _ => format!("{cell} is no whole number, as the column's other IDs are; if it is an ID, pass --ids text"),
    }
}

#[cold]
fn no_number(why: NoNumber, cell: &[u8]) -> String {
    match why {
        NoNumber::Word => format!("{} is not a number, as the column's other cells are", shown(cell)),
        NoNumber::Ambiguous => {
            format!(
                "the mark in {} may be a decimal mark or part thousands; pass --decimal point or comma",
                shown(cell)
            )
        }
    }
}

#[cold]
fn no_date(cell: &[u8], format: Option<&str>) -> String {
    match format {
        Some(format) => format!("{} is no date of the form {format:?}", shown(cell)),
        None => format!(
            "{} is no ISO date such as 2024-01-31 or 2024-01-31T09:30:00; give its form, as in --time-format %d/%m/%Y",
            shown(cell)
        ),
    }
}

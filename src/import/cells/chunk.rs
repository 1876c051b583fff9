//! The values that a run of rows gives for one column, or for several side by side.

use std::fmt::Write;

use super::id::{Id, id};
use super::number::{DecimalMarks, NoNumber, Number, fits_a_float, is_missing, number};
use super::reading::{CellSpelling, ReadAs};
use super::{amount, date, vector};
use crate::error::Result;
use crate::error::option_names::{DECIMAL_COMMA, DECIMAL_POINT, IDS_TEXT};
use crate::import::text::fault::shown;
use crate::kernel::DType;
use crate::os::memory::budget;

/// The longest ID or class, in bytes.
const LONGEST_NAME: usize = 1 << 16;

/// What an empty cell gives among references that are integers.
pub(crate) const NO_REFERENCE: i64 = i64::MIN;

/// A cell of a text file is always text, and one of a Parquet file has a type.
#[derive(Clone, Copy)]
pub(crate) enum Cell<'a> {
    Text(&'a [u8]),
    #[cfg_attr(not(feature = "parquet"), allow(dead_code))]
    Number(Number),
}

/// Strings, end to end.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Texts {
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
pub(crate) enum Chunk {
    Ints(Vec<i64>),
    /// A missing number is NaN.
    Floats(Vec<f64>),
    Texts(Texts),
}

/// Takes a chunk for each request, and the share of the file that has been read.
pub(crate) type ChunkConsumer<'a> = &'a mut (dyn FnMut(Vec<Chunk>, f64) -> Result<()> + Send);

impl Chunk {
    pub fn new(read: &ReadAs) -> Self {
        if matches!(read, ReadAs::TextId | ReadAs::TextReference | ReadAs::Class { .. } | ReadAs::Relation) {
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

    /// Adds a cell, or says what is wrong with it.
    #[inline]
    pub fn push(&mut self, cell: Cell, read: &ReadAs, spelling: &CellSpelling) -> Result<(), String> {
        match (read, cell) {
            (&ReadAs::Index { first, count }, _) => {
                let index = match cell {
                    Cell::Text(text) => number(text, DecimalMarks::POINT).map_err(|_| no_index(&shown(text)))?,
                    Cell::Number(number) => number,
                };
                self.push_number(Number::Int(position(index, first, count)?))
            }
            (ReadAs::NumericId | ReadAs::TextId, Cell::Text([]) | Cell::Number(Number::Missing)) => {
                Err("the ID is missing".into())
            }
            (ReadAs::Relation, Cell::Text([]) | Cell::Number(Number::Missing)) => Err("the relation is missing".into()),
            (ReadAs::NumericId, Cell::Text(text)) => match id(text) {
                Id::Int(id) => self.push_number(Number::Int(id)),
                Id::Digits => self.push_text(text),
                kind => Err(no_id(kind, &shown(text))),
            },
            (
                ReadAs::NumericId | ReadAs::TextId | ReadAs::NumericReference | ReadAs::TextReference,
                Cell::Number(Number::Float(value)),
            ) => Err(format!("{value} is no ID, since it is not a whole number that a float holds exactly")),
            (ReadAs::NumericReference, _) => self.push_numeric_reference(cell),
            (ReadAs::TextReference, Cell::Text(text)) => self.push_text(text),
            (&ReadAs::Ticks { per_second }, _) => {
                let ticks = match cell {
                    Cell::Text(text) => spelled(text, spelling)?,
                    Cell::Number(number) => number,
                };
                self.push_number(match ticks {
                    Number::Int(ticks) => date::seconds(ticks.into(), per_second.into()),
                    Number::Float(ticks) => Number::Float(ticks / per_second as f64),
                    Number::Missing => Number::Missing,
                })
            }
            (ReadAs::Class { missing }, Cell::Text(text)) if missing.iter().any(|word| word.as_bytes() == text) => {
                self.push_text(b"")
            }
            (ReadAs::TextId | ReadAs::Class { .. } | ReadAs::Relation, Cell::Text(text)) => self.push_text(text),
            (ReadAs::Number, Cell::Text(text)) => self.push_number(spelled(text, spelling)?),
            (ReadAs::Amount { unit }, Cell::Text(text)) => self.push_number(amount_in(unit, text, spelling)?),
            (ReadAs::Date(form), Cell::Text(text)) => match form.seconds(text) {
                Some(time) => self.push_number(time),
                None if is_missing(text) || spelling.says_missing(text) => self.push_number(Number::Missing),
                None => {
                    Err(format!("{} {}{}", shown(text), form.complaint(spelling.table_kind()), spelling.cure(text)))
                }
            },
            (ReadAs::Mask, _) => self.push_number(Number::Int(mask(cell, spelling)?)),
            (&ReadAs::Vector { width }, _) => self.push_vector(cell, width, spelling),
            (_, Cell::Number(number)) => self.push_number(number),
        }
    }

    fn push_numeric_reference(&mut self, cell: Cell) -> Result<(), String> {
        let key = match cell {
            Cell::Number(Number::Int(key)) => Some(key),
            Cell::Number(_) | Cell::Text([]) => None,
            Cell::Text(text) => match id(text) {
                Id::Int(key) => Some(key),
                Id::Rounded => return Err(no_id(Id::Rounded, &shown(text))),
                Id::Digits | Id::Other => return self.push_word_among_references(text),
            },
        };
        match (&mut *self, key) {
            (_, Some(NO_REFERENCE)) => self.push_word_among_references(NO_REFERENCE.to_string().as_bytes())?,
            (Self::Ints(keys), None) => keys.push(NO_REFERENCE),
            _ => self.push_number(key.map_or(Number::Missing, Number::Int))?,
        }
        Ok(())
    }

    fn push_word_among_references(&mut self, word: &[u8]) -> Result<(), String> {
        if let Self::Ints(keys) = self {
            let mut texts = Texts::default();
            keys.iter().for_each(|&key| if key == NO_REFERENCE { texts.push("") } else { texts.push_number(key) });
            *self = Self::Texts(texts);
        }
        self.push_text(word)
    }

    fn push_vector(&mut self, cell: Cell, width: usize, spelling: &CellSpelling) -> Result<(), String> {
        let elements = match cell {
            Cell::Text(text) if is_missing(text) || spelling.says_missing(text) => vec![Number::Missing; width],
            Cell::Text(text) => vector::elements(text)
                .ok_or_else(|| format!("{} is no list of numbers, as the column's other cells are", shown(text)))?,
            Cell::Number(Number::Missing) => vec![Number::Missing; width],
            Cell::Number(number) => vec![number],
        };
        if elements.len() != width {
            return Err(format!("its list has a length of {}, and the first row's has {width}", elements.len()));
        }
        elements.into_iter().try_for_each(|element| self.push_number(element))
    }

    #[inline]
    fn push_number(&mut self, number: Number) -> Result<(), String> {
        match (&mut *self, number) {
            (Self::Ints(values), Number::Int(value)) => values.push(value),
            (Self::Ints(values), _) => {
                *self = Self::Floats(values.iter().map(|&value| exact_float(value)).collect::<Result<_, _>>()?);
                self.push_number(number)?;
            }
            (Self::Floats(values), Number::Int(value)) => values.push(exact_float(value)?),
            (Self::Floats(values), Number::Float(value)) => values.push(value),
            (Self::Floats(values), Number::Missing) => values.push(f64::NAN),
            (Self::Texts(texts), Number::Int(value)) => texts.push_number(value),
            (Self::Texts(texts), Number::Float(value)) => texts.push_number(value),
            (Self::Texts(texts), Number::Missing) => texts.push(""),
        }
        Ok(())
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
pub(crate) fn position(index: Number, first: i64, count: usize) -> Result<i64, String> {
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
        _ => format!(
            "{cell} is no whole number, as the column's other IDs are; mend the row or, only if this is really the ID \
             of a node, pass {IDS_TEXT}"
        ),
    }
}

/// The integer as a float, to stand among fractions or missing values.
#[inline]
pub(crate) fn exact_float(value: i64) -> Result<f64, String> {
    if fits_a_float(value) {
        return Ok(value as f64);
    }
    Err(format!(
        "{value} would be rounded, since it stands among fractions or empty cells, which take a float; fill those \
         cells, or have its column read as classes"
    ))
}

#[inline]
fn spelled(text: &[u8], spelling: &CellSpelling) -> Result<Number, String> {
    if spelling.says_missing(text) {
        return Ok(Number::Missing);
    }
    number(text, spelling.marks).map_err(|why| no_number(why, text, spelling))
}

#[cold]
fn no_number(why: NoNumber, text: &[u8], spelling: &CellSpelling) -> String {
    let (cell, cure) = (shown(text), spelling.cure(text));
    match why {
        NoNumber::Word => format!("{cell} is not a number, but its column is read as numbers{cure}"),
        NoNumber::TooLong => format!("{cell} has more digits than 64 bits hold{cure}"),
        NoNumber::Ambiguous => {
            let [point, comma] = [DECIMAL_POINT, DECIMAL_COMMA].map(|option| option.of(spelling.table_kind()));
            format!("the mark in {cell} may be a decimal mark or part thousands; pass {point} or {comma}")
        }
    }
}

fn amount_in(unit: &str, text: &[u8], spelling: &CellSpelling) -> Result<Number, String> {
    match amount::split(text) {
        None => spelled(text, spelling),
        Some(amount) if amount.unit == unit || amount.unit.is_empty() => {
            amount.value(spelling.marks).map_err(|why| no_number(why, text, spelling))
        }
        Some(amount) => Err(format!(
            "{} is in {:?}, and the column's other amounts are in {unit:?}; give them all one unit",
            shown(text),
            amount.unit
        )),
    }
}

/// 1 or 0. A row whose cell is empty is not in the mask.
fn mask(cell: Cell, spelling: &CellSpelling) -> Result<i64, String> {
    let number = match cell {
        Cell::Text(text) => spelled(text, spelling)?,
        Cell::Number(number) => number,
    };
    match number {
        Number::Int(truth @ (0 | 1)) => Ok(truth),
        Number::Missing => Ok(0),
        _ => {
            Err("a mask has only 0 and 1, or true and false, as in the rows above; rename the column if it is none"
                .into())
        }
    }
}

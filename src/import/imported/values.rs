//! Columns that become tensors of their own, and are held in memory until then.

use std::collections::HashMap;
use std::rc::Rc;

use super::id_list::{IdList, grow};
use super::lazy_tensor::{LazyTensor, Owner};
use super::numbering::{IdNamespace, NameList};
use crate::dataset::Names;
use crate::error::{Error, Result};
use crate::import::cells::chunk::{Chunk, exact_float};
use crate::import::cells::reading::ReadAs;
use crate::import::options::IdRule;
use crate::import::text::fault::shown;
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;

/// A column's cells so far.
pub(crate) enum ColumnCollector {
    Numbers(Numbers),
    Classes(IdNamespace),
}

/// Integers, until the first that is not. From then on `words` has the bits of floats.
pub(crate) struct Numbers {
    words: Buffer<i64>,
    are_floats: bool,
}

/// A column that has been read to its end.
pub(crate) struct CollectedColumn {
    pub values: Values,
    /// The names of its classes, if it has classes.
    pub names: Option<NameList>,
}

/// A column's cells.
#[derive(Clone)]
pub(crate) enum Values {
    Numbers(Rc<Numbers>),
    Classes(Rc<IdList>),
}

impl Default for Numbers {
    fn default() -> Self {
        Self { words: Buffer::new("a column of numbers"), are_floats: false }
    }
}

impl Numbers {
    pub fn push(&mut self, chunk: &Chunk, share: f64) -> Result<()> {
        let (dtype, bytes) = chunk.as_bytes();
        if dtype.is_float() && !std::mem::replace(&mut self.are_floats, true) {
            to_floats(&mut self.words)?;
        }
        let added = grow(&mut self.words, chunk.len(), share)?;
        bytemuck::cast_slice_mut(added).copy_from_slice(bytes);
        if self.are_floats && !dtype.is_float() {
            to_floats(added)?;
        }
        Ok(())
    }

    pub fn float(&self, row: usize) -> f64 {
        if self.are_floats { f64::from_bits(self.words[row] as u64) } else { self.words[row] as f64 }
    }

    /// Appends the values of these rows again, with their signs changed if `negated`.
    pub fn repeat(&mut self, rows: impl Iterator<Item = usize> + Clone, negated: bool) -> Result<()> {
        let len = self.words.len();
        grow(&mut self.words, rows.clone().count(), 1.0)?;
        for (row, added) in rows.zip(len..) {
            self.words[added] = match (negated, self.are_floats) {
                (false, _) => self.words[row],
                (true, false) => self.words[row].saturating_neg(),
                (true, true) => (-self.float(row)).to_bits() as i64,
            };
        }
        Ok(())
    }
}

fn to_floats(words: &mut [i64]) -> Result<()> {
    for word in words {
        *word = exact_float(*word).map_err(Error::bad_argument)?.to_bits() as i64;
    }
    Ok(())
}

/// Points out two classes that differ only in case or punctuation, and so may be meant as one.
pub(crate) fn look_alikes(names: &NameList) -> Option<String> {
    /// A column with more is free text, and no list of classes.
    const MOST: usize = 10_000;
    let NameList::Texts(texts) = names else { return None };
    let letters = |text: &str| String::from_iter(text.to_lowercase().chars().filter(|c| c.is_alphanumeric()));
    let mut seen = HashMap::new();
    let mut words = texts.iter().take(MOST).filter(|text| text.contains(char::is_alphabetic));
    let (a, b) = words.find_map(|text| Some((seen.insert(letters(text), text)?, text)))?;
    Some(format!("{} and {} look alike", shown(a.as_bytes()), shown(b.as_bytes())))
}

impl ColumnCollector {
    /// Classes keep the numbers that they have in `earlier`. Those in `ordered` come next, in that order.
    pub fn new(read: &ReadAs, earlier: Option<Names>, ordered: &[String]) -> Result<Self> {
        Ok(match read {
            ReadAs::Class { .. } | ReadAs::Relation => {
                Self::Classes(IdNamespace::new(1).continuing(earlier)?.followed_by(ordered)?)
            }
            _ => Self::Numbers(Numbers::default()),
        })
    }

    pub fn push(&mut self, chunk: &Chunk, share: f64) -> Result<()> {
        match self {
            Self::Numbers(numbers) => numbers.push(chunk, share),
            Self::Classes(classes) => classes.push(0, chunk, share),
        }
    }

    /// The rows so far that lack a number.
    pub fn rows_without_a_number(&self) -> impl Iterator<Item = usize> {
        let floats =
            if let Self::Numbers(numbers @ Numbers { are_floats: true, .. }) = self { Some(numbers) } else { None };
        floats.into_iter().flat_map(|numbers| (0..numbers.words.len()).filter(|&row| numbers.float(row).is_nan()))
    }

    pub fn finish(self) -> Result<CollectedColumn> {
        Ok(match self {
            Self::Numbers(numbers) => CollectedColumn { values: numbers.into(), names: None },
            Self::Classes(classes) => {
                let mut numbering = classes.finish(IdRule::Renumber)?;
                CollectedColumn {
                    values: Values::Classes(Rc::new(numbering.lists.remove(0))),
                    names: Some(numbering.names),
                }
            }
        })
    }
}

impl From<Numbers> for Values {
    fn from(numbers: Numbers) -> Self {
        Self::Numbers(Rc::new(numbers))
    }
}

impl Values {
    /// How many cells were empty, or said that their value is missing.
    fn missing(&self) -> usize {
        match self {
            Self::Numbers(numbers) if !numbers.are_floats => 0,
            Self::Numbers(numbers) => (0..numbers.words.len()).filter(|&row| numbers.float(row).is_nan()).count(),
            Self::Classes(classes) => classes.iter().filter(|&class| class < 0).count(),
        }
    }

    /// What was found in the cells, in words, where there is something to say.
    pub fn findings(&self, names: Option<&NameList>) -> Vec<String> {
        let mut findings = Vec::new();
        if let Some(names) = names {
            let alike = look_alikes(names).map(|alike| format!(", of which {alike}")).unwrap_or_default();
            findings.push(format!("{} classes{alike}", names.len()));
        }
        if let missing @ 1.. = self.missing() {
            findings.push(format!("{missing} missing"));
        }
        findings
    }

    /// A number that two rows share if their values are the same.
    pub fn bits(&self, row: usize) -> i64 {
        match self {
            Self::Numbers(numbers) => numbers.words[row],
            Self::Classes(classes) => classes.ids().get(row) as i64,
        }
    }

    /// Like `tensor`, for a column whose cells were read as `read`.
    pub fn tensor_of(
        &self,
        read: &ReadAs,
        name: &str,
        owner: Owner,
        len: usize,
        source: impl Fn(usize) -> Option<usize> + 'static,
    ) -> LazyTensor {
        match *read {
            ReadAs::Vector { width } => {
                let element = move |at: usize| Some(source(at / width)? * width + at % width);
                LazyTensor { shape: vec![len, width], ..self.tensor(name, owner, len * width, element) }
            }
            ReadAs::Mask => LazyTensor { dtype: DType::Bool, ..self.tensor(name, owner, len, source) },
            _ => self.tensor(name, owner, len, source),
        }
    }

    /// A tensor whose row `i` has the value in row `source(i)` of the column, if there is such a row.
    ///
    /// Whole numbers give `i64`, where -1 stands for a missing class or label, and 0 for a missing row.
    /// Any others give `f64`, with NaN for what is missing.
    pub fn tensor(
        &self,
        name: &str,
        owner: Owner,
        len: usize,
        source: impl Fn(usize) -> Option<usize> + 'static,
    ) -> LazyTensor {
        let (shape, is_label) = (vec![len], name == "y");
        match self.clone() {
            Self::Classes(classes) => LazyTensor::computed(name, owner, shape, move |at| {
                source(at).map_or(-1, |row| classes.ids().get(row) as i64)
            }),
            Self::Numbers(numbers) if !numbers.are_floats => LazyTensor::computed(name, owner, shape, move |at| {
                source(at).map_or(-i64::from(is_label), |row| numbers.words[row])
            }),
            Self::Numbers(numbers) => {
                let is_class = |value: f64| value.is_nan() || value.fract() == 0.0;
                let values = || (0..numbers.words.len()).map(|row| numbers.float(row));
                // Beside negative labels, -1 could not be told from a real one.
                let needs_nan = || values().any(f64::is_nan) && values().any(|value| value < 0.0);
                let are_classes = is_label && values().all(is_class) && !needs_nan();
                let value = move |at| source(at).map_or(f64::NAN, |row| numbers.float(row));
                match are_classes {
                    true => {
                        LazyTensor::computed(
                            name,
                            owner,
                            shape,
                            move |at| if value(at).is_nan() { -1 } else { value(at) as i64 },
                        )
                    }
                    false => LazyTensor::computed(name, owner, shape, value),
                }
            }
        }
    }
}

//! What users call the things that hivemem numbers: their own node IDs, and the names of classes.

use std::fmt;

use super::Dataset;
use crate::error::{Error, Result};
use crate::store::{Key, Store};

/// What the tensors that hold the nodes' original IDs are named after.
pub(crate) const ORIGINAL_ID: &str = "original_id";

/// An ID or a class as it stood in the user's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Name<'a> {
    /// A member of a list that holds only integers.
    Number(i64),
    /// A member of any other list, such as `"007"`.
    Text(&'a str),
}

impl From<i64> for Name<'_> {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl<'a> From<&'a str> for Name<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// The names of the numbers `0..len`, to look up both ways. It borrows frozen tensors, so it costs
/// nothing to make, and all the processes that share a dataset share it.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let (edges, out) = (folder.path().join("edges.csv"), folder.path().join("out"));
/// use hivemem::{Dataset, Import, Name};
///
/// std::fs::write(&edges, "source,target\nbob,007\n007,alice\n")?;
/// Import::new(edges).run(&out)?;
/// let data = Dataset::open(out)?;
/// let ids = data.original_ids(None)?.unwrap();
/// assert_eq!(ids.find("bob"), Some(2));
/// assert_eq!(ids.get(0)?, Name::Text("007"));
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Names<'a> {
    list: List<'a>,
    /// The numbers in the order of their names, unless that is their own.
    order: Option<&'a [i64]>,
}

#[derive(Clone, Copy)]
enum List<'a> {
    Numbers(&'a [i64]),
    Texts { bytes: &'a [u8], offsets: &'a [i64] },
}

/// The endings of the tensors that make up a list of names.
pub(crate) struct NameTensors;

impl NameTensors {
    pub const NUMBERS: &str = ".numbers";
    pub const TEXT: &str = ".text";
    pub const OFFSETS: &str = ".offsets";
    pub const ORDER: &str = ".order";
}

impl<'a> Names<'a> {
    /// Whether the tensor of this key is a part of a list of names. Where
    /// [`OpenOptions::filter`](crate::OpenOptions::filter) chooses what to load, this keeps them all.
    pub fn is_part(key: &Key) -> bool {
        let endings = [NameTensors::NUMBERS, NameTensors::TEXT, NameTensors::OFFSETS, NameTensors::ORDER];
        endings.iter().any(|ending| key.name().ends_with(ending))
    }

    fn of(store: &'a Store, group: Option<&str>, name: &str) -> Result<Option<Self>> {
        let key = |ending: &str| Key::within(group, format!("{name}{ending}"));
        let integers = |ending| store.tensor(key(ending))?.as_slice::<i64>();
        let list = if store.contains(key(NameTensors::NUMBERS)) {
            List::Numbers(integers(NameTensors::NUMBERS)?)
        } else if let Ok(text) = store.tensor(key(NameTensors::TEXT)) {
            List::Texts { bytes: text.as_slice()?, offsets: integers(NameTensors::OFFSETS)? }
        } else {
            return Ok(None);
        };
        let order = store.contains(key(NameTensors::ORDER)).then(|| integers(NameTensors::ORDER)).transpose()?;
        Ok(Some(Self { list, order }))
    }

    /// How many names there are.
    pub fn len(&self) -> usize {
        match self.list {
            List::Numbers(numbers) => numbers.len(),
            List::Texts { offsets, .. } => offsets.len().saturating_sub(1),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The name of `number`, which is a node's ID or a class.
    pub fn get(&self, number: i64) -> Result<Name<'a>> {
        let at = number as usize;
        if at >= self.len() {
            return Err(Error::out_of_range("looking up a name", number, "the list", self.len(), "names"));
        }
        match self.list {
            List::Numbers(numbers) => Ok(Name::Number(numbers[at])),
            List::Texts { bytes, offsets } => {
                let text = bytes.get(offsets[at] as usize..offsets[at + 1] as usize).map(str::from_utf8);
                let damaged = || Error::invalid(format!("the name of {number} is damaged: its offsets mark no text"));
                text.and_then(Result::ok).map(Name::Text).ok_or_else(damaged)
            }
        }
    }

    /// The number that has this name, by a binary search. `7` and `"7"` are the same name, and
    /// `"007"` is another.
    pub fn find<'n>(&self, name: impl Into<Name<'n>>) -> Option<i64> {
        let digits;
        let name = match (self.list, name.into()) {
            (List::Numbers(_), Name::Text(text)) => {
                Name::Number(text.parse().ok().filter(|number: &i64| number.to_string() == text)?)
            }
            (List::Texts { .. }, Name::Number(number)) => {
                digits = number.to_string();
                Name::Text(&digits)
            }
            (_, name) => name,
        };
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            let number = self.order.map_or(Some(middle as i64), |order| order.get(middle).copied())?;
            let ordering = match (self.get(number).ok()?, name) {
                (Name::Number(found), Name::Number(wanted)) => found.cmp(&wanted),
                (Name::Text(found), Name::Text(wanted)) => found.cmp(wanted),
                _ => return None,
            };
            match ordering {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Some(number),
            }
        }
        None
    }
}

impl fmt::Debug for Names<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Names({})", self.len())
    }
}

impl Dataset {
    /// The IDs that the nodes had in the imported files. `node_type` may be `None` in a graph that
    /// has only one.
    ///
    /// The result is `None` where the files numbered the nodes from 0 by their format, as arrays
    /// do, or where the [tensors that hold the IDs](Names::is_part) were not loaded.
    pub fn original_ids<'t>(&self, node_type: impl Into<Option<&'t str>>) -> Result<Option<Names<'_>>> {
        let schema = self.graph().schema();
        let node_type = match (node_type.into(), schema.node_types()) {
            (Some(name), _) => schema.node_type(name)?,
            (None, [only]) => only,
            (None, types) => {
                return Err(Error::invalid(format!("the graph has {} node types, so one must be named", types.len())));
            }
        };
        Names::of(self.store(), (!schema.is_homogeneous()).then_some(&node_type.name), ORIGINAL_ID)
    }

    /// What the integers in a tensor stand for, if it was imported from a column of text such as
    /// labels. A value of -1 is an empty cell, and has no name.
    pub fn class_names(&self, key: impl Into<Key>) -> Result<Option<Names<'_>>> {
        let key = key.into();
        match Names::of(self.store(), key.group(), key.name())? {
            // The relations of one edge list share the names of its columns' classes.
            None if key.group().is_some_and(|group| group.contains(':')) => Names::of(self.store(), None, key.name()),
            names => Ok(names),
        }
    }
}

//! What users call the things that hivemem numbers: their own node IDs, and the names of classes.

use std::fmt;

use super::{Dataset, TrueOrder};
use crate::error::{Blames, Error, Result};
use crate::schema::{Key, NameTensors};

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
    true_order: &'a TrueOrder,
}

/// A name as it is stored, which orders as the format says.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stored<'a> {
    Number(i64),
    Bytes(&'a [u8]),
}

#[derive(Clone, Copy)]
enum List<'a> {
    Numbers(&'a [i64]),
    Texts { bytes: &'a [u8], offsets: &'a [i64] },
}

impl<'a> Names<'a> {
    /// Whether the tensor of this key is a part of a list of names. Where
    /// [`OpenOptions::filter`](crate::OpenOptions::filter) chooses what to load, this keeps them all.
    pub fn is_part(key: &Key) -> bool {
        key.names_stem().is_some()
    }

    pub(super) fn of(data: &'a Dataset, stem: &Key) -> Result<Option<Self>> {
        let Some(true_order) = data.name_orders.get(stem) else { return Ok(None) };
        let (store, key) = (data.store(), |ending: &str| stem.with_ending(ending));
        let integers = |ending| store.tensor(key(ending))?.as_slice::<i64>();
        let list = if data.has_name_part(stem, NameTensors::NUMBERS) {
            List::Numbers(integers(NameTensors::NUMBERS)?)
        } else if data.has_name_part(stem, NameTensors::TEXT) {
            let bytes = store.tensor(key(NameTensors::TEXT))?.as_slice()?;
            List::Texts { bytes, offsets: integers(NameTensors::OFFSETS)? }
        } else {
            return Ok(None);
        };
        let order = data.has_name_part(stem, NameTensors::ORDER).then(|| integers(NameTensors::ORDER)).transpose()?;
        Ok(Some(Self { list, order, true_order }))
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
        if number as usize >= self.len() {
            return Err(Error::out_of_range("looking up a name", number, "the list", self.len(), "names"));
        }
        let name = match self.stored(number) {
            Some(Stored::Number(number)) => Some(Name::Number(number)),
            Some(Stored::Bytes(bytes)) => str::from_utf8(bytes).ok().map(Name::Text),
            None => None,
        };
        name.ok_or_else(|| Error::bad_argument(format!("the offsets of name {number} mark no UTF-8 text")))
    }

    fn stored(&self, number: i64) -> Option<Stored<'a>> {
        let at = number as usize;
        match self.list {
            List::Numbers(numbers) => numbers.get(at).copied().map(Stored::Number),
            List::Texts { bytes, offsets } => {
                bytes.get(*offsets.get(at)? as usize..*offsets.get(at + 1)? as usize).map(Stored::Bytes)
            }
        }
    }

    /// The number that has this name, by a binary search. `7` and `"7"` are the same name, and
    /// `"007"` is another.
    ///
    /// The first search that finds nothing reads the whole list, to be sure of its order.
    pub fn find<'n>(&self, name: impl Into<Name<'n>>) -> Option<i64> {
        let digits;
        let wanted = match (self.list, name.into()) {
            (List::Numbers(_), Name::Number(number)) => Stored::Number(number),
            (List::Numbers(_), Name::Text(text)) => {
                Stored::Number(text.parse().ok().filter(|number: &i64| number.to_string() == text)?)
            }
            (List::Texts { .. }, Name::Text(text)) => Stored::Bytes(text.as_bytes()),
            (List::Texts { .. }, Name::Number(number)) => {
                digits = number.to_string();
                Stored::Bytes(digits.as_bytes())
            }
        };
        self.search(self.order, wanted).or_else(|| self.search(Some(self.true_order()?), wanted))
    }

    /// The number of each name. One that there is not is an error that names it. In a servable's stage, that error
    /// blames the request which has the name.
    pub fn numbers<'n>(&self, names: impl IntoIterator<Item: Into<Name<'n>>>) -> Result<Vec<i64>> {
        let unknown = |name: String| Error::Invalid {
            reason: format!("the ID {name:?} is unknown"),
            blames: Blames::SourceOfName(name),
        };
        names.into_iter().map(Into::into).map(|name| self.find(name).ok_or_else(|| unknown(name.to_string()))).collect()
    }

    fn search(&self, order: Option<&[i64]>, wanted: Stored) -> Option<i64> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            let number = number_at(order, middle)?;
            match self.stored(number)?.cmp(&wanted) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Some(number),
            }
        }
        None
    }

    fn true_order(&self) -> Option<&'a [i64]> {
        // No thread waits for another to work it out, since that one may have been left behind by a fork.
        if self.true_order.get().is_none() {
            let sorted = || {
                let mut order = Vec::from_iter(0..self.len() as i64);
                order.sort_unstable_by_key(|&number| (self.stored(number), number));
                order
            };
            let _ = self.true_order.set(self.first_out_of_order(self.order).map(|_| sorted()));
        }
        self.true_order.get()?.as_deref()
    }

    /// The first position in `order` that has no name greater than the one before.
    fn first_out_of_order(&self, order: Option<&[i64]>) -> Option<usize> {
        let mut before = None;
        (0..self.len()).find(|&position| {
            let name = number_at(order, position).and_then(|number| self.stored(number));
            name <= std::mem::replace(&mut before, name)
        })
    }

    /// Says what is wrong, unless every name can be read, none is repeated, and any stated order is right.
    pub(super) fn check(&self) -> Result<(), String> {
        (0..self.len() as i64).try_for_each(|number| self.get(number).map(drop)).map_err(|error| error.to_string())?;
        let Some(sorted) = self.true_order() else { return Ok(()) };
        if let Some(position) = self.first_out_of_order(Some(sorted)) {
            let (first, second) = (sorted[position - 1], sorted[position]);
            let name = self.get(first).map_err(|error| error.to_string())?.to_string();
            return Err(format!("{first} and {second} both have the name {name:?}"));
        }
        match self.order {
            Some(_) => Err("its .order does not list the entries in the order of their names".into()),
            None => Ok(()),
        }
    }
}

fn number_at(order: Option<&[i64]>, position: usize) -> Option<i64> {
    order.map_or(Some(position as i64), |order| order.get(position).copied())
}

impl fmt::Debug for Names<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Names({})", self.len())
    }
}

impl Dataset {
    /// What the integers in a tensor stand for, if it was imported from a column of text such as
    /// labels. A value of -1 is an empty cell, and has no name.
    pub fn class_names(&self, key: impl Into<Key>) -> Result<Option<Names<'_>>> {
        let key = key.into();
        match Names::of(self, &key)? {
            // The relations of one edge list share the names of its columns' classes.
            None if key.group().is_some_and(|group| group.contains(':')) => Names::of(self, &key.name().into()),
            names => Ok(names),
        }
    }
}

//! The keys of a table in the order of its rows, and finding the row that has a key.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::id_list::IdList;
use super::numbering::NameList;
use crate::dataset::Name;
use crate::error::Result;
use crate::import::cells::chunk::{Chunk, Texts};
use crate::os::memory::budget;

/// Appends keys. They are all text from the first that is.
pub(crate) fn extend(keys: &mut NameList, chunk: &Chunk, share: f64) -> Result<()> {
    match (&mut *keys, chunk) {
        (NameList::Numbers(numbers), Chunk::Ints(more)) => numbers.extend(more, share),
        (NameList::Numbers(numbers), Chunk::Texts(more)) if more.len() > 0 => {
            let mut texts = Texts::default();
            numbers.iter().try_for_each(|number| texts.try_push(&number.to_string()))?;
            *keys = NameList::Texts(texts);
            extend(keys, chunk, share)
        }
        (NameList::Texts(texts), Chunk::Ints(more)) => more.iter().try_for_each(|key| texts.try_push(&key.to_string())),
        (NameList::Texts(texts), Chunk::Texts(more)) => more.iter().try_for_each(|key| texts.try_push(key)),
        _ => Ok(()),
    }
}

/// The rows whose key a row further up has too, in no order. `order` is [`NameList::order`].
pub(crate) fn repeats<'a>(keys: &'a NameList, order: Option<&'a IdList>) -> impl Iterator<Item = usize> {
    let row = move |at: usize| order.map_or(at, |order| order.ids().get(at));
    (1..keys.len()).filter(move |&at| keys.get(row(at - 1)) == keys.get(row(at))).map(row)
}

/// What finds the row of a key.
pub(crate) enum KeyIndex {
    /// The keys are integers that count the rows from this one.
    CountsFrom(i64),
    Hashed(HashTable<usize>, RandomState),
}

impl KeyIndex {
    pub fn new(keys: &NameList) -> Result<Self> {
        if let NameList::Numbers(numbers) = keys
            && numbers.iter().enumerate().all(|(row, key)| key.checked_sub(numbers.least) == Some(row as i64))
        {
            return Ok(Self::CountsFrom(numbers.least));
        }
        budget::require(keys.len().saturating_mul(3 * size_of::<usize>()), "the index of a table's keys")?;
        let (mut rows, hasher) = (HashTable::with_capacity(keys.len()), RandomState::default());
        for row in 0..keys.len() {
            rows.insert_unique(hasher.hash_one(keys.get(row)), row, |&row| hasher.hash_one(keys.get(row)));
        }
        Ok(Self::Hashed(rows, hasher))
    }

    /// `7` and `"7"` are one key, and `"007"` is another.
    #[inline]
    pub fn find(&self, keys: &NameList, key: Name) -> Option<usize> {
        match (self, keys, key) {
            (_, NameList::Texts(_), Name::Number(number)) => self.find(keys, Name::Text(&number.to_string())),
            (_, NameList::Numbers(_), Name::Text(text)) => {
                self.find(keys, Name::Number(text.parse().ok().filter(|number: &i64| number.to_string() == text)?))
            }
            (Self::CountsFrom(first), _, Name::Number(number)) => {
                usize::try_from(number.checked_sub(*first)?).ok().filter(|&row| row < keys.len())
            }
            (Self::CountsFrom(_), ..) => None,
            (Self::Hashed(rows, hasher), ..) => rows.find(hasher.hash_one(key), |&row| keys.get(row) == key).copied(),
        }
    }
}

//! Giving dense numbers to node IDs, classes and relations.
//!
//! Names are numbered in their own order, so the result does not depend on the order of the rows.
//! Those of an earlier import come first, and keep their numbers.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;

use super::id_list::{IdList, require_nodes};
use crate::dataset::{Name, Names};
use crate::error::option_names::IDS_KEEP;
use crate::error::{Error, Result};
use crate::graph::BitSet;
use crate::import::cells::chunk::{Chunk, Texts};
use crate::import::options::IdRule;
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;

const WHAT: &str = "numbering the IDs";
/// IDs are kept where at least this share of those up to the greatest are in use.
const DENSE: f64 = 0.9;

/// Lists of names that are to share one numbering. While all are integers the lists hold the names
/// themselves, and from the first text on they hold positions in `interner`.
pub(crate) struct IdNamespace {
    /// The first is the earlier import's.
    lists: Vec<IdList>,
    interner: Option<Interner>,
}

/// The name of each number.
pub(crate) enum NameList {
    Numbers(IdList),
    Texts(Texts),
}

pub(crate) struct Numbering {
    /// The lists, as numbers. An empty name is -1.
    pub lists: Vec<IdList>,
    pub names: NameList,
    /// How many of the names are the earlier import's.
    pub earlier: usize,
    /// Where the names are their own numbers: how many of them the lists have.
    pub kept: Option<usize>,
}

#[derive(Default)]
struct Interner {
    texts: Texts,
    table: HashTable<usize>,
    hasher: RandomState,
}

/// Refuses to let a hash table double beyond the memory.
fn make_room(len: usize, capacity: usize, entry_bytes: usize) -> Result<()> {
    if len == capacity { budget::require(len.saturating_mul(3 * entry_bytes), WHAT) } else { Ok(()) }
}

impl Interner {
    fn position(&mut self, text: &str) -> Result<i64> {
        let Self { texts, table, hasher } = self;
        let hash = hasher.hash_one(text);
        match table.find(hash, |&at| texts.get(at) == text) {
            _ if text.is_empty() => Ok(-1),
            Some(&at) => Ok(at as i64),
            None => {
                make_room(table.len(), table.capacity(), size_of::<usize>())?;
                texts.try_push(text)?;
                table.insert_unique(hash, texts.len() - 1, |&at| hasher.hash_one(texts.get(at)));
                Ok(texts.len() as i64 - 1)
            }
        }
    }

    fn positions(&mut self, numbers: impl Iterator<Item = i64>, list: &mut IdList, share: f64) -> Result<()> {
        let positions = numbers.map(|number| self.position(&number.to_string()));
        list.extend(&positions.collect::<Result<Vec<_>>>()?, share)
    }
}

impl IdNamespace {
    /// With `lists` empty lists, numbered from 0.
    pub fn new(lists: usize) -> Self {
        Self { lists: (0..=lists).map(|_| IdList::default()).collect(), interner: None }
    }

    /// Lets these names keep their numbers. Nothing has been added yet.
    pub fn continuing(mut self, earlier: Option<Names>) -> Result<Self> {
        let (mut numbers, mut texts) = (Vec::new(), Texts::default());
        for number in 0..earlier.map_or(0, |names| names.len() as i64) {
            match earlier.map(|names| names.get(number)).transpose()? {
                Some(Name::Text(text)) => texts.try_push(text)?,
                Some(Name::Number(number)) => numbers.push(number),
                None => {}
            }
        }
        self.extend(0, &if numbers.is_empty() { Chunk::Texts(texts) } else { Chunk::Ints(numbers) }, 1.0)?;
        Ok(self)
    }

    /// Lets these names follow the earlier ones, in this order. Nothing else has been added yet.
    pub fn followed_by(mut self, names: &[String]) -> Result<Self> {
        let mut texts = Texts::default();
        names.iter().try_for_each(|name| texts.try_push(name))?;
        self.extend(0, &Chunk::Texts(texts), 1.0)?;
        Ok(self)
    }

    /// Like `continuing`, from `count` nodes that have no other IDs than their numbers.
    pub fn continuing_plain(mut self, count: usize) -> Result<Self> {
        self.lists[0] = IdList::collect(count, 0..count as i64)?;
        Ok(self)
    }

    /// Adds an empty list, and gives its number.
    pub fn add_list(&mut self) -> usize {
        self.lists.push(IdList::default());
        self.lists.len() - 2
    }

    pub fn has_text(&self) -> bool {
        self.interner.is_some()
    }

    pub fn list(&self, list: usize) -> &IdList {
        &self.lists[list + 1]
    }

    /// The lists as they were read, where none has text.
    pub fn into_lists(mut self) -> Vec<IdList> {
        self.lists.split_off(1)
    }

    /// Appends names to a list. `share` is how much of the file has been read.
    pub fn push(&mut self, list: usize, chunk: &Chunk, share: f64) -> Result<()> {
        self.extend(list + 1, chunk, share)
    }

    fn extend(&mut self, list: usize, chunk: &Chunk, share: f64) -> Result<()> {
        match (chunk, &mut self.interner) {
            _ if chunk.len() == 0 => Ok(()),
            (Chunk::Ints(ids), None) => self.lists[list].extend(ids, share),
            (Chunk::Ints(ids), Some(interner)) => interner.positions(ids.iter().copied(), &mut self.lists[list], share),
            (Chunk::Texts(texts), Some(interner)) => {
                let positions = texts.iter().map(|text| interner.position(text)).collect::<Result<Vec<_>>>()?;
                self.lists[list].extend(&positions, share)
            }
            (Chunk::Texts(_), None) => {
                let interner = self.interner.insert(Interner::default());
                for list in &mut self.lists {
                    let numbers = std::mem::take(list);
                    let mut rest = numbers.iter();
                    while list.len() < numbers.len() {
                        interner.positions(rest.by_ref().take(1 << 16), list, 0.0)?;
                    }
                }
                self.extend(list, chunk, share)
            }
            (Chunk::Floats(_), _) => Err(Error::bad_argument("an ID or a class is an integer or text")),
        }
    }

    pub fn finish(self, rule: IdRule) -> Result<Numbering> {
        let Self { mut lists, interner } = self;
        let earlier = lists.remove(0);
        let (names, kept) = match interner {
            Some(_) if rule == IdRule::Keep => return Err(cannot_keep("text or have leading zeros")),
            Some(interner) => (NameList::Texts(number_texts(&mut lists, interner, earlier.least_nodes())?), None),
            None => {
                number_integers(&mut lists, &earlier, rule).map(|(names, kept)| (NameList::Numbers(names), kept))?
            }
        };
        Ok(Numbering { lists, names, earlier: earlier.len(), kept })
    }
}

fn cannot_keep(what: &str) -> Error {
    Error::bad_argument(format!("the IDs cannot be kept as node numbers, since some are {what}; leave out {IDS_KEEP}"))
}

fn number_texts(lists: &mut [IdList], Interner { texts, table, .. }: Interner, earlier: usize) -> Result<Texts> {
    drop(table);
    let [mut order, mut numbers] = [Buffer::<usize>::zeroed(texts.len(), WHAT)?, Buffer::zeroed(texts.len(), WHAT)?];
    order.iter_mut().enumerate().for_each(|(at, to)| *to = at);
    order[earlier..].sort_unstable_by_key(|&at| texts.get(at));
    let mut names = Texts::default();
    for (number, &at) in order.iter().enumerate() {
        numbers[at] = number;
        names.try_push(texts.get(at))?;
    }
    let numbers = &numbers[..];
    for list in lists {
        list.renumber(texts.len(), |at| numbers.get(at as usize).map_or(-1, |&number| number as i64))?;
    }
    Ok(names)
}

fn number_integers(lists: &mut [IdList], earlier: &IdList, rule: IdRule) -> Result<(IdList, Option<usize>)> {
    let all = || lists.iter().chain([earlier]);
    let least = all().map(|list| list.least).fold(i64::MAX, i64::min);
    let greatest = all().map(|list| list.greatest).fold(i64::MIN, i64::max);
    let total: usize = all().map(IdList::len).sum();
    let span = if total == 0 { 0 } else { (greatest.abs_diff(least) as usize).saturating_add(1) };
    let offset = move |id: i64| id.wrapping_sub(least) as usize;

    let used = distinct(lists, least, span, total)?;
    let nodes = (greatest.max(-1) as usize).wrapping_add(1);
    let dense = least >= 0 && used.len() as f64 >= DENSE * nodes as f64;
    if earlier.len() == 0 && (rule == IdRule::Keep || rule == IdRule::Auto && dense) {
        if least < 0 {
            return Err(cannot_keep("negative"));
        }
        require_nodes(nodes)?;
        return Ok((IdList::collect(nodes, 0..nodes as i64)?, Some(used.len())));
    }

    // A table over the whole span is faster than hashing, where it is not much larger.
    let (mut table, mut map) = (Buffer::<i64>::new(WHAT), HashMap::default());
    let most = earlier.len() + used.len();
    let is_small = span / 4 <= most;
    if is_small {
        table.resize(span)?;
        table.fill(-1);
    } else {
        budget::require(most.saturating_mul(40), WHAT)?;
        map.reserve(most);
    }
    let mut count = 0;
    let is_new = |&id: &i64| {
        let number = if is_small { &mut table[offset(id)] } else { map.entry(id).or_insert(-1) };
        (*number < 0).then(|| (*number, count) = (count, count + 1)).is_some()
    };
    let names = IdList::collect(most, earlier.iter().chain(used.iter()).filter(is_new))?;
    let table = &table[..];
    for list in lists {
        list.renumber(names.len(), |id| if is_small { table[offset(id)] } else { map[&id] })?;
    }
    Ok((names, None))
}

/// The IDs in `lists`, each once, ascending. There are `total`, within `span` of `least`.
fn distinct(lists: &[IdList], least: i64, span: usize, total: usize) -> Result<IdList> {
    if span / 32 <= total {
        let seen = BitSet::new(span)?;
        for list in lists {
            list.visit(|id| {
                let offset = id.wrapping_sub(least) as usize;
                // Most IDs have been seen, and a read keeps the line in every core's cache.
                if !seen.contains(offset) {
                    seen.insert(offset);
                }
            })?;
        }
        return IdList::collect(seen.count(), seen.iter().map(|offset| least + offset as i64));
    }
    let mut seen = HashSet::default();
    for id in lists.iter().flat_map(IdList::iter) {
        if !seen.contains(&id) {
            make_room(seen.len(), seen.capacity(), size_of::<i64>())?;
            seen.insert(id);
        }
    }
    let mut ids = Buffer::<i64>::zeroed(seen.len(), WHAT)?;
    ids.iter_mut().zip(seen).for_each(|(to, id)| *to = id);
    ids.sort_unstable();
    IdList::collect(ids.len(), ids.iter().copied())
}

impl NameList {
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Texts(texts) => texts.len(),
        }
    }

    pub fn get(&self, number: usize) -> Name<'_> {
        match self {
            Self::Numbers(numbers) => Name::Number(numbers.ids().get(number) as i64),
            Self::Texts(texts) => Name::Text(texts.get(number)),
        }
    }

    /// The numbers in the order of their names, unless that is their own. Of equal names the lesser number is first.
    pub fn order(&self) -> Result<Option<IdList>> {
        let is_sorted = match self {
            Self::Numbers(numbers) => numbers.iter().is_sorted(),
            Self::Texts(texts) => texts.iter().is_sorted(),
        };
        if is_sorted {
            return Ok(None);
        }
        // Each number stands beside a word that orders as its name does, so that few comparisons go to the texts.
        let mut order = Buffer::<[u64; 2]>::zeroed(self.len(), WHAT)?;
        match self {
            Self::Numbers(numbers) => {
                let words = numbers.iter().map(|name| name as u64 ^ 1 << 63).zip(0..);
                order.iter_mut().zip(words).for_each(|(to, pair)| *to = pair.into());
                order.sort_unstable();
            }
            Self::Texts(texts) => {
                order.iter_mut().zip(0..).for_each(|(to, number)| to[1] = number);
                sort_texts(texts, &mut order);
            }
        }
        IdList::collect(order.len(), order.iter().map(|&[_, number]| number as i64)).map(Some)
    }
}

/// Sorts numbers, which are the second of each pair, by the eight bytes that follow what all texts begin with.
fn sort_texts(texts: &Texts, order: &mut [[u64; 2]]) {
    let first = texts.get(0).as_bytes();
    let shared_with_first = |text: &str| text.bytes().zip(first).take_while(|(a, b)| a == *b).count();
    let shared = texts.iter().map(shared_with_first).min().unwrap_or(0);
    for (pair, text) in order.iter_mut().zip(texts.iter()) {
        let mut word = [0; 8];
        word.iter_mut().zip(&text.as_bytes()[shared..]).for_each(|(to, &byte)| *to = byte);
        pair[0] = u64::from_be_bytes(word);
    }
    order.sort_unstable_by_key(|&[word, _]| word);
    for alike in order.chunk_by_mut(|a, b| a[0] == b[0]).filter(|alike| alike.len() > 1) {
        alike.sort_unstable_by_key(|&[_, number]| (texts.get(number as usize), number));
    }
}

//! Which part owns each ID of one type.

use std::fmt;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Owners are stored in 16 bits.
pub(crate) const MOST_PARTS: usize = i16::MAX as usize;

/// Which part owns each of the IDs `0..len`: contiguous ranges, or an owner for each ID. An ID's
/// *local ID* is its position among the IDs of its part. A clone shares the memory.
///
/// Parts are dealt to ranks in turn, so in a group of `n` ranks, rank `p % n` owns part `p`.
///
/// ```
/// let policy = hivemem::Policy::from_owners(&[1, 0, 1, 1], 2)?;
/// assert_eq!((policy.owner(2)?, policy.local_id(2)?), (1, 1));
/// assert_eq!((policy.part_size(1)?, policy.ids(1)?), (3, vec![0, 2, 3]));
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone)]
pub struct Policy {
    name: Option<Arc<str>>,
    /// The number of IDs in the parts before each part, and then in all.
    starts: Arc<[usize]>,
    /// `None` for ranges.
    array: Option<Arc<OwnerArray>>,
}

struct OwnerArray {
    owners: Box<dyn AsRef<[i16]> + Send + Sync>,
    // These two are far larger than the owners, and most programs need neither.
    local_ids: OnceLock<Vec<i64>>,
    ids_by_part: OnceLock<Vec<i64>>,
}

/// A policy on its way to another process.
#[derive(Serialize, Deserialize)]
pub(crate) struct PolicyRecord {
    name: Option<String>,
    starts: Vec<usize>,
    owners: Option<Vec<i16>>,
}

fn check_parts(parts: usize) -> Result<()> {
    if (1..=MOST_PARTS).contains(&parts) {
        return Ok(());
    }
    Err(Error::bad_argument(format!("a policy has from 1 to {MOST_PARTS} parts, not {parts}")))
}

fn no_such_part(id: usize, owner: i64, parts: usize) -> Error {
    Error::bad_argument(format!("ID {id} has the owner {owner}, and the parts are 0 to {}", parts - 1))
}

impl Policy {
    /// Ranges whose sizes differ by at most one. The earlier ones are the larger.
    pub fn even(len: usize, parts: usize) -> Result<Self> {
        check_parts(parts)?;
        Self::from_sizes(&Vec::from_iter((0..parts).map(|part| len / parts + usize::from(part < len % parts))))
    }

    /// Consecutive ranges of these sizes, which may be zero.
    pub fn from_sizes(sizes: &[usize]) -> Result<Self> {
        check_parts(sizes.len())?;
        let mut starts = vec![0usize];
        for (part, &size) in sizes.iter().enumerate() {
            let end = starts[part].checked_add(size).filter(|&end| end < i64::MAX as usize);
            starts.push(end.ok_or_else(|| Error::bad_argument("a policy must have fewer than 2^63 - 1 IDs"))?);
        }
        Ok(Self { name: None, starts: starts.into(), array: None })
    }

    /// ID `i` belongs to part `owners[i]`.
    pub fn from_owners<T: Copy + Into<i64>>(owners: &[T], parts: usize) -> Result<Self> {
        check_parts(parts)?;
        let narrow =
            |(id, &owner): (usize, &T)| i16::try_from(owner.into()).map_err(|_| no_such_part(id, owner.into(), parts));
        Self::over(parts, owners.iter().enumerate().map(narrow).collect::<Result<Vec<_>>>()?)
    }

    /// Like [`from_owners`](Self::from_owners), with no copy. `owners` always gives the same slice.
    pub(crate) fn over(parts: usize, owners: impl AsRef<[i16]> + Send + Sync + 'static) -> Result<Self> {
        check_parts(parts)?;
        let mut sizes = vec![0; parts];
        for (id, &owner) in owners.as_ref().iter().enumerate() {
            *sizes.get_mut(owner as usize).ok_or_else(|| no_such_part(id, owner.into(), parts))? += 1;
        }
        Self::over_sizes(&sizes, owners)
    }

    /// Like [`over`](Self::over) where the parts' sizes are known, so that `owners` is not read yet.
    pub(crate) fn over_sizes(sizes: &[usize], owners: impl AsRef<[i16]> + Send + Sync + 'static) -> Result<Self> {
        let array = OwnerArray { owners: Box::new(owners), local_ids: OnceLock::new(), ids_by_part: OnceLock::new() };
        Ok(Self { array: Some(Arc::new(array)), ..Self::from_sizes(sizes)? })
    }

    pub(super) fn named(self, name: String) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// For a policy from a [`PartitionBook`](crate::PartitionBook), `node~TYPE` or
    /// `edge~SOURCE:RELATION:DESTINATION`.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The number of parts.
    pub fn parts(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of IDs in all parts.
    pub fn len(&self) -> usize {
        self.starts[self.parts()]
    }

    /// Whether there are no IDs.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of IDs in a part.
    pub fn part_size(&self, part: usize) -> Result<usize> {
        if part >= self.parts() {
            return Err(Error::bad_argument(format!(
                "there is no part {part}, since the parts are 0 to {}",
                self.parts() - 1
            )));
        }
        Ok(self.size_of(part))
    }

    /// The part that owns an ID.
    pub fn owner(&self, id: i64) -> Result<usize> {
        self.check(id).map(|id| self.owner_of(id))
    }

    /// An ID's position among the IDs of its part.
    pub fn local_id(&self, id: i64) -> Result<i64> {
        self.check(id).map(|id| self.place_of(id).1 as i64)
    }

    /// The ID that has this local ID in a part.
    pub fn global_id(&self, part: usize, local_id: i64) -> Result<i64> {
        let size = self.part_size(part)?;
        if local_id as u64 >= size as u64 {
            return Err(Error::out_of_range("the local ID", local_id, format_args!("part {part}"), size, "IDs"));
        }
        Ok(self.id_at(part, local_id as usize))
    }

    /// The IDs of a part, in ascending order.
    pub fn ids(&self, part: usize) -> Result<Vec<i64>> {
        crate::os::memory::budget::require(
            self.part_size(part)?.saturating_mul(8),
            format_args!("the IDs of part {part}"),
        )?;
        Ok(self.ids_of(part).collect())
    }

    fn check(&self, id: i64) -> Result<usize> {
        if id as u64 >= self.len() as u64 {
            return Err(Error::out_of_range("the ID", id, self.name().unwrap_or("the policy"), self.len(), "IDs"));
        }
        Ok(id as usize)
    }

    fn owners(&self) -> Option<&[i16]> {
        self.array.as_ref().map(|array| (*array.owners).as_ref())
    }

    // From here on, parts and IDs are in range.

    pub(crate) fn size_of(&self, part: usize) -> usize {
        self.starts[part + 1] - self.starts[part]
    }

    pub(crate) fn owner_of(&self, id: usize) -> usize {
        match self.owners() {
            Some(owners) => owners[id] as usize,
            None => self.starts.partition_point(|&start| start <= id) - 1,
        }
    }

    /// The part and the local ID.
    pub(crate) fn place_of(&self, id: usize) -> (usize, usize) {
        let part = self.owner_of(id);
        let Some(array) = &self.array else { return (part, id - self.starts[part]) };
        let local_ids = array.local_ids.get_or_init(|| {
            let mut seen = vec![0; self.parts()];
            let next = |&owner: &i16| {
                seen[owner as usize] += 1;
                seen[owner as usize] - 1
            };
            (*array.owners).as_ref().iter().map(next).collect()
        });
        (part, local_ids[id] as usize)
    }

    pub(super) fn id_at(&self, part: usize, local_id: usize) -> i64 {
        let position = self.starts[part] + local_id;
        let Some(array) = &self.array else { return position as i64 };
        array.ids_by_part.get_or_init(|| {
            let (mut next, mut ids) = (self.starts.to_vec(), vec![0; self.len()]);
            for (id, &owner) in (*array.owners).as_ref().iter().enumerate() {
                ids[next[owner as usize]] = id as i64;
                next[owner as usize] += 1;
            }
            ids
        })[position]
    }

    pub(crate) fn ids_of(&self, part: usize) -> impl Iterator<Item = i64> {
        let owners = self.owners();
        let span = if owners.is_some() { 0..self.len() } else { self.starts[part]..self.starts[part + 1] };
        span.filter(move |&id| owners.is_none_or(|owners| owners[id] as usize == part)).map(|id| id as i64)
    }

    /// A checksum, by which ranks can tell whether they mean the same policy.
    pub(crate) fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(bytemuck::cast_slice(&self.starts));
        hasher.update(bytemuck::cast_slice(self.owners().unwrap_or_default()));
        hasher.finalize()
    }

    pub(crate) fn to_record(&self) -> PolicyRecord {
        let (name, owners) = (self.name().map(String::from), self.owners().map(Vec::from));
        PolicyRecord { name, starts: self.starts.to_vec(), owners }
    }

    pub(crate) fn from_record(PolicyRecord { name, starts, owners }: PolicyRecord) -> Result<Self> {
        let sizes = Vec::from_iter(starts.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])));
        let policy = owners.map_or_else(|| Self::from_sizes(&sizes), |owners| Self::over(sizes.len(), owners))?;
        Ok(Self { name: name.map(Arc::from), ..policy })
    }
}

/// Policies are equal if they give every ID the same part, whatever their names.
impl PartialEq for Policy {
    fn eq(&self, other: &Self) -> bool {
        let both_ranges = self.array.is_none() && other.array.is_none();
        self.starts == other.starts
            && (both_ranges || (0..self.len()).all(|id| self.owner_of(id) == other.owner_of(id)))
    }
}

impl Eq for Policy {}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("name", &self.name)
            .field("len", &self.len())
            .field("parts", &self.parts())
            .finish()
    }
}

//! What a servable takes and gives, and the rules that follow from that.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::arrays::{self, Array, Arrays, Kind, MOST_AXES};
use crate::error::{Error, Result};
use crate::group::MOST_RANKS;

const LONGEST_NAME: usize = 80;

/// The part of a declaration on which a server and its ranks must agree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Signature {
    pub name: String,
    pub version: u64,
    pub inputs: Vec<Field>,
    pub outputs: Vec<Field>,
    pub rank_size: usize,
    pub stage_size: usize,
    pub with_batch_dim: bool,
    pub without_batch_dim_inputs: Vec<usize>,
}

/// An input or an output. An axis of -1 has any length.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Field {
    pub name: String,
    pub kind: Kind,
    pub shape: Vec<i64>,
}

impl Field {
    pub fn new(name: &str, kind: Kind, shape: impl IntoIterator<Item = i64>) -> Self {
        Self { name: name.into(), kind, shape: shape.into_iter().collect() }
    }

    /// The shape that callers see.
    fn whole(&self, is_batched: bool) -> Self {
        let shape = is_batched.then_some(-1).into_iter().chain(self.shape.iter().copied()).collect();
        Self { shape, ..self.clone() }
    }

    fn check(&self, side: &str, array: &Array) -> Result<()> {
        let what = format_args!("{side} {:?}", self.name);
        if array.kind() != self.kind {
            return Err(Error::wrong_dtype(what, self.kind, array.kind()));
        }
        let fits = |(&declared, &len): (&i64, &usize)| declared == -1 || declared as usize == len;
        if array.shape().len() != self.shape.len() || !self.shape.iter().zip(array.shape()).all(fits) {
            return Err(Error::wrong_shape(what, format!("shape {:?}", self.shape), format!("{:?}", array.shape())));
        }
        Ok(())
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} as {} {:?}", self.name, self.kind, self.shape)
    }
}

impl Signature {
    pub fn ranks_per_stage(&self) -> usize {
        self.rank_size / self.stage_size
    }

    pub fn check(&self) -> Result<()> {
        let Self { name, rank_size, stage_size, .. } = self;
        let broken = |rule: String| Err(Error::bad_argument(format!("servable {name:?}: {rule}")));
        // It stands in URLs as it is.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        if name.len() > LONGEST_NAME || !name.chars().all(is_plain) || name.chars().all(|c| c == '.') {
            return broken(format!("a name has from 1 to {LONGEST_NAME} ASCII letters, digits, and any of _ - ."));
        }
        if self.version == 0 {
            return broken("versions start at 1".into());
        }
        if !(1..=MOST_RANKS).contains(rank_size) {
            return broken(format!("rank_size is from 1 to {MOST_RANKS}, not {rank_size}"));
        }
        if !rank_size.is_multiple_of(*stage_size) {
            return broken(format!("rank_size {rank_size} is no multiple of stage_size {stage_size}"));
        }
        for (side, fields) in [("input", &self.inputs), ("output", &self.outputs)] {
            if fields.is_empty() {
                return broken(format!("it needs an {side}"));
            }
            for (at, field) in fields.iter().enumerate() {
                if field.name.is_empty() || field.shape.len() >= MOST_AXES || field.shape.iter().any(|&len| len < -1) {
                    return broken(format!(
                        "{side} {field} needs a name, and under {MOST_AXES} axes that each have a length or are -1"
                    ));
                }
                let least = Vec::from_iter(field.shape.iter().map(|&len| len.max(0) as usize));
                let earlier = fields[..at].iter().map(|field| &*field.name);
                let place = arrays::check_place(earlier, &field.name, &least);
                if let Err(error) = place.and_then(|()| arrays::layout(&field.name, field.kind, &least, 0)) {
                    return broken(format!("among its {side}s, {error}"));
                }
            }
        }
        let count = self.inputs.len();
        if let Some(at) = self.without_batch_dim_inputs.iter().find(|&&at| at >= count) {
            return broken(format!(
                "without_batch_dim_inputs has position {at}, and the inputs are 0 to {}",
                count - 1
            ));
        }
        if self.with_batch_dim && !(0..count).any(|at| self.is_batched(at)) {
            return broken("no input has a batch dimension; set with_batch_dim to false".into());
        }
        Ok(())
    }

    fn is_batched(&self, input: usize) -> bool {
        self.with_batch_dim && !self.without_batch_dim_inputs.contains(&input)
    }

    /// Fails with the first point on which a rank's declaration differs from this one.
    pub fn check_agrees(&self, rank: usize, other: &Self) -> Result<()> {
        let points = |signature: &Self| {
            let list = |fields: &[Field]| Vec::from_iter(fields.iter().map(Field::to_string)).join(", ");
            [
                format!("the name {:?}", signature.name),
                format!("version {}", signature.version),
                format!("rank_size {}", signature.rank_size),
                format!("stage_size {}", signature.stage_size),
                format!("with_batch_dim {}", signature.with_batch_dim),
                format!("without_batch_dim_inputs {:?}", signature.without_batch_dim_inputs),
                format!("the inputs {}", list(&signature.inputs)),
                format!("the outputs {}", list(&signature.outputs)),
            ]
        };
        points(self).into_iter().zip(points(other)).find(|(own, its)| own != its).map_or(Ok(()), |(own, its)| {
            Err(Error::bad_argument(format!("rank {rank} declares {its}, and its server {own}")))
        })
    }
}

/// A valid signature, with the batch dimension written out.
pub(super) struct Interface {
    pub inputs: Vec<Field>,
    /// For each input, whether it has the batch dimension.
    pub batched: Vec<bool>,
    pub outputs: Vec<Field>,
    pub with_batch_dim: bool,
    pub max_batch_size: usize,
}

impl Interface {
    pub fn new(signature: &Signature, max_batch_size: usize) -> Self {
        let batched = Vec::from_iter((0..signature.inputs.len()).map(|at| signature.is_batched(at)));
        let with_batch_dim = signature.with_batch_dim;
        Self {
            inputs: signature.inputs.iter().zip(&batched).map(|(field, &batched)| field.whole(batched)).collect(),
            batched,
            outputs: signature.outputs.iter().map(|field| field.whole(with_batch_dim)).collect(),
            with_batch_dim,
            max_batch_size: if with_batch_dim { max_batch_size } else { 1 },
        }
    }

    /// Gives a request's inputs in the declared order, and its number of rows.
    pub fn admit(&self, request: &Arrays) -> Result<(Arrays, usize)> {
        let inputs = arrange("input", &self.inputs, request)?;
        let lens = inputs.0.iter().zip(&self.batched).filter(|(_, batched)| **batched);
        let lens = Vec::from_iter(lens.map(|(array, _)| (&*array.name, array.shape()[0])));
        let (first, rows) = lens.first().copied().unwrap_or(("", 1));
        if let Some((name, len)) = lens.iter().find(|(_, len)| *len != rows) {
            return Err(Error::wrong_shape(format!("input {name:?}"), format!("{rows} rows, as {first:?} has"), len));
        }
        if !(1..=self.max_batch_size).contains(&rows) {
            let expected = format!("from 1 to {} rows, which is max_batch_size", self.max_batch_size);
            return Err(Error::wrong_shape(format!("input {first:?}"), expected, rows));
        }
        Ok((inputs, rows))
    }

    /// Whether two admitted requests may share a batch.
    pub fn are_alike(&self, one: &Arrays, other: &Arrays) -> bool {
        one.0.iter().zip(&other.0).zip(&self.batched).all(|((one, other), batched)| match batched {
            true => one.shape()[1..] == other.shape()[1..],
            false => one.shape() == other.shape() && one.bytes() == other.bytes(),
        })
    }

    /// Deals the last stage's outputs out to requests of these numbers of rows.
    pub fn split(&self, outputs: &Arrays, rows: &[usize]) -> Result<Vec<Arrays>> {
        // These are the model's faults, so they must not read as the caller's.
        let blame = |error| Error::other(format!("the last stage broke its declaration: {error}"));
        let (outputs, total) = (arrange("output", &self.outputs, outputs).map_err(blame)?, rows.iter().sum::<usize>());
        if !self.with_batch_dim {
            return Ok(vec![outputs.to_private()?]);
        }
        let mut answers = vec![Arrays::new(); rows.len()];
        for array in &outputs.0 {
            let (name, mut shape) = (&array.name, array.shape().to_vec());
            if shape[0] != total {
                return Err(blame(Error::wrong_shape(format!("output {name:?}"), format!("{total} rows"), shape[0])));
            }
            for ((answer, &count), bytes) in answers.iter_mut().zip(rows).zip(array.runs_of_rows(rows)) {
                shape[0] = count;
                *answer = std::mem::take(answer).with_kind(name, array.kind(), &shape, bytes)?;
            }
        }
        Ok(answers)
    }
}

pub(super) fn position(side: &str, fields: &[Field], name: &str) -> Result<usize> {
    let found = fields.iter().position(|field| field.name == name);
    found.ok_or_else(|| Error::not_found(format!("{side} {name:?}"), fields.iter().map(|field| &field.name)))
}

/// Puts arrays in the order of the fields that they must match.
fn arrange(side: &str, fields: &[Field], arrays: &Arrays) -> Result<Arrays> {
    arrays.0.iter().try_for_each(|array| fields[position(side, fields, &array.name)?].check(side, array))?;
    let find = |field: &Field| {
        let found = arrays.0.iter().find(|array| array.name == field.name).cloned();
        found.ok_or_else(|| Error::bad_argument(format!("{side} {:?} is missing", field.name)))
    };
    fields.iter().map(find).collect::<Result<_>>().map(Arrays)
}

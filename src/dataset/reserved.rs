//! Checking the tensors that hivemem itself reads by their names: the parts, original IDs, and the names of classes.
//!
//! A list of names is several tensors, which a program may insert in any order. So each is checked as it comes, the
//! list once it can be read, and a save refuses a list that lacks a part.

use super::{Dataset, Names};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::schema::{Domain, Key, NameTensors, ORIGINAL_ID, OWNERS};
use crate::store::Entry;
use crate::tensor::Tensor;

impl Dataset {
    /// Checks a tensor that has just been put in the store.
    pub(super) fn check_inserted(&self, key: &Key) -> Result<()> {
        if key.is_reserved() {
            self.check_reserved_tensor(key)?;
        }
        key.names_stem().map_or(Ok(()), |stem| self.check_list(&stem))
    }

    /// Checks all of them, and that none is missing. Those on disk come from a folder as they are, and lend no slices.
    pub(crate) fn check_reserved(&self) -> Result<()> {
        let is_on_disk = |key: &Key| self.store.contains(key) && self.tensor(key).is_ok_and(Tensor::is_on_disk);
        for stem in self.name_orders.keys() {
            if NameTensors::ALL.iter().any(|ending| is_on_disk(&stem.with_ending(ending))) {
                continue;
            }
            let has = |ending: &str| self.has_name_part(stem, ending);
            let is_whole = has(NameTensors::NUMBERS) || has(NameTensors::TEXT) && has(NameTensors::OFFSETS);
            if stem.name() == ORIGINAL_ID && !is_whole {
                let reason = format!("the list {stem} lacks a part: it needs .numbers, or .text and .offsets");
                return Err(Error::bad_argument(reason));
            }
            self.check_list(stem)?;
        }
        let owners = self.owner_keys();
        match owners.iter().find(|key| !self.store.contains(*key)) {
            Some(key) if owners.iter().any(|key| self.store.contains(key)) => {
                Err(Error::bad_argument(format!("other node types have their parts, and there is no {}", key.label())))
            }
            _ => Ok(()),
        }
    }

    /// The number of nodes of the type that a reserved key is about.
    fn nodes_of(&self, key: &Key) -> Result<usize> {
        let count = self.graph.schema().rows(Domain::Node, key.group()).map_err(|error| reserved(key, error))?;
        Ok(count.unwrap_or_default())
    }

    fn check_reserved_tensor(&self, key: &Key) -> Result<()> {
        let (Entry { domain, tensor }, nodes) = (self.store.entry(key)?, self.nodes_of(key)?);
        let (dtype, len) = match key.name().strip_prefix(ORIGINAL_ID) {
            None => (DType::I16, nodes),
            Some(NameTensors::TEXT) => (DType::U8, tensor.rows()),
            Some(NameTensors::OFFSETS) => (DType::I64, nodes + 1),
            Some(_) => (DType::I64, nodes),
        };
        if *domain != Domain::Other {
            return Err(reserved(key, format!("its domain must be other, and not {domain}")));
        }
        if tensor.dtype() != dtype {
            return Err(Error::wrong_dtype(reserved_label(key), dtype, tensor.dtype()));
        }
        if tensor.shape() != [len] {
            let [expected, found] = [&[len][..], tensor.shape()].map(|shape| format!("shape {shape:?}"));
            return Err(Error::wrong_shape(reserved_label(key), expected, found));
        }
        tensor.view().map_err(|_| reserved(key, "it must be frozen and in memory"))?;
        if key.name() == OWNERS { check_owners(key, tensor, self.graph.num_nodes()) } else { Ok(()) }
    }

    /// Checks the list of this stem as far as it is there. Any stem but that of the original IDs is a list only if it
    /// names a tensor of integers and its parts have a list's dtypes, since programs use such names for other things.
    fn check_list(&self, stem: &Key) -> Result<()> {
        let has = |ending: &str| self.has_name_part(stem, ending);
        let names = if stem.name() == ORIGINAL_ID {
            if has(NameTensors::NUMBERS) && (has(NameTensors::TEXT) || has(NameTensors::OFFSETS)) {
                return Err(Error::bad_argument(format!(
                    "the list {stem} has .numbers, or .text and .offsets, but not both"
                )));
            }
            if has(NameTensors::TEXT) && !has(NameTensors::OFFSETS) { None } else { Names::of(self, stem)? }
        } else if self.store.contains(stem) && self.tensor(stem)?.dtype().is_integer() {
            Names::of(self, stem).unwrap_or_default()
        } else {
            None
        };
        let checked = names.map_or(Ok(()), |names| names.check());
        checked.map_err(|reason| Error::bad_argument(format!("the list of names {stem} is wrong: {reason}")))
    }
}

fn check_owners(key: &Key, tensor: &Tensor, nodes: usize) -> Result<()> {
    let parts = 0..nodes.min(i16::MAX as usize) as i16;
    match tensor.as_slice::<i16>()?.iter().enumerate().find(|(_, owner)| !parts.contains(owner)) {
        None => Ok(()),
        Some((node, owner)) => {
            Err(reserved(key, format!("node {node} has the owner {owner}, but there can be only {} parts", parts.end)))
        }
    }
}

fn reserved_label(key: &Key) -> String {
    let meaning = if key.name() == OWNERS { "parts" } else { "original IDs" };
    format!("{}, which is reserved for the nodes' {meaning},", key.label())
}

fn reserved(key: &Key, reason: impl std::fmt::Display) -> Error {
    Error::bad_argument(format!("{} is wrong: {reason}", reserved_label(key)))
}

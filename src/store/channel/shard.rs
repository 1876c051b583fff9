//! One tensor as one rank has it: its own rows, and who has the others.

use std::sync::Mutex;

use super::holders::Holders;
use crate::error::{Error, Result};
use crate::os::sync::parallel::lock;
use crate::schema::Policy;
use crate::tensor::{Handlers, Layout, Tensor};

/// Which tensor a shard is of, and how its rows are dealt.
#[derive(Clone, Copy)]
pub(in crate::store) struct Ownership<'a> {
    pub id: u64,
    pub policy: &'a Policy,
    /// The ranks to whom the policy's parts are dealt.
    pub owners: &'a [usize],
}

pub(in crate::store) struct Shard {
    pub(super) id: u64,
    pub(super) layout: Layout,
    policy: Policy,
    /// For each part, the rank that has it, and where it starts among that rank's rows.
    parts: Vec<(usize, usize)>,
    pub holders: Holders,
    own: Mutex<Tensor>,
    pub(super) handlers: Mutex<Handlers>,
}

impl Shard {
    /// The rows of `rank` start as zeros.
    pub(super) fn new(
        rank: usize,
        layout: Layout,
        Ownership { id, policy, owners }: Ownership,
        holders: Holders,
    ) -> Result<Self> {
        let mut rows = vec![0; owners.len()];
        let place = |part| {
            let start = rows[part % owners.len()];
            rows[part % owners.len()] += policy.size_of(part);
            (owners[part % owners.len()], start)
        };
        let parts = (0..policy.parts()).map(place).collect();
        let mut own = layout.clone();
        own.set_rows(owners.iter().position(|&owner| owner == rank).map_or(0, |index| rows[index]))?;
        let own = Mutex::new(Tensor::mutable_from(own, |_| Ok(()))?);
        Ok(Self { id, layout, policy: policy.clone(), parts, holders, own, handlers: Mutex::default() })
    }

    /// This rank's rows.
    pub fn own(&self) -> Tensor {
        lock(&self.own).clone()
    }

    pub fn replace_own(&self, rows: Tensor) {
        *lock(&self.own) = rows;
    }

    pub fn set_handlers(&self, handlers: Handlers) {
        let _old = std::mem::replace(&mut *lock(&self.handlers), handlers);
    }

    pub(super) fn owner(&self, id: i64) -> usize {
        self.parts[self.policy.owner_of(id as usize)].0
    }

    /// Where `ids` are among the rows of `rank`.
    pub(super) fn places(&self, rank: usize, ids: &[i64]) -> Result<Vec<i64>> {
        let place = |&id: &i64| {
            let (part, local) = self.policy.place_of(id as usize);
            let (owner, start) = self.parts[part];
            if owner == rank {
                Ok((start + local) as i64)
            } else {
                Err(Error::Elsewhere { what: self.layout.label.to_string() })
            }
        };
        ids.iter().map(place).collect()
    }
}

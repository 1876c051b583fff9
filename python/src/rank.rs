//! A process's place in a group, and the collectives.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hivemem::binding::{self, ByteKind, Membership, invalid, seconds};
use hivemem::{DType, Group, GroupBuilder, Reduce, Transport};
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::{Exclusive, released};
use crate::convert::{choose, count, name_of};
use crate::error::{Error, Result};
use crate::lent::Lent;

pub const TRANSPORTS: [(&str, Transport); 2] = [("shared", Transport::Shared), ("channel", Transport::Channel)];
const BYTE_KINDS: [(&str, ByteKind); 3] =
    [("bytes", ByteKind::Bytes), ("bytearray", ByteKind::ByteArray), ("pickle", ByteKind::Pickle)];
const REDUCTIONS: [(&str, Reduce); 4] =
    [("sum", Reduce::Sum), ("mean", Reduce::Mean), ("min", Reduce::Min), ("max", Reduce::Max)];

#[pyclass(frozen, module = "hivemem._native")]
pub struct Rank {
    pub rank: Exclusive<hivemem::Rank>,
    pub membership: Membership,
    calls: AtomicU64,
}

impl From<hivemem::Rank> for Rank {
    fn from(rank: hivemem::Rank) -> Self {
        Self { membership: Membership::of(&rank), rank: Exclusive::new("the rank", rank), calls: 0.into() }
    }
}

impl Rank {
    /// Runs `work` without the GIL. Whatever can be wrong with a collective's arguments is found before this,
    /// so that the package can tell by `calls` whether the other ranks have been met.
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&hivemem::Rank) -> hivemem::Result<T> + Send,
    ) -> Result<T> {
        self.calls.fetch_add(1, Relaxed);
        released(py, || match &*self.rank.lock()? {
            Some(rank) => Ok(work(rank)?),
            None => Err(invalid("this rank has left its group").into()),
        })
    }
}

fn configure(mut group: GroupBuilder, transport: Option<&str>, timeout: Option<f64>) -> Result<GroupBuilder> {
    if let Some(name) = transport {
        group = group.transport(choose("the transport", name, &TRANSPORTS)?);
    }
    if let Some(timeout) = timeout {
        group = group.timeout(seconds(timeout, "the timeout")?);
    }
    Ok(group)
}

#[pymethods]
impl Rank {
    #[new]
    fn join(
        py: Python,
        name: Option<&str>,
        place: Option<(i64, i64)>,
        global_place: Option<(usize, usize)>,
        transport: Option<&str>,
        timeout: Option<f64>,
        join_timeout: f64,
    ) -> Result<Self> {
        let mut group = match place {
            Some((index, size)) => Group::builder(count("the size", size)?).rank(count("the index", index)?),
            None => Group::from_env()?,
        };
        if let Some((index, size)) = global_place {
            group = binding::place_among_machines(group, index, size);
        }
        let group = configure(group, transport, timeout)?.join_timeout(seconds(join_timeout, "the join timeout")?);
        released(py, || match name.map_or_else(|| group.join_job(), |name| group.join(name)) {
            Err(taken @ hivemem::Error::AlreadyExists { .. }) => Err(Error::from(taken).of_a_place()),
            joined => Ok(joined?.into()),
        })
    }

    /// In seconds.
    #[getter]
    fn timeout(&self) -> f64 {
        self.membership.timeout().as_secs_f64()
    }

    #[staticmethod]
    fn prepare_launch(size: i64, transport: &str, timeout: Option<f64>) -> Result<()> {
        let group = configure(Group::builder(count("the number of ranks", size)?), Some(transport), timeout)?;
        Ok(binding::prepare_launch(&group)?)
    }

    fn describe(&self) -> Result<(usize, Vec<usize>, &'static str)> {
        self.rank.with(|rank| Ok((rank.index(), rank.members().into(), name_of(rank.transport(), &TRANSPORTS))))
    }

    fn global_place(&self) -> Result<(usize, usize)> {
        self.rank.with(|rank| Ok((rank.global_index(), rank.global_size())))
    }

    #[getter]
    fn calls(&self) -> u64 {
        self.calls.load(Relaxed)
    }

    fn refuse(&self, py: Python) -> Result<()> {
        let refusal = || Err::<(), _>(invalid("bad arguments"));
        match self.run(py, |rank| binding::collective_arguments(rank, refusal())) {
            Err(Error::Engine(_)) => Ok(()),
            interrupted => interrupted,
        }
    }

    fn barrier(&self, py: Python) -> Result<()> {
        self.run(py, hivemem::Rank::barrier)
    }

    fn all_reduce(&self, py: Python, mut values: Lent, reduce: &str) -> Result<()> {
        let (reduce, dtype, bytes) = (choose("the reduction", reduce, &REDUCTIONS)?, values.dtype, values.bytes_mut()?);
        self.run(py, |rank| binding::all_reduce(rank, dtype, bytes, reduce))
    }

    fn broadcast(&self, py: Python, mut values: Lent, root: i64) -> Result<()> {
        let (root, dtype, bytes) = (count("the root", root)?, values.dtype, values.bytes_mut()?);
        self.run(py, |rank| binding::broadcast(rank, dtype, bytes, root))
    }

    fn all_gather(&self, py: Python, values: Lent) -> Result<Vec<Array>> {
        Ok(self.run(py, |rank| binding::all_gather(rank, values.elements()))?.into_iter().map(Array::from).collect())
    }

    fn all_to_all(&self, py: Python, parts: Vec<Lent>) -> Result<Vec<Array>> {
        let dtype = parts.first().map_or(DType::U8, |part| part.dtype);
        if let Some(other) = parts.iter().find(|part| part.dtype != dtype) {
            return Err(binding::wrong_dtype("a part of an all-to-all", dtype, other.dtype).into());
        }
        let parts = Vec::from_iter(parts.iter().map(|part| part.elements().bytes));
        Ok(self.run(py, |rank| binding::all_to_all(rank, dtype, &parts))?.into_iter().map(Array::from).collect())
    }

    fn send(&self, py: Python, to: i64, kind: &str, message: &[u8]) -> Result<()> {
        let (to, kind) = (count("a rank", to)?, choose("the kind", kind, &BYTE_KINDS)?);
        self.run(py, |rank| binding::send_bytes(rank, to, kind, message))
    }

    fn receive(
        &self,
        py: Python,
        source: Option<i64>,
        timeout: Option<f64>,
    ) -> Result<Option<(usize, &'static str, Vec<u8>)>> {
        let source = source.map(|source| count("a rank", source)).transpose()?;
        let timeout = timeout.map(|timeout| seconds(timeout, "the timeout")).transpose()?;
        let received = self.run(py, |rank| binding::receive_bytes(rank, source, timeout))?;
        Ok(received.map(|(from, kind, bytes)| (from, name_of(kind, &BYTE_KINDS), bytes)))
    }

    fn role(&self, py: Python, name: &str) -> Result<Self> {
        self.run(py, |rank| rank.role(name).map(Self::from))
    }

    fn ranks_in_role(&self, py: Python, name: &str) -> Result<Vec<usize>> {
        self.run(py, |rank| Ok(rank.ranks_in_role(name)))
    }

    fn subgroup(&self, py: Python, indices: Vec<i64>) -> Result<Option<Self>> {
        let indices = indices.into_iter().map(|index| count("a rank", index)).collect::<Result<Vec<_>>>()?;
        self.run(py, |rank| Ok(rank.subgroup(&indices)?.map(Self::from)))
    }

    fn check(&self) -> Result<()> {
        Ok(self.membership.check()?)
    }

    fn group_pss_bytes(&self, py: Python) -> Result<u64> {
        self.run(py, hivemem::Rank::group_pss_bytes)
    }

    fn fail(&self, message: &str) {
        self.membership.fail(hivemem::Error::other(message));
    }

    fn leave(&self, py: Python) -> Result<()> {
        released(py, || {
            let rank = self.rank.lock()?.take();
            Ok(rank.map_or(Ok(()), hivemem::Rank::leave)?)
        })
    }
}

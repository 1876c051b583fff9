//! Which part owns each node, edge or row.

use pyo3::prelude::*;

use crate::array::Array;
use crate::call::released;
use crate::convert::{DOMAINS, choose, count};
use crate::error::Result;
use crate::lent::Lent;

#[pyclass(frozen, module = "hivemem._native")]
pub struct Policy(pub hivemem::Policy);

fn each_id(py: Python, ids: &Lent, look_up: impl Fn(i64) -> hivemem::Result<i64> + Sync) -> Result<Array> {
    released(py, || Ok(ids.integers()?.iter().map(|&id| look_up(id)).collect::<hivemem::Result<Vec<_>>>()?.into()))
}

#[pymethods]
impl Policy {
    #[staticmethod]
    fn even(length: i64, parts: i64) -> Result<Self> {
        Ok(Self(hivemem::Policy::even(count("the length", length)?, count("the number of parts", parts)?)?))
    }

    #[staticmethod]
    fn from_sizes(sizes: Vec<i64>) -> Result<Self> {
        let sizes = sizes.into_iter().map(|size| count("a part's size", size)).collect::<Result<Vec<_>>>()?;
        Ok(Self(hivemem::Policy::from_sizes(&sizes)?))
    }

    #[staticmethod]
    fn from_owners(py: Python, parts: i64, owners: Lent) -> Result<Self> {
        let parts = count("the number of parts", parts)?;
        released(py, || Ok(Self(hivemem::Policy::from_owners(&owners.integers()?, parts)?)))
    }

    fn sizes(&self) -> Result<Vec<usize>> {
        (0..self.0.parts()).map(|part| Ok(self.0.part_size(part)?)).collect()
    }

    fn owners(&self, py: Python, ids: Lent) -> Result<Array> {
        each_id(py, &ids, |id| Ok(self.0.owner(id)? as i64))
    }

    fn local_ids(&self, py: Python, ids: Lent) -> Result<Array> {
        each_id(py, &ids, |id| self.0.local_id(id))
    }

    fn ids(&self, py: Python, part: i64) -> Result<Array> {
        released(py, || Ok(self.0.ids(count("a part", part)?)?.into()))
    }

    fn split(&self, py: Python, ids: Lent, index: i64, shares: i64) -> Result<Array> {
        let (index, shares) = (count("the index", index)?, count("the count", shares)?);
        released(py, || Ok(self.0.split(&ids.integers()?, index, shares)?.into()))
    }
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct PartitionBook(pub hivemem::PartitionBook);

#[pymethods]
impl PartitionBook {
    #[getter]
    fn parts(&self) -> usize {
        self.0.parts()
    }

    fn policy(&self, name: &str) -> Result<Policy> {
        Ok(Policy(self.0.policy(name)?.clone()))
    }

    fn to_homogeneous(&self, py: Python, domain: &str, type_name: &str, ids: Lent) -> Result<Array> {
        let domain = choose("the domain", domain, &DOMAINS[..2])?;
        released(py, || Ok(self.0.to_homogeneous(domain, type_name, &ids.integers()?)?.into()))
    }

    fn to_typed(&self, py: Python, domain: &str, ids: Lent) -> Result<(Array, Array)> {
        let domain = choose("the domain", domain, &DOMAINS[..2])?;
        released(py, || {
            let typed = self.0.to_typed(domain, &ids.integers()?)?.into_iter();
            let (types, ids): (Vec<_>, Vec<_>) = typed.map(|(position, id)| (position as i64, id)).unzip();
            Ok((types.into(), ids.into()))
        })
    }
}

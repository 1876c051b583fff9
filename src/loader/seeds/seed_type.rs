//! The node or edge type that a loader's seeds are of.

use crate::error::{Error, List, Result};
use crate::schema::{Domain, Key, Schema};

pub(in crate::loader) struct SeedType {
    pub domain: Domain,
    /// Among the node types, or among the edge types.
    pub position: usize,
    pub count: usize,
    /// What messages call the things that it counts.
    pub unit: &'static str,
    /// The group of its tensors' keys.
    pub group: Option<String>,
}

impl SeedType {
    /// The type that is `named`, or else the one that the seeds' `key` belongs to.
    pub fn new(schema: &Schema, domain: Domain, named: Option<&str>, key: Option<&Key>) -> Result<Self> {
        let types = if domain == Domain::Node { schema.node_types().len() } else { schema.edge_types().len() };
        let name_and_count = |position: usize| match domain {
            Domain::Node => (schema.node_types()[position].name.clone(), schema.node_types()[position].count),
            _ => (schema.edge_types()[position].name(), schema.edge_types()[position].count),
        };
        let find = |name: &str| schema.find(domain, name);
        let known = || Vec::from_iter((0..types).map(|position| format!("{:?}", name_and_count(position).0)));
        let position = match (named, key.and_then(Key::group).and_then(find)) {
            (Some(name), of_key) => {
                let position =
                    find(name).ok_or_else(|| Error::not_found(format!("{domain} type {name:?}"), known()))?;
                if let (Some(key), Some(of_key)) = (key, of_key)
                    && of_key != position
                {
                    return Err(Error::bad_argument(format!("the seeds in {} are not of type {name:?}", key.label())));
                }
                position
            }
            (None, Some(position)) => position,
            (None, None) if schema.is_homogeneous() => 0,
            (None, None) if types == 0 => return Err(Error::bad_argument(format!("the graph has no {domain} type"))),
            (None, None) => {
                let known = known();
                let reason = "the graph is heterogeneous, so the seeds' type must be named";
                return Err(Error::bad_argument(format!("{reason}; the {domain} types are {}", List(&known))));
            }
        };
        let (name, count) = name_and_count(position);
        let unit = if domain == Domain::Node { "nodes" } else { "edges" };
        Ok(Self { domain, position, count, unit, group: (!schema.is_homogeneous()).then_some(name) })
    }

    /// The node types of the sources and of the destinations of this edge type.
    pub fn end_types(&self, schema: &Schema) -> Result<[Self; 2]> {
        let edge_type = &schema.edge_types()[self.position];
        let named = |name: &str| Self::new(schema, Domain::Node, Some(name), None);
        Ok([named(&edge_type.source)?, named(&edge_type.destination)?])
    }

    pub fn out_of_range(&self, place: String, id: i64) -> Error {
        let owner = self.group.as_ref().map_or("the graph".into(), |name| format!("type {name:?}"));
        Error::out_of_range(place, id, owner, self.count, self.unit)
    }

    /// Checks that a node or edge tensor is one of this type.
    pub fn check_owns(&self, key: Option<&Key>, domain: Domain) -> Result<()> {
        match key {
            Some(key) if domain != Domain::Other && (domain, key.group()) != (self.domain, self.group.as_deref()) => {
                let of = self.group.as_ref().map_or(String::new(), |name| format!(" of type {name:?}"));
                Err(Error::bad_argument(format!("{} does not have a row for each {}{of}", key.label(), self.domain)))
            }
            _ => Ok(()),
        }
    }
}

//! The policies of all of a graph's types, and the IDs that span those types.

use std::collections::HashMap;
use std::sync::Arc;

use super::{DEFAULT_NODE_TYPE, DEFAULT_RELATION, Domain, Policy, Schema};
use crate::error::{Error, List, Result};

/// Which part owns each node and each edge of a graph.
///
/// *Homogeneous IDs* number the nodes, or the edges, of all types together as DGL does: by part,
/// then by type, then by local ID.
///
/// ```
/// use hivemem::{Domain, Graph, PartitionBook};
///
/// let graph = Graph::from_edges(4, &[0, 1], &[1, 2])?;
/// let book = PartitionBook::even(graph.schema(), 2)?;
/// assert_eq!(book.policy("node~_N")?.owner(3)?, 1);
/// assert_eq!(book.to_typed(Domain::Edge, &[1])?, [(0, 1)]);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PartitionBook {
    schema: Schema,
    nodes: Types,
    edges: Types,
    /// The positions of the edge types that have each relation.
    relations: Arc<HashMap<String, Vec<usize>>>,
}

/// The node types, or the edge types.
#[derive(Clone, Debug)]
struct Types {
    policies: Vec<Policy>,
    /// The first homogeneous ID of each type in each part, by part, and then the number of IDs.
    starts: Vec<usize>,
    /// The owners of the homogeneous IDs.
    whole: Policy,
}

impl Types {
    fn new(domain: Domain, parts: usize, types: Vec<(String, usize)>, policies: Vec<Policy>) -> Result<Self> {
        if policies.len() != types.len() {
            let expected = format!("{}, one for each {domain} type", types.len());
            return Err(Error::wrong_shape(format!("the {domain} policies"), expected, policies.len()));
        }
        let check = |((name, count), policy): ((String, usize), Policy)| {
            if (policy.len(), policy.parts()) != (count, parts) {
                let (expected, found) =
                    (format!("{count} IDs in {parts} parts"), format!("{} in {}", policy.len(), policy.parts()));
                return Err(Error::wrong_shape(format!("the policy of {domain} type {name:?}"), expected, found));
            }
            Ok(policy.named(format!("{domain}~{name}")))
        };
        let policies = types.into_iter().zip(policies).map(check).collect::<Result<Vec<_>>>()?;

        let (mut starts, mut sizes) = (vec![0], vec![0; parts]);
        for (part, size) in sizes.iter_mut().enumerate() {
            for policy in &policies {
                starts.push(starts[starts.len() - 1] + policy.size_of(part));
                *size += policy.size_of(part);
            }
        }
        let name = if domain == Domain::Node { DEFAULT_NODE_TYPE.into() } else { default_edge_type() };
        Ok(Self { policies, starts, whole: Policy::from_sizes(&sizes)?.named(format!("{domain}~{name}")) })
    }
}

fn default_edge_type() -> String {
    format!("{DEFAULT_NODE_TYPE}:{DEFAULT_RELATION}:{DEFAULT_NODE_TYPE}")
}

impl PartitionBook {
    /// A book from a policy for each node type and for each edge type, in the schema's order. All
    /// have the same number of parts.
    pub fn new(schema: &Schema, nodes: Vec<Policy>, edges: Vec<Policy>) -> Result<Self> {
        let parts = nodes.iter().chain(&edges).next().map_or(1, Policy::parts);
        let node_types = schema.node_types().iter().map(|t| (t.name.clone(), t.count)).collect();
        let edge_types = schema.edge_types().iter().map(|t| (t.name(), t.count)).collect();
        let mut relations = HashMap::<_, Vec<_>>::new();
        for (position, edge_type) in schema.edge_types().iter().enumerate() {
            relations.entry(edge_type.relation.clone()).or_default().push(position);
        }
        Ok(Self {
            relations: Arc::new(relations),
            schema: schema.clone(),
            nodes: Types::new(Domain::Node, parts, node_types, nodes)?,
            edges: Types::new(Domain::Edge, parts, edge_types, edges)?,
        })
    }

    /// A book that cuts every type into [even](Policy::even) ranges.
    pub fn even(schema: &Schema, parts: usize) -> Result<Self> {
        let nodes = schema.node_types().iter().map(|t| Policy::even(t.count, parts)).collect::<Result<_>>()?;
        let edges = schema.edge_types().iter().map(|t| Policy::even(t.count, parts)).collect::<Result<_>>()?;
        Self::new(schema, nodes, edges)
    }

    /// The node and edge types.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The number of parts.
    pub fn parts(&self) -> usize {
        self.nodes.whole.parts()
    }

    /// The policies of the node types, and then those of the edge types.
    pub fn policies(&self) -> impl Iterator<Item = &Policy> {
        self.nodes.policies.iter().chain(&self.edges.policies)
    }

    /// The policy that one of DGL's strings names: `node~TYPE`, `edge~SOURCE:RELATION:DESTINATION`,
    /// or `edge~RELATION` where only one edge type has that relation.
    ///
    /// `node` and `edge` alone, like the types `_N` and `_E`, name the only type of that kind or,
    /// where there are several, the homogeneous IDs.
    pub fn policy(&self, name: &str) -> Result<&Policy> {
        let (domain, type_name) = name.split_once('~').map_or((name, None), |(domain, rest)| (domain, Some(rest)));
        let (domain, defaults) = match domain {
            "node" => (Domain::Node, [DEFAULT_NODE_TYPE.into(), DEFAULT_NODE_TYPE.into()]),
            "edge" => (Domain::Edge, [DEFAULT_RELATION.into(), default_edge_type()]),
            _ => {
                return Err(Error::bad_argument(format!(
                    "a policy's name starts with node~ or edge~, and {name:?} does not"
                )));
            }
        };
        let types = self.types(domain)?;
        match type_name.map(|name| (name, self.position(domain, name))) {
            Some((_, Ok(position))) => Ok(&types.policies[position]),
            Some((name, Err(error))) if !defaults.contains(&name.to_owned()) => Err(error),
            _ => Ok(if let [only] = &types.policies[..] { only } else { &types.whole }),
        }
    }

    /// The homogeneous IDs of nodes or edges of one type.
    pub fn to_homogeneous(&self, domain: Domain, type_name: &str, ids: &[i64]) -> Result<Vec<i64>> {
        let (types, position) = (self.types(domain)?, self.position(domain, type_name)?);
        let policy = &types.policies[position];
        let convert = |&id: &i64| {
            Ok(types.starts[policy.owner(id)? * types.policies.len() + position] as i64 + policy.local_id(id)?)
        };
        ids.iter().map(convert).collect()
    }

    /// For each homogeneous ID, the position of its type in the schema, and its ID within that type.
    pub fn to_typed(&self, domain: Domain, ids: &[i64]) -> Result<Vec<(usize, i64)>> {
        let types = self.types(domain)?;
        let convert = |&id: &i64| {
            let part = types.whole.owner(id)?;
            let range = types.starts.partition_point(|&start| start <= id as usize) - 1;
            let position = range % types.policies.len();
            Ok((position, types.policies[position].id_at(part, id as usize - types.starts[range])))
        };
        ids.iter().map(convert).collect()
    }

    fn types(&self, domain: Domain) -> Result<&Types> {
        match domain {
            Domain::Node => Ok(&self.nodes),
            Domain::Edge => Ok(&self.edges),
            _ => Err(Error::bad_argument("a partition book knows only nodes and edges")),
        }
    }

    fn position(&self, domain: Domain, name: &str) -> Result<usize> {
        if domain == Domain::Node {
            return self.schema.node_type_position(name);
        }
        match (self.schema.find(domain, name), self.relations.get(name).map(Vec::as_slice)) {
            (Some(position), _) | (None, Some(&[position])) => Ok(position),
            (None, Some(several)) => {
                let names = Vec::from_iter(several.iter().map(|&position| self.schema.edge_types()[position].name()));
                Err(Error::bad_argument(format!("the relation {name:?} could mean {}; name one of them", List(&names))))
            }
            (None, None) => self.schema.edge_type_position(name),
        }
    }
}

//! The names of tensors.

use std::fmt;

use crate::error::{Error, Result};

const LONGEST: usize = 1024;

/// The name of the tensors that hold each node's part.
pub(crate) const OWNERS: &str = "_owners";
/// What the tensors that hold the nodes' original IDs are named after.
pub(crate) const ORIGINAL_ID: &str = "original_id";

/// The endings of the tensors that make up a list of names.
pub(crate) struct NameTensors;

impl NameTensors {
    pub const NUMBERS: &str = ".numbers";
    pub const TEXT: &str = ".text";
    pub const OFFSETS: &str = ".offsets";
    pub const ORDER: &str = ".order";
    pub const ALL: [&str; 4] = [Self::NUMBERS, Self::TEXT, Self::OFFSETS, Self::ORDER];
}

/// A tensor's name, within an optional group. In a heterogeneous graph, the group of a node or edge
/// tensor is the name of its type.
///
/// Wherever a key is taken, `"x"` and `("paper", "x")` will do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Key {
    pub(crate) group: Option<String>,
    pub(crate) name: String,
}

impl Key {
    /// The group, if there is one.
    pub fn group(&self) -> Option<&str> {
        self.group.as_deref()
    }

    /// The name within the group.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn within(group: Option<&str>, name: impl Into<String>) -> Self {
        Self { group: group.map(String::from), name: name.into() }
    }

    /// Another name in the same group.
    pub(crate) fn with_name(&self, name: String) -> Self {
        Self { group: self.group.clone(), name }
    }

    /// This key with `ending` after its name.
    pub(crate) fn with_ending(&self, ending: &str) -> Self {
        self.with_name(format!("{}{ending}", self.name))
    }

    /// The key that this one has without its ending, if that is the ending of a part of a list of names.
    pub(crate) fn names_stem(&self) -> Option<Self> {
        let stem = NameTensors::ALL.iter().find_map(|ending| self.name.strip_suffix(ending))?;
        Some(self.with_name(stem.into()))
    }

    /// If this is the key `NAME.values` of a ragged tensor, that of the nodes' bounds in it.
    pub(crate) fn ragged_bounds(&self) -> Option<Self> {
        Some(self.with_name(format!("{}.bounds", self.name.strip_suffix(".values")?)))
    }

    /// Whether a list of integers under this key is one of nodes, as `train_idx` is and `train_graph_idx` is not.
    pub(crate) fn is_of_a_node_list(&self) -> bool {
        let is_of_others = self.name().split('_').any(|word| matches!(word, "graph" | "edge"));
        let is_of_edges = self.group().is_some_and(|group| group.contains(':'));
        (self.name().ends_with("_idx") || self.name() == "seeds") && !is_of_others && !is_of_edges
    }

    /// Whether it is for the parts of a type's nodes, or for their original IDs.
    pub(crate) fn is_reserved(&self) -> bool {
        self.name == OWNERS || self.names_stem().is_some_and(|stem| stem.name == ORIGINAL_ID)
    }

    pub(crate) fn check(&self) -> Result<()> {
        for text in self.group.iter().chain([&self.name]) {
            if text.is_empty() || text.len() > LONGEST {
                return Err(Error::bad_argument(format!(
                    "a tensor's name or group has from 1 to {LONGEST} bytes, not {}",
                    text.len()
                )));
            }
        }
        if self.name == "__metadata__" {
            return Err(Error::bad_argument("a tensor cannot be named __metadata__, which safetensors files reserve"));
        }
        Ok(())
    }

    /// What errors call the tensor.
    pub(crate) fn label(&self) -> String {
        format!("tensor {self}")
    }
}

/// `"x"` or `("paper", "x")`, with control characters escaped.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.group {
            None => write!(f, "{:?}", self.name),
            Some(group) => write!(f, "({group:?}, {:?})", self.name),
        }
    }
}

impl From<String> for Key {
    fn from(name: String) -> Self {
        Self { group: None, name }
    }
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl From<&String> for Key {
    fn from(name: &String) -> Self {
        name.clone().into()
    }
}

impl<G: Into<String>, N: Into<String>> From<(G, N)> for Key {
    fn from((group, name): (G, N)) -> Self {
        Self { group: Some(group.into()), name: name.into() }
    }
}

impl From<&Key> for Key {
    fn from(key: &Key) -> Self {
        key.clone()
    }
}

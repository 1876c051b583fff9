//! The names of tensors.

use std::fmt;

use crate::error::{Error, Result};

const LONGEST: usize = 1024;

/// A tensor's name, within an optional group. In a heterogeneous graph, the group of a node or edge
/// tensor is the name of its type.
///
/// Wherever a key is taken, `"x"` and `("paper", "x")` will do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub(super) group: Option<String>,
    pub(super) name: String,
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

    pub(crate) fn check(&self) -> Result<()> {
        for text in self.group.iter().chain([&self.name]) {
            if text.is_empty() || text.len() > LONGEST {
                return Err(Error::invalid(format!(
                    "a tensor's name or group has from 1 to {LONGEST} bytes, not {}",
                    text.len()
                )));
            }
        }
        if self.name == "__metadata__" {
            return Err(Error::invalid("a tensor cannot be named __metadata__, which safetensors files reserve"));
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

//! A loader's options as one value, with a part for each stage.
//!
//! Each part holds its own defaults and checks. As JSON all the parts are one flat object, whose names are those of
//! Python's arguments. So an option that is added to a part can at once be set from C and passed on by Python.

use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::gather::GatherOptions;
use super::prefetch::PrefetchOptions;
use super::seeds::SeedOptions;
use crate::error::{Error, Result};
use crate::sample::{LinkOptions, MethodOptions, SamplerOptions};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LoaderOptions {
    #[serde(flatten)]
    pub seeds: SeedOptions,
    #[serde(flatten)]
    pub sampler: SamplerOptions,
    /// Only a link loader heeds these.
    #[serde(flatten)]
    pub links: LinkOptions,
    #[serde(flatten)]
    pub gather: GatherOptions,
    #[serde(flatten)]
    pub prefetch: PrefetchOptions,
}

/// An option that cannot have the value that it was given.
#[derive(Debug)]
pub struct BadOption {
    /// It names the option.
    pub error: Error,
    /// Whether no value of this type will do, as with a text in the place of a number.
    pub is_of_wrong_type: bool,
}

impl From<Error> for BadOption {
    fn from(error: Error) -> Self {
        Self { error, is_of_wrong_type: false }
    }
}

impl LoaderOptions {
    /// Sets options by their names, each from the JSON of its value.
    pub fn set(&mut self, changes: &[(&str, &str)], has_links: bool) -> Result<(), BadOption> {
        if let Some(&(name, text)) = changes.iter().find(|(name, _)| *name == "method") {
            self.choose_method(text).map_err(|error| refusal(name, text, &error.to_string()))?;
        }
        let (mut all, link_options) = (object_of(self)?, object_of(&self.links)?);
        let is_known = |name: &str| has_links || !link_options.contains_key(name);
        let mut given = Vec::new();
        for &(name, text) in changes {
            if !all.contains_key(name) || !is_known(name) {
                let known = all.keys().filter(|name| is_known(name)).map(|name| format!("{name:?}"));
                return Err(Error::not_found(format!("option {name:?} of this loader"), known).into());
            }
            let value = serde_json::from_str::<Value>(text).map_err(|_| refusal(name, text, "it is no JSON"))?;
            all.insert(name.into(), value.clone());
            given.push((name, text, value));
        }
        let error = match Self::deserialize(&all) {
            Ok(options) => {
                *self = options;
                return Ok(());
            }
            Err(error) => error,
        };
        // The error does not say which option it is about, so each is tried alone.
        for (name, text, value) in given {
            let mut one_changed = object_of(self)?;
            one_changed.insert(name.into(), value);
            Self::deserialize(&one_changed).map_err(|error| refusal(name, text, &error.to_string()))?;
        }
        Err(Error::bad_argument(format!("the options do not fit together: {error}")).into())
    }

    /// Another method has other options, which start from their defaults.
    fn choose_method(&mut self, name: &str) -> serde_json::Result<()> {
        let chosen = MethodOptions::deserialize(json!({ "method": serde_json::from_str::<Value>(name)? }))?;
        if discriminant(&chosen) != discriminant(&self.sampler.method) {
            self.sampler.method = chosen;
        }
        Ok(())
    }
}

fn object_of(options: &impl Serialize) -> Result<Map<String, Value>> {
    serde_json::to_value(options).and_then(serde_json::from_value).map_err(Error::internal)
}

fn refusal(name: &str, text: &str, reason: &str) -> BadOption {
    const LONGEST: usize = 200;
    let shown = String::from_iter(text.chars().take(LONGEST));
    let error = Error::bad_argument(format!("{name} cannot be {shown}: {reason}"));
    BadOption { error, is_of_wrong_type: reason.starts_with("invalid type") }
}

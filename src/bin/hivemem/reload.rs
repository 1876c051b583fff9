//! `hivemem reload`

use hivemem::{Host, Result};
use serde_json::json;

use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// The host's name, or its socket's path
    name: String,
}

pub fn run(Args { name }: &Args) -> Result<Output> {
    let generation = Host::reload(name)?;
    Ok(Output {
        text: vec![format!("{name:?} serves generation {generation}\n")],
        json: json!({ "name": name, "generation": generation }),
    })
}

//! `hivemem export`

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::PathBuf;

use hivemem::{Error, Export, Key, Names, OpenOptions, Result, Store};
use serde_json::json;

use crate::output::{Output, size, tensor_name};
use crate::{bars, import};

const EDGES: &str = "edge_index";

#[derive(clap::Args)]
pub struct Args {
    /// The folder of a dataset, or of a saved store
    dir: PathBuf,

    /// A tensor as `hivemem info` names it, such as x or paper/x, or edge_index or TYPE/edge_index for the edges
    tensor: String,

    /// The file to write, which ends in .npy, .csv or .parquet
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// Write the rows under the IDs of this dataset's nodes, as for an embedding that was trained on it
    #[arg(long, value_name = "DATASET")]
    ids_from: Option<PathBuf>,

    /// The type of those nodes
    #[arg(long, value_name = "TYPE", requires = "ids_from")]
    node_type: Option<String>,

    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args) -> Result<Output> {
    let name_of = |key: &Key| tensor_name(key.group(), key.name());
    // Every key in the folder, loaded or not.
    let keys = RefCell::new(BTreeSet::new());
    let options = OpenOptions::new().progress(bars::steps()).filter(|info| {
        keys.borrow_mut().insert(info.key.clone());
        Names::is_part(&info.key) || name_of(&info.key) == args.tensor
    });
    let (data, store) = match options.open(&args.dir) {
        Ok(data) => (Some(data.clone()), data.store().clone()),
        // A folder with no graph is refused before any tensor is looked at.
        Err(error) if keys.borrow().is_empty() => match Store::open(&args.dir)? {
            store if store.tensors().next().is_none() => return Err(error),
            store => (None, store),
        },
        Err(error) => return Err(error),
    };
    let mut keys = keys.take();
    keys.extend(store.tensors().map(|info| info.key));
    let key = keys.iter().find(|key| name_of(key) == args.tensor);
    let only_ids = OpenOptions::new().filter(|info| Names::is_part(&info.key));
    let ids = args.ids_from.as_ref().map(|folder| only_ids.open(folder)).transpose()?;

    let asked = import::key(&args.tensor);
    let export = match (key, &data, &ids) {
        (Some(key), _, Some(ids)) => {
            let own_type = key.group().filter(|group| ids.graph().schema().node_type(group).is_ok());
            Export::new(key.name(), store.tensor(key)?).of_nodes(ids, args.node_type.as_deref().or(own_type))?
        }
        (Some(key), Some(data), None) => Export::tensor(data, key)?,
        (Some(key), None, None) => Export::new(key.name(), store.tensor(key)?),
        (None, Some(data), None) if asked.name() == EDGES => Export::edges(data, asked.group())?,
        (None, ..) => {
            let names = Vec::from_iter(keys.iter().take(20).map(|key| format!("{:?}", name_of(key))));
            let known = if names.is_empty() { String::new() } else { format!("; it has {}", names.join(", ")) };
            return Err(Error::invalid(format!("{} has no tensor {:?}{known}", args.dir.display(), args.tensor)));
        }
    };
    export.force(args.force).run(&args.out)?;
    let bytes = args.out.metadata()?.len();
    Ok(Output {
        text: vec![format!("wrote {} to {}\n", size(bytes as usize), args.out.display())],
        json: json!({ "path": args.out.display().to_string(), "bytes": bytes }),
    })
}

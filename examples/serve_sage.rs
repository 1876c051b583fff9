//! Trains GraphSAGE, and then serves it in two stages: node IDs in, classes out. The first stage samples
//! the shared graph and runs the first layer, and the second runs the other.
//!
//! ```text
//! cargo run --release --example serve_sage -- [DATASET] --port 8000
//! curl localhost:8000/v2/models/sage/infer \
//!   -d '{"inputs": [{"name": "node", "datatype": "INT64", "shape": [3], "data": [0, 1, 2]}]}'
//! ```

mod sage;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use hivemem::serve::{Arrays, Outputs, Servable};
use hivemem::{Communities, DType, Dataset, Error, Group, NeighborLoader, Result, SampleRequest};
use ndarray::ArrayView2;
use sage::{Hop, Sage, Task, likeliest};

/// Train GraphSAGE, and serve it in two stages until SIGTERM or Ctrl-C
#[derive(Parser)]
struct Args {
    /// A dataset with features x and integer labels y [default: a generated graph]
    dataset: Option<PathBuf>,
    /// The port on loopback, or 0 for any that is free
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// How often to go through the training nodes
    #[arg(long, default_value_t = 30)]
    epochs: u64,
    /// How many neighbours to take at each of the two hops, or -1 for all
    #[arg(long, default_value_t = -1, allow_negative_numbers = true)]
    fanout: i64,
    /// Also write every node's class, as computed on the whole graph, to this file as a JSON list
    #[arg(long)]
    offline: Option<PathBuf>,
}

fn main() -> ExitCode {
    run(&Args::parse())
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(args: &Args) -> Result<()> {
    let data = args.dataset.as_ref().map_or_else(|| Communities::new().generate(), Dataset::open)?;
    let task = Task::new(&data)?;
    let model = train(&data, &task, args)?;

    let address = format!("sage-{}", std::process::id());
    let servable = Servable::new("sage").input("node", DType::I64, []).output("class", DType::I64, []);
    let loader = NeighborLoader::builder(&data).fanout([args.fanout; 2]).tensors(["x"]).build()?;
    // Each rank inherits the loader and the model, after a restart too.
    let server = servable.rank_size(2).stage_size(2).address(&address).http_port(args.port).fork(|stage| {
        stage.serve(|inputs, outputs| match stage.index() {
            0 => first_layer(&loader, &task, &model, inputs, outputs),
            _ => second_layer(&model, inputs, outputs),
        })
    })?;
    server.http_address().inspect(|http| println!("serving at http://{http}, and to local callers as {address}"));
    server.run()
}

fn train(data: &Dataset, task: &Task, args: &Args) -> Result<Sage> {
    let mut models = Group::fork(2, |rank| {
        let mut last = None;
        let model = task.fit(&rank, data, args.epochs, 0, |epoch| last = Some(epoch))?;
        let classes = task.predict(&rank, data, &model)?;
        let accuracy = 100.0 * task.accuracy(&rank, data, &classes)?;
        if let (0, Some(epoch)) = (rank.index(), last) {
            let (epochs, batches, loss) = (epoch.number, epoch.batches, epoch.loss);
            println!("trained for {epochs} epochs of {batches} batches: loss {loss:.4}, test accuracy {accuracy:.1}%");
        }
        if let (0, Some(path)) = (rank.index(), &args.offline) {
            std::fs::write(path, format!("{:?}\n", classes.view()?.as_slice::<i64>()?))?;
        }
        Ok(model)
    })?;
    Ok(models.remove(0))
}

/// Passes on the hidden rows of the nodes and their neighbours, and the edges between those.
fn first_layer(
    loader: &NeighborLoader,
    task: &Task,
    model: &Sage,
    inputs: &Arrays,
    outputs: &mut Outputs,
) -> Result<()> {
    let nodes = inputs.get("node")?.as_slice::<i64>()?;
    // With a random seed, equal batches get equal answers.
    let batch = loader.sample(SampleRequest::new(nodes).random_seed(0))?;
    let x = task.features(batch.n_id().len(), batch.tensor("x")?.to_f32()?)?;
    let blocks = batch.blocks()?;
    let hidden = Hop::of(blocks[0]).inputs(x.view()).dot(&model.layers()[0]).mapv_into(|value| value.max(0.0));
    let Hop { indptr, indices } = Hop::of(blocks[1]);
    outputs.put("hidden", hidden.shape(), &Vec::from_iter(hidden.iter().copied()))?;
    outputs.put("indptr", &[indptr.len()], indptr)?;
    outputs.put("indices", &[indices.len()], indices)
}

fn second_layer(model: &Sage, inputs: &Arrays, outputs: &mut Outputs) -> Result<()> {
    let ids = |name| inputs.get(name)?.as_slice::<i64>();
    let (hop, hidden) = (Hop { indptr: ids("indptr")?, indices: ids("indices")? }, inputs.get("hidden")?);
    let hidden =
        ArrayView2::from_shape((hidden.shape()[0], hidden.shape()[1]), hidden.as_slice()?).map_err(Error::other)?;
    let classes = Vec::from_iter(hop.inputs(hidden).dot(&model.layers()[1]).rows().into_iter().map(likeliest));
    outputs.put("class", &[classes.len()], &classes)
}

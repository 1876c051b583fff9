//! Serves y = -(x W) from 8 ranks in one stage, each of which holds two of W's 16 columns.
//!
//! ```text
//! cargo run --release --example serve_matmul -- --port 8000
//! curl localhost:8000/v2/models/matmul
//! ```

use std::process::ExitCode;

use clap::Parser;
use hivemem::serve::{Servable, Stage};
use hivemem::{DType, Error, Result};
use ndarray::{Array2, ArrayView2};

const RANKS: usize = 8;
const ROWS: usize = 128;
const INNER: usize = 96;
const COLUMNS: usize = 16;

/// Serve a matrix product from 8 ranks, until SIGTERM or Ctrl-C
#[derive(Parser)]
struct Args {
    /// The port on loopback, or 0 for any that is free
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// The name by which local processes call it [default: matmul-PID]
    #[arg(long)]
    address: Option<String>,
}

fn main() -> ExitCode {
    run(Args::parse())
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(Args { port, address }: Args) -> Result<()> {
    let address = address.unwrap_or_else(|| format!("matmul-{}", std::process::id()));
    let server = Servable::new("matmul")
        .input("x", DType::F32, [ROWS as i64, INNER as i64])
        .output("y", DType::F32, [ROWS as i64, COLUMNS as i64])
        .rank_size(RANKS)
        .with_batch_dim(false)
        .address(&address)
        .http_port(port)
        .fork(serve_columns)?;
    server.http_address().inspect(|http| println!("serving at http://{http}, and to local callers as {address}"));
    server.run()
}

fn serve_columns(stage: &Stage<'_>) -> Result<()> {
    const OWN: usize = COLUMNS / RANKS;
    let weights = Array2::from_elem((INNER, OWN), 0.5f32);
    stage.serve(|inputs, outputs| {
        let x = ArrayView2::from_shape((ROWS, INNER), inputs.get("x")?.as_slice::<f32>()?).map_err(Error::other)?;
        let parts = stage.rank().all_gather(&Vec::from_iter(-x.dot(&weights)))?;
        let y = (0..ROWS).flat_map(|row| parts.iter().flat_map(move |part| &part[row * OWN..][..OWN]));
        outputs.put("y", &[ROWS, COLUMNS], &Vec::from_iter(y.copied()))
    })
}

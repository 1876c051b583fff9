//! The Rust side of `benches/peers/c_abi.py`, which does what `c_abi.c` does.

use std::hint::black_box;
use std::io;
use std::time::Instant;

use hivemem::{Dataset, Error, NeighborLoader, Result};

/// For each line `WORK SIZE REPEATS SEED`, does the work and prints its seconds and a checksum.
pub fn serve(data: &Dataset) -> Result<()> {
    let x = data.tensor("x")?;
    let options = NeighborLoader::builder(data).fanout([15, 10, 5]).seeds("seeds").shuffle(true).workers(0);
    let (loader, mut out) = (options.build()?, Vec::<f32>::new());
    for line in io::stdin().lines() {
        let line = line?;
        let (work, numbers) = line.split_once(' ').unwrap_or_default();
        let numbers: Vec<usize> = numbers.split(' ').flat_map(str::parse).collect();
        let [size, repeats, seed] = numbers[..] else { return Err(Error::other(format!("cannot read {line:?}"))) };
        let mut state = seed as u64;
        let ids = Vec::from_iter((0..size * repeats).map(|_| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            ((state >> 33) % x.rows() as u64) as i64
        }));
        out.resize(out.len().max(size * x.row_len()), 1.0);

        let (start, mut checksum) = (Instant::now(), 0.0);
        if work == "pull" {
            for ids in ids.chunks(size) {
                x.pull_into(ids, black_box(&mut out[..size * x.row_len()]))?;
                checksum += f64::from(out[0]);
            }
        } else {
            for batch in loader.epoch(seed as u64).take(repeats) {
                let batch = batch?;
                checksum += (batch.n_id().len() + batch.edge_index()[0].len()) as f64;
                checksum += f64::from(batch.rows::<f32>("x")?[0]);
            }
        }
        println!("{} {checksum:.3}", start.elapsed().as_secs_f64());
    }
    Ok(())
}

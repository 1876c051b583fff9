//! A program that is its own sampler.

use hivemem::{Batch, Dataset, NeighborLoader, SamplerProgram};

fn train_on(batch: Batch) -> hivemem::Result<()> {
    assert_eq!(batch.rows::<f32>("x")?.len(), 3 * batch.n_id().len());
    Ok(())
}

// loading.md: SamplerProgram::enter

//! `hivemem._native`, whose types are in `_native.pyi`. The package's Python modules check and convert what
//! users give, so the calls here take few forms.

mod array;
mod call;
mod convert;
mod dataset;
mod embedding;
mod error;
mod export;
mod host;
mod import;
mod launch;
mod lending;
mod lent;
mod loader;
mod names;
mod partition;
mod rank;
mod serve;
mod shards;
mod split;
mod staged;
mod store;
mod tensor;
mod testing;
mod training;

use pyo3::prelude::*;

/// Sampler processes load this module alone, so it imports nothing as it starts.
#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    hivemem::binding::Language::Python.make_current();
    hivemem::binding::on_long_wait(call::check_signals);
    hivemem::binding::count_ranks_with(launch::count_torch_ranks);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("OWNERS", hivemem::Dataset::OWNERS)?;
    module.add_class::<array::Array>()?;
    module.add_class::<dataset::Dataset>()?;
    module.add_class::<embedding::Embedding>()?;
    module.add_class::<host::Client>()?;
    module.add_class::<host::Host>()?;
    module.add_class::<launch::Job>()?;
    module.add_class::<launch::Lifeline>()?;
    module.add_class::<lending::Lender>()?;
    module.add_class::<lending::Loan>()?;
    module.add_class::<loader::BatchQueue>()?;
    module.add_class::<loader::Epoch>()?;
    module.add_class::<loader::Loader>()?;
    module.add_class::<names::Names>()?;
    module.add_class::<partition::PartitionBook>()?;
    module.add_class::<partition::Policy>()?;
    module.add_class::<rank::Rank>()?;
    module.add_class::<serve::Caller>()?;
    module.add_class::<serve::Servable>()?;
    module.add_class::<serve::Server>()?;
    module.add_class::<shards::Exchange>()?;
    module.add_class::<shards::Shards>()?;
    module.add_class::<staged::StagedFolder>()?;
    module.add_class::<store::Store>()?;
    module.add_class::<tensor::Tensor>()?;
    module.add_class::<testing::Faults>()?;
    module.add_function(wrap_pyfunction!(testing::expire_group, module)?)?;
    module.add_function(wrap_pyfunction!(import::import_dataset, module)?)?;
    module.add_function(wrap_pyfunction!(import::import_spec, module)?)?;
    module.add_function(wrap_pyfunction!(export::export, module)?)?;
    module.add_function(wrap_pyfunction!(split::split_links, module)?)?;
    module.add_function(wrap_pyfunction!(split::split_nodes, module)?)?;
    module.add_class::<training::Buffers>()?;
    module.add_class::<training::OpenMp>()?;
    module.add_function(wrap_pyfunction!(training::aggregate, module)?)?;
    module.add_function(wrap_pyfunction!(training::blocks, module)?)?;
    module.add_function(wrap_pyfunction!(training::group_by_node, module)?)?;
    module.add_function(wrap_pyfunction!(training::relu_and_drop, module)?)?;
    module.add_function(wrap_pyfunction!(training::sum_where_equal, module)?)?;
    module.add_function(wrap_pyfunction!(dataset::size_in_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(lent::digest, module)?)?;
    module.add_function(wrap_pyfunction!(lent::use_huge_pages, module)?)?;
    module.add_function(wrap_pyfunction!(loader::enter_sampler, module)?)?;
    module.add_function(wrap_pyfunction!(launch::cores_per_rank, module)?)?;
    module.add_function(wrap_pyfunction!(launch::launched_job, module)?)?;
    module.add_function(wrap_pyfunction!(launch::end_with_parent, module)?)?;
    module.add_function(wrap_pyfunction!(launch::open_pidfd, module)?)?;
    module.add_function(wrap_pyfunction!(launch::anonymous_file, module)?)?;
    module.add_function(wrap_pyfunction!(launch::require_descriptors, module)?)
}

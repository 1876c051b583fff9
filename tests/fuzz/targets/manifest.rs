//! The manifest of a dataset whose other files are whole. It is refused with the folder's name, or it can be sampled.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use hivemem::{Dataset, Error, NeighborLoader, Store};
use nix::sys::resource::{Resource, setrlimit};
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
    // A manifest may rightly declare a billion nodes that have no edges. Under this limit their use is refused.
    setrlimit(Resource::RLIMIT_AS, 1 << 30, 1 << 30).unwrap();
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../format-1/dataset")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    folder
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = FOLDER.path();
    fs::write(folder.join("manifest.json"), bytes).unwrap();
    let _ = Store::open(folder);
    let data = match Dataset::open(folder) {
        Ok(data) => data,
        Err(Error::OutOfMemory { .. }) => return,
        Err(error) => return assert!(error.to_string().contains(folder.to_str().unwrap()), "{error}"),
    };
    let _ = data.partition_book();
    for node_type in data.graph().schema().node_types() {
        let _ = data.original_ids(&*node_type.name).map(|ids| ids.map(|ids| ids.get(0).map(|id| ids.find(id))));
        let loader = NeighborLoader::builder(&data).seed_type(&node_type.name).seeds(0..1).fanout([2, 2]).workers(0);
        let _ = loader.build().map(|loader| loader.epoch(0).next());
    }
});

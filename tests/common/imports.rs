//! Importing files that a test writes, and reading back what came of them.

use std::path::Path;

use hivemem::{Dataset, Import, ImportReport};

use super::{file_names, hivemem, run};

pub type Files<'a> = [(&'a str, Vec<u8>)];

/// A temporary folder with these files, whose names may have folders in them.
pub fn tree(files: &Files) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    root
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Runs `hivemem import` in `folder`, and gives the dataset and the account, or else the error,
/// given that the import left nothing behind.
pub fn import_in(folder: &Path, arguments: &str) -> Result<(Dataset, String), String> {
    let parent = tempfile::tempdir().unwrap();
    let out = parent.path().join("out");
    let mut command = hivemem(&format!("import {arguments} --out {{}}"), &[&out]);
    command.current_dir(folder);
    let ended = run(command);
    if ended.status.success() {
        return Ok((Dataset::open(out).unwrap(), ended.stdout));
    }
    assert_eq!((ended.status.code(), file_names(parent.path()).len()), (Some(1), 0), "{}", ended.stderr);
    Err(ended.stderr)
}

#[track_caller]
pub fn imported(files: &Files, arguments: &str) -> (Dataset, String) {
    import_in(tree(files).path(), arguments).unwrap()
}

#[track_caller]
pub fn refusal(files: &Files, arguments: &str) -> String {
    import_in(tree(files).path(), arguments).unwrap_err()
}

/// The same through the library.
pub fn run_import(import: Import) -> hivemem::Result<(Dataset, ImportReport)> {
    let out = tempfile::tempdir().unwrap();
    import.run(&out).map(|report| (Dataset::open(&out).unwrap(), report))
}

/// The edges of a type in the order of their IDs.
pub fn edges(data: &Dataset, edge_type: Option<&str>) -> Vec<(i64, i64)> {
    let schema = data.graph().schema();
    let of = edge_type.map_or(&schema.edge_types()[0], |name| schema.edge_type(name).unwrap());
    let mut edges = vec![(-1, -1); of.count];
    for node in 0..schema.node_type(&of.destination).unwrap().count as i64 {
        data.graph().in_edges(edge_type, node).unwrap().for_each(|(source, id)| edges[id as usize] = (source, node));
    }
    edges
}

/// The edges of a homogeneous graph under their original IDs, as in `a>b b>c`.
pub fn named_edges(data: &Dataset) -> String {
    let ids = data.original_ids(None).unwrap().unwrap();
    let edge = |(u, v): (i64, i64)| format!("{}>{}", ids.get(u).unwrap(), ids.get(v).unwrap());
    Vec::from_iter(edges(data, None).into_iter().map(edge)).join(" ")
}

pub fn floats(data: &Dataset, key: impl Into<hivemem::Key>) -> Vec<f32> {
    data.tensor(key).unwrap().view().unwrap().to_f32().unwrap()
}

pub fn integers(data: &Dataset, key: impl Into<hivemem::Key>) -> Vec<i64> {
    data.tensor(key).unwrap().view().unwrap().to_i64().unwrap()
}

/// All that a dataset holds, to compare.
pub fn contents(data: &Dataset) -> String {
    let graph = data.graph().schema().edge_types().iter().map(|t| (t.name(), edges(data, Some(&t.name()))));
    let tensors = data.store().tensors().map(|info| (data.tensor(&info.key).unwrap().view().unwrap().as_bytes(), info));
    format!("{:?} {:?} {:?}", data.graph().schema(), Vec::from_iter(graph), Vec::from_iter(tensors))
}

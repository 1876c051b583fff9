//! Reports as the JSON that the command prints.

use serde_json::{Value, json};

use crate::store::TensorInfo;

/// A list with an object for each tensor.
pub fn tensors_json(tensors: &[TensorInfo]) -> Value {
    let object = |info: &TensorInfo| {
        json!({
            "name": info.key.name(), "group": info.key.group(), "domain": info.domain, "dtype": info.dtype,
            "shape": info.shape, "bytes": info.bytes, "frozen": info.frozen,
        })
    };
    tensors.iter().map(object).collect()
}

/// What an import has read and written.
#[cfg(feature = "formats")]
pub fn import_json(report: &crate::import::ImportReport) -> Value {
    let (node_types, edge_types) = (report.schema.node_types(), report.schema.edge_types());
    let (nodes, edges): (usize, usize) =
        (node_types.iter().map(|t| t.count).sum(), edge_types.iter().map(|t| t.count).sum());
    json!({
        "nodes": nodes, "edges": edges, "node_types": node_types, "edge_types": edge_types,
        "added_edges": report.added_edges, "dropped_loops": report.dropped_loops,
        "dropped_duplicates": report.dropped_duplicates, "dropped_dangling": report.dropped_dangling,
        "spec": report.spec.to_json(),
        "files": Vec::from_iter(report.files.iter().map(|file| file.to_json())),
        "tensors": tensors_json(&report.tensors), "notes": report.notes,
    })
}

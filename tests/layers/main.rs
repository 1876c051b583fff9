//! The sources keep to their layers: a folder imports only what [`FOLDERS`] allows, no sibling files form a circle,
//! and `unsafe` stays in [`UNSAFE_FOLDERS`].
//!
//! The check reads names and knows no types, so it does not see which file defines a method that is called as
//! `value.method()`. Test modules and doc links do not count as imports.

mod checks;
mod examples;
mod modules;
mod paths;
mod resolve;

use std::fs;
use std::path::Path;

use checks::Rules;
use modules::Sources;

/// Each folder of `src`, and the folders that it may import. It may also import whatever those may, and [`COMMON`].
const FOLDERS: &[(&str, &[&str])] = &[
    ("error", &[]),
    ("progress", &[]),
    ("random", &[]),
    ("os", &[]),
    ("files", &["os"]),
    ("kernel", &["os"]),
    ("schema", &["os"]),
    ("tensor", &["kernel", "schema"]),
    ("graph", &["tensor"]),
    ("batch", &["tensor"]),
    ("sample", &["graph", "batch"]),
    ("ipc", &["tensor"]),
    ("group", &["ipc"]),
    ("shard", &["ipc"]),
    ("store", &["group", "shard", "graph", "files"]),
    ("embedding", &["store"]),
    ("dataset", &["store"]),
    ("import", &["dataset"]),
    ("export", &["dataset"]),
    ("partition", &["dataset"]),
    ("loader", &["dataset", "sample"]),
    ("split", &["loader"]),
    ("serve", &["dataset"]),
    ("testing", &["group"]),
    ("binding", &["embedding", "import", "export", "partition", "split", "serve", "testing"]),
];

/// What every folder may import.
const COMMON: &[&str] = &["error", "progress", "random"];

const UNSAFE_FOLDERS: &[&str] = &["src/os", "src/kernel", "src/binding", "ffi", "python"];

const RULES: Rules = Rules { folders: FOLDERS, common: COMMON, unsafe_folders: UNSAFE_FOLDERS };

fn read_sources(folder: &Path, sources: &mut Sources) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            read_sources(&path, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(path.clone(), fs::read_to_string(path).unwrap());
        }
    }
}

#[test]
fn the_sources_keep_to_their_layers() {
    let mut sources = Sources::new();
    // Cargo runs a test in its package's folder.
    for folder in ["src", "ffi/src", "python/src"] {
        read_sources(Path::new(folder), &mut sources);
    }
    let violations = checks::violations(&sources, &RULES);
    assert!(violations.is_empty(), "{} violations:\n\n{}\n", violations.len(), violations.join("\n"));
}

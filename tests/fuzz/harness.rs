//! What every fuzz target checks: an import either leaves nothing behind, or a dataset that opens and
//! whose IDs are found both ways.

use std::path::Path;

use hivemem::{Dataset, Import};
use nix::sys::resource::{Resource, setrlimit};

/// Runs the import that `import` makes of a file with these bytes.
pub fn check(bytes: &[u8], import: impl FnOnce(&Path) -> Import) {
    // A few bytes may rightly declare a billion nodes. Under these limits that is refused, and quick.
    setrlimit(Resource::RLIMIT_AS, 1 << 30, 1 << 30).unwrap();
    setrlimit(Resource::RLIMIT_FSIZE, 4 << 20, 4 << 20).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let (file, out) = (folder.path().join("input"), folder.path().join("out"));
    std::fs::write(&file, bytes).unwrap();
    let Ok(report) = import(&file).run(&out) else { return assert!(!out.exists()) };

    let data = Dataset::open(&out).unwrap();
    assert_eq!(data.graph().schema(), &report.schema);
    for node_type in report.schema.node_types() {
        let Some(ids) = data.original_ids(&*node_type.name).unwrap() else { continue };
        assert_eq!(ids.len(), node_type.count);
        (0..ids.len().min(1000) as i64).for_each(|node| assert_eq!(ids.find(ids.get(node).unwrap()), Some(node)));
    }
}

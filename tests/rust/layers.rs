//! A folder of `c/src` includes only from itself and from the folders before it.

use std::fs;
use std::path::{Path, PathBuf};

/// `tenon` stands for the public headers.
const LAYERS: [&str; 13] = [
    "tenon", "base", "tensor", "device", "simd", "kernels", "graph", "ops", "onnx", "passes",
    "exec", "cuda", "api",
];

fn layer(folder: &str) -> Option<usize> {
    LAYERS.iter().position(|name| *name == folder)
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn folders_include_only_from_lower_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../c/src");
    let mut checked = 0;
    let mut faults = Vec::new();
    for path in files(&root) {
        let file = path.strip_prefix(&root).unwrap();
        let folder = file.iter().next().unwrap().to_str().unwrap();
        let own = layer(folder).unwrap_or_else(|| panic!("{folder} is not a layer"));
        for line in fs::read_to_string(&path).unwrap().lines() {
            let Some(header) = line.strip_prefix("#include \"") else {
                continue;
            };
            checked += 1;
            // A header with no folder is beside the file, or generated.
            let folder = header.split('"').next().unwrap().split_once('/');
            if folder.is_some_and(|(name, _)| layer(name).is_none_or(|used| used > own)) {
                faults.push(format!("{}: {line}", file.display()));
            }
        }
    }
    assert!(checked > 0);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

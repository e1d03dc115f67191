//! Imports run one way.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Each may use those before it. All other modules are below the first.
const LAYERS: [&str; 7] =
    ["checkpoint", "compiler", "executor", "builder", "pipeline_file", "eager", "arithmetic"];
const EXECUTOR: [&str; 10] = [
    "settings", "sources", "resuming", "runtime", "window", "batcher", "job", "driver", "pipeline",
    "compiled",
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The code of a file or a folder, with no comments.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return path.read_dir().unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = std::fs::read_to_string(path).unwrap();
    text.lines()
        .filter(|line| !line.trim().starts_with("//"))
        .flat_map(|line| [line, "\n"])
        .collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|it| !it.is_empty())
}

/// Each module in `folder`, with the modules among `layers` that it imports from though they are higher.
fn upward_imports(folder: &Path, layers: &[&str]) -> Vec<String> {
    let root = code(&source().join("lib.rs"));
    let exports =
        root.split("pub use ").skip(1).filter_map(|it| it.split_once(';')?.0.split_once("::"));
    let homes: BTreeMap<_, _> =
        exports.flat_map(|(home, names)| words(names).map(move |name| (name, home))).collect();
    let mut found = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let level = |module: &str| layers.iter().position(|layer| *layer == module);
        let code = if ["lib", "mod"].contains(&name) { String::new() } else { code(&path) };
        let imports = code.split("\nuse ").skip(1).map(|it| it.split_once(';').unwrap().0);
        for word in
            imports.filter(|it| it.starts_with("crate") || it.starts_with("super")).flat_map(words)
        {
            if level(homes.get(word).unwrap_or(&word)) > level(name) {
                found.push(format!("{name} uses {word}"));
            }
        }
    }
    found
}

#[test]
fn no_module_imports_from_a_higher_one() {
    assert_eq!(upward_imports(&source(), &LAYERS), [""; 0]);
    assert_eq!(upward_imports(&source().join("executor"), &EXECUTOR), [""; 0]);
    assert!(
        upward_imports(&source(), &["executor", "compiler"])
            .contains(&"executor uses compiler".into())
    );
}

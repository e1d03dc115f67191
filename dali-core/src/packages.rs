//! Where the running Python imports from. Wheels there hold libraries that we load.

use std::path::PathBuf;
use std::sync::Mutex;

use crate::lock;

static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Has wheels looked for in these folders first.
pub fn set_package_folders(folders: Vec<PathBuf>) {
    *lock(&FOLDERS) = folders;
}

/// There are none outside Python.
pub fn package_folders() -> Vec<PathBuf> {
    lock(&FOLDERS).clone()
}

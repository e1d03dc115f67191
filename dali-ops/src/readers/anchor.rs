//! Relative paths that outlast a change of the working directory.

use std::path::{Path, PathBuf};

/// The working directory in which a reader was opened. Errors and origins keep the paths as given.
#[derive(Clone)]
pub(crate) struct Anchor(PathBuf);

impl Anchor {
    pub fn here() -> Self {
        Self(std::env::current_dir().unwrap_or_default())
    }

    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.0.join(path)
    }
}

//! Operators that read data sets.

mod file;
pub(crate) mod files;
pub(crate) mod folders;
mod list;

pub use file::FileReader;

operators!(FileReader);

//! Operators that read data sets.

pub(crate) mod anchor;
mod file;
pub(crate) mod files;
pub(crate) mod folders;
mod list;
mod paired;

pub use file::FileReader;
pub use paired::PairedFilesReader;

operators!(FileReader, PairedFilesReader);

//! Operators that read data sets.

mod file;
mod files;
mod folders;
mod list;

pub use file::FileReader;

operators!(FileReader);

//! Operators that read data sets.

mod file;
mod folders;

pub use file::FileReader;

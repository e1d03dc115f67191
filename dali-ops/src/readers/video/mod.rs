mod arguments;
mod list;
mod reader;
mod sequences;

pub use reader::{VideoReader, VideoResizeReader};

//! Operators that read data sets.

mod arguments;
mod coco;
mod file;
mod files;
mod folders;
mod list;
mod paired;
mod records;
#[cfg(feature = "video")]
mod video;

pub use records::indexing::index_shards;

operators! {
    coco::{CocoReader}, file::{FileReader}, paired::{PairedFilesReader},
    records::caffe::{CaffeReader}, records::numpy::{NumpyReader},
    records::tfrecord::{TfRecordReader}, records::webdataset::{WebDatasetReader},
    #[cfg(feature = "parquet")] records::parquet::{ParquetReader},
    #[cfg(feature = "video")] video::{VideoReader};
    records::webdataset::{MissingComponent}
}

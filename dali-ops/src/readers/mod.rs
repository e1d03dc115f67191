//! Operators that read data sets.

mod arguments;
mod coco;
mod file;
mod files;
mod folders;
mod list;
mod nemo_asr;
mod paired;
mod read_file;
pub(crate) mod records;
mod sequence;
mod video;

pub use records::indexing::index_shards;

operators! {
    coco::{CocoReader}, file::{FileReader}, paired::{PairedFilesReader},
    records::caffe::{CaffeReader}, records::numpy::{NumpyReader}, records::caffe::caffe2::{Caffe2Reader},
    records::mxnet::{MxnetReader}, nemo_asr::{NemoAsrReader}, read_file::{ReadFile}, sequence::{SequenceReader},
    records::tfrecord::{TfRecordReader}, records::webdataset::{WebDatasetReader},
    #[cfg(feature = "parquet")] records::parquet::{ParquetReader},
    video::{VideoReader, VideoResizeReader};
    records::webdataset::{MissingComponent}
}

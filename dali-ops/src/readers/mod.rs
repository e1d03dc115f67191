//! Operators that read data sets.

mod anchor;
mod coco;
mod file;
mod files;
mod folders;
mod list;
mod paired;
mod records;
#[cfg(feature = "video")]
mod video;

operators! {
    coco::{CocoReader}, file::{FileReader}, paired::{PairedFilesReader},
    records::caffe::{CaffeReader}, records::numpy::{NumpyReader},
    records::tfrecord::{TfRecordReader}, records::webdataset::{WebDatasetReader},
    #[cfg(feature = "video")] video::{VideoReader};
    records::webdataset::{MissingComponent}
}

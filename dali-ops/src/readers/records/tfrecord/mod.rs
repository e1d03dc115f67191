mod feature;
pub(super) mod framing;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dali_core::__internal::warn;
use dali_core::{
    Dataset, Node, Reader, Result, Sample, Sampling, Tensor, declare, sampling_arguments,
};

use super::format::{Format, Table, starts_as_gzip};
use super::required;
use super::shards::{Request, Shards};
use crate::readers::arguments::{shard_arguments, storage_arguments};
use crate::storage::{Source, Span};
use feature::{Feature, for_each_feature};

declare! {
    /// Reads TFRecord files of `tf.train.Example` records, plain or gzipped, and verifies their
    /// checksums. There is an output for each entry of `features`.
    ///
    /// A feature is written `NAME:TYPE`. The type `bytes` gives the feature's one string as
    /// `uint8`. The types `int64` and `float32` give all its values in a row, unless a shape
    /// follows, such as `[]`, `[1]` or `[-1, 4]`. A feature that a record lacks is empty, unless
    /// `=DEFAULT` comes last, which then fills the shape; a scalar with no default fails.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let reader = TfRecordReader::new()
    ///     .path("tests/records/tfrecord/0.tfrecord")
    ///     .features(["image/encoded:bytes", "image/label:int64[]", "image/boxes:float32[-1, 4]"]);
    /// for batch in reader.with_outputs::<3>().batches(4)? {
    ///     let [files, labels, boxes] = batch?;
    ///     assert_eq!(DecodeImage::new().run(&files)?[0].shape(), [4, 6, 3]);
    ///     assert_eq!(labels.to_scalars::<i64>()?, [-1, 0, 1, 2]);
    ///     assert_eq!(boxes[2].shape(), [2, 4]);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct TfRecordReader: Reader("readers.tfrecord", inputs: 0..=0) -> Vec<Node> {
        /// The files, and folders, globs and patterns such as `train-{000..127}` of them. Required.
        path: Option<Vec<PathBuf>>,
        /// The features to read, each as `NAME:TYPE[SHAPE]=DEFAULT`. Required.
        features: Option<Vec<String>>,
        /// For each file, the index that DALI's `tfrecord2idx` wrote, or else the folder or the `.json`
        /// file that `dali index --out` wrote. With no index, the records' lengths are read when the
        /// pipeline is built.
        index_path: Option<Vec<PathBuf>>,
    } with sampling_arguments, shard_arguments, storage_arguments
}

struct Examples {
    features: Vec<Feature>,
    /// Whether any record has had each.
    are_found: Vec<AtomicBool>,
}

impl TfRecordReader {
    fn parsed_features(&self) -> Result<Vec<Feature>> {
        required("features", &self.features)?.iter().map(|text| Feature::parse(text)).collect()
    }
}

impl Reader for TfRecordReader {
    fn check(&self) -> Result<()> {
        self.shuffling().check("path", required("path", &self.path)?.len())?;
        self.parsed_features().map(drop)
    }

    fn output_count(&self) -> usize {
        self.features.as_ref().map_or(0, Vec::len)
    }

    fn sampling(&self) -> Sampling {
        self.shard_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let request = Request {
            paths: ("path", required("path", &self.path)?),
            indices: ("index_path", self.index_path.as_deref()),
            is_shard: |_| true,
            options: &self.storage_options,
            shuffling: self.shuffling(),
        };
        let features = self.parsed_features()?;
        let are_found = features.iter().map(|_| false.into()).collect();
        Shards::open(Box::new(Examples { features, are_found }), &request)
    }
}

impl Format for Examples {
    fn is_gzip(&self, start: &[u8; 12]) -> bool {
        // A record's length may be those three bytes.
        starts_as_gzip(start) && !framing::is_start(start)
    }

    fn scan(&self, source: &Source) -> Result<Table> {
        Ok(Table { spans: framing::scan(source)?, ..Table::default() })
    }

    fn parse_index(&self, text: &str, path: &Path, _: &Source) -> Result<Table> {
        Ok(Table { spans: framing::parse_index(text, path)?, ..Table::default() })
    }

    fn warn_of_absences(&self, count: usize) {
        for (feature, _) in
            self.features.iter().zip(&self.are_found).filter(|(_, it)| !it.load(Relaxed))
        {
            warn(format_args!(
                "readers.tfrecord: none of {count} records has the feature {:?}, so it is empty or its default; is it misspelt?",
                feature.name
            ));
        }
    }

    fn read(
        &self,
        source: &Source,
        _: &Table,
        spans: &[Span],
        sample: &Sample<'_>,
    ) -> Result<Vec<Tensor>> {
        let mut frame = source.load(spans[0], sample)?;
        let mut messages: Vec<&[u8]> = vec![&[]; self.features.len()];
        for_each_feature(framing::contents(frame.bytes_mut())?, |name, message| {
            for (place, feature) in self.features.iter().enumerate() {
                if feature.name.as_bytes() == name {
                    messages[place] = message;
                    self.are_found[place].store(true, Relaxed);
                }
            }
        })?;
        self.features.iter().zip(messages).map(|(it, message)| it.read(message, sample)).collect()
    }
}

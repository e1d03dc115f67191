mod chunk;
mod column;
mod dataset;

use std::path::PathBuf;

use dali_core::{Dataset, Error, Node, Reader, Result, Sampling, declare, sampling_arguments};

use super::required;
use crate::readers::arguments::{shard_arguments, storage_arguments};

declare! {
    /// Reads the rows of Parquet files. There is an output for each entry of `columns`, and no
    /// other column is read.
    ///
    /// Bytes and text come as `uint8`. A number has shape `[1]` and the column's type, and lists of
    /// numbers have an axis for each depth. A field of a struct is named as in `image.bytes`. A null
    /// is a bad sample, unless the entry ends in `=DEFAULT`, as `label=-1` and `caption=` do; a
    /// list that is null is then empty.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let reader = ParquetReader::new().paths("tests/records/parquet/images-*.parquet");
    /// for batch in reader.columns(["image.bytes", "label"]).with_outputs::<2>().batches(6)? {
    ///     let [files, labels] = batch?;
    ///     assert_eq!(DecodeImage::new().run(&files)?[0].shape(), [4, 6, 3]);
    ///     assert_eq!(labels.to_scalars::<i64>()?, [0, 1, 2, 0, 1, 2]);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ParquetReader: Reader("readers.parquet", inputs: 0..=0) -> Vec<Node> {
        /// The files, and folders, globs and patterns such as `train-{000..127}.parquet` of them.
        /// Required.
        paths: Option<Vec<PathBuf>>,
        /// The columns to read, each as `NAME` or `NAME=DEFAULT`. Required.
        columns: Option<Vec<String>>,
    } with sampling_arguments, shard_arguments, storage_arguments
}

impl Reader for ParquetReader {
    fn check(&self) -> Result<()> {
        if self.shuffle_window == Some(0.0) {
            return Err(Error::argument(
                "`shuffle_window` must be above 0, or a row group would be decoded for each row",
            ));
        }
        self.shuffling().check("paths", required("paths", &self.paths)?.len())?;
        required("columns", &self.columns).map(drop)
    }

    fn output_count(&self) -> usize {
        self.columns.as_ref().map_or(0, Vec::len)
    }

    fn sampling(&self) -> Sampling {
        self.shard_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let (paths, columns) =
            (required("paths", &self.paths)?, required("columns", &self.columns)?);
        Ok(Box::new(dataset::Rows::open(paths, columns, &self.storage_options, self.shuffling())?))
    }
}

pub(super) mod archive;
mod members;
mod parse;

use std::path::PathBuf;

use dali_core::{
    DType, Dataset, Error, Node, Reader, Result, Sampling, choices, declare, sampling_arguments,
};

use super::required;
use super::shards::{Request, Shards};
use crate::readers::arguments::{shard_arguments, storage_arguments};
use members::{KEY, Members, Output};
use parse::Parse;

choices! {
    /// What becomes of a WebDataset sample that has no file for an output.
    pub enum MissingComponent {
        /// The output is empty.
        Empty = "empty",
        /// The sample is no part of the data set.
        Skip = "skip",
        /// The sample fails.
        Error = "error",
    }
}

declare! {
    /// Reads WebDataset shards: tar archives, plain or gzipped. There is an output for each entry of
    /// `ext`, with the contents of that file of the sample.
    ///
    /// A sample is the files whose paths agree up to the first dot of the name; the rest is a file's
    /// extension. A link reads as its file. Hidden names, names without a dot and folders are ignored.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let shards = WebDatasetReader::new().paths("tests/records/webdataset/0.tar");
    /// for batch in shards.ext(["jpg;png", "cls"]).with_outputs::<2>().batches(3)? {
    ///     let [files, classes] = batch?;
    ///     assert_eq!(DecodeImage::new().run(&files)?[0].shape(), [4, 6, 3]);
    ///     assert_eq!(classes[2].bytes()?, b"2");
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct WebDatasetReader: Reader("readers.webdataset", inputs: 0..=0) -> Vec<Node> {
        /// The archives: files, folders, globs, and patterns such as `train-{000..127}.tar`. Required.
        paths: Option<Vec<PathBuf>>,
        /// For each output, its extensions with `;` between them. It takes the first file that has
        /// one of them. `__key__` gives the sample's path up to the extension. Required.
        ext: Option<Vec<String>>,
        /// For each archive, the index that DALI's `wds2idx` wrote, or else the folder or the `.json`
        /// file that `dali index --out` wrote. With no index, the archives' headers are read when
        /// the pipeline is built.
        index_paths: Option<Vec<PathBuf>>,
        /// For each output, the type that its bytes are read as. If absent, all are `uint8`.
        dtypes: Option<Vec<DType>>,
        /// What becomes of a sample that has no file for an output.
        missing_component_behavior: MissingComponent = MissingComponent::Empty,
        /// Makes `ext` tell upper case from lower.
        case_sensitive_extensions: bool = true,
        /// For each output, how its file is read: `bytes`, as if absent; `text`, without the last line
        /// break; `int32`, `int64`, `float32` or `float64` for numbers in writing, such as a class;
        /// or `FIELD:TYPE` for a field of JSON, such as `caption:text` or `size.width:int32`.
        parse: Option<Vec<String>>,
    } with sampling_arguments, shard_arguments, storage_arguments
}

impl Reader for WebDatasetReader {
    fn check(&self) -> Result<()> {
        self.shuffling().check("paths", required("paths", &self.paths)?.len())?;
        let outputs = required("ext", &self.ext)?.len();
        let lists = [
            ("dtypes", self.dtypes.as_ref().map(Vec::len)),
            ("parse", self.parse.as_ref().map(Vec::len)),
        ];
        if let Some((name, Some(len))) =
            lists.into_iter().find(|(_, len)| len.is_some_and(|len| len != outputs))
        {
            return Err(Error::argument(format!(
                "`{name}` has {len} values, but `ext` has {outputs}"
            )));
        }
        self.members().map(drop)
    }

    fn output_count(&self) -> usize {
        self.ext.as_ref().map_or(0, Vec::len)
    }

    fn sampling(&self) -> Sampling {
        self.shard_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let request = Request {
            paths: ("paths", required("paths", &self.paths)?),
            indices: ("index_paths", self.index_paths.as_deref()),
            is_shard: |name| {
                [".tar", ".tar.gz", ".tgz"]
                    .iter()
                    .any(|end| name.to_ascii_lowercase().ends_with(end))
            },
            options: &self.storage_options,
            shuffling: self.shuffling(),
        };
        Shards::open(Box::new(self.members()?), &request)
    }
}

impl WebDatasetReader {
    fn members(&self) -> Result<Members> {
        let output = |(place, extensions): (usize, &String)| {
            let dtype = self.dtypes.as_ref().map_or(DType::U8, |dtypes| dtypes[place]);
            let parse =
                self.parse.as_ref().map_or(Ok(Parse::Bytes), |all| Parse::new(&all[place]))?;
            if dtype != DType::U8 && (extensions == KEY || !matches!(parse, Parse::Bytes)) {
                return Err(Error::argument(format!(
                    "{extensions} is read as text, so `dtypes` must have uint8 for it"
                )));
            }
            Ok(Output { extensions: extensions.clone(), dtype, parse })
        };
        Ok(Members {
            outputs: required("ext", &self.ext)?
                .iter()
                .enumerate()
                .map(output)
                .collect::<Result<_>>()?,
            missing: self.missing_component_behavior,
            is_case_sensitive: self.case_sensitive_extensions,
        })
    }
}

pub(crate) mod caffe2;
mod lmdb;

use std::path::PathBuf;

use dali_core::{
    Dataset, Error, Layout, Node, Reader, Result, Sample, Sampling, Tensor, declare,
    sampling_arguments,
};

use super::byte_tensor;
use super::format::{Format, Table};
use super::protobuf::for_each_field;
use super::shards::{Request, Shards};
use super::{damaged, required};
use crate::readers::arguments::{shard_arguments, storage_arguments};
use crate::storage::{Source, Span};

declare! {
    /// Reads LMDB databases of Caffe's `Datum` records, in the order of their keys. The outputs are
    /// each image, and its `int32` label with shape `[1]`.
    ///
    /// An encoded image comes as its bytes. A raw one has three axes, and is `uint8`, or `float32`
    /// if the record holds `float_data`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// for batch in CaffeReader::new().path("tests/records/caffe/encoded").batches(12)? {
    ///     let [files, labels] = batch?;
    ///     assert_eq!(DecodeImage::new().run(&files)?[0].shape(), [4, 6, 3]);
    ///     assert_eq!(labels.to_scalars::<i32>()?[..3], [-1, 0, 1]);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CaffeReader: Reader("readers.caffe", inputs: 0..=0) -> [Node; 2] {
        /// The databases: folders that hold a `data.mdb`, or such files themselves. Required.
        path: Option<Vec<PathBuf>>,
        /// Whether the records have images. If not, that output is left out.
        image_available: bool = true,
        /// Whether the records have labels. If not, that output is left out.
        label_available: bool = true,
        /// How raw images are stored: `CHW`, as Caffe's tools write them, or `HWC`. It becomes their
        /// layout. If absent, they are shaped as `HWC` and have no layout, and a record that does
        /// not say whether it is encoded comes as its bytes.
        raw_layout: Option<String>,
    } with sampling_arguments, shard_arguments, storage_arguments
}

impl Reader for CaffeReader {
    fn check(&self) -> Result<()> {
        self.shuffling().check("path", required("path", &self.path)?.len())?;
        match self.raw_layout.as_deref() {
            _ if self.output_count() == 0 => {
                Err(Error::argument("`image_available` and `label_available` cannot both be false"))
            }
            None | Some("CHW" | "HWC") => Ok(()),
            Some(other) => {
                Err(Error::argument(format!("`raw_layout` must be CHW or HWC, but is {other:?}")))
            }
        }
    }

    fn output_count(&self) -> usize {
        usize::from(self.image_available) + usize::from(self.label_available)
    }

    fn sampling(&self) -> Sampling {
        self.shard_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let request = Request {
            paths: ("path", required("path", &self.path)?),
            indices: ("", None),
            is_shard: |name| name == "data.mdb",
            options: &self.storage_options,
            shuffling: self.shuffling(),
        };
        Shards::open(Box::new(self.clone()), &request)
    }
}

impl Format for CaffeReader {
    fn scan(&self, source: &Source) -> Result<Table> {
        let mut table = Table::default();
        lmdb::scan(source, &mut table.spans).map(|()| table)
    }

    fn read(
        &self,
        source: &Source,
        _: &Table,
        spans: &[Span],
        sample: &Sample<'_>,
    ) -> Result<Vec<Tensor>> {
        let mut record = source.load(spans[0], sample)?;
        let datum = Datum::parse(record.bytes_mut())?;
        let image = self.image_available.then(|| datum.image(self.raw_layout.as_deref(), sample));
        let label = self.label_available.then(|| match datum.label {
            Some(label) => Tensor::new(&[1], &[label]),
            None => Err(damaged("it has no label; if none has, set `label_available` to false")),
        });
        image.into_iter().chain(label).collect()
    }
}

#[derive(Default)]
struct Datum<'a> {
    /// Channels, height and width.
    size: [i32; 3],
    data: Option<&'a [u8]>,
    floats: Vec<f32>,
    label: Option<i32>,
    is_encoded: Option<bool>,
}

impl<'a> Datum<'a> {
    fn parse(record: &'a [u8]) -> Result<Self> {
        let mut datum = Self::default();
        for_each_field(record, |field, value| {
            match field {
                1..=3 => datum.size[field as usize - 1] = value.integer()? as i32,
                4 => datum.data = Some(value.bytes()?),
                5 => datum.label = Some(value.integer()? as i32),
                6 => value.append_floats(&mut datum.floats)?,
                7 => datum.is_encoded = Some(value.integer()? != 0),
                _ => {}
            }
            Ok(())
        })?;
        Ok(datum)
    }

    fn image(&self, raw_layout: Option<&str>, sample: &Sample<'_>) -> Result<Tensor> {
        let layout = raw_layout.unwrap_or_default();
        match self.data {
            None | Some([]) if !self.floats.is_empty() => {
                Tensor::new(&self.shape(layout, self.floats.len())?, &self.floats)?
                    .with_layout(layout)
            }
            None => Err(damaged("it has no image; if none has, set `image_available` to false")),
            Some(data) if self.is_encoded.unwrap_or(raw_layout.is_none()) => {
                byte_tensor(data, &[data.len()], Layout::NONE, sample)
            }
            Some(data) => {
                byte_tensor(data, &self.shape(layout, data.len())?, layout.parse()?, sample)
            }
        }
    }

    fn shape(&self, layout: &str, len: usize) -> Result<[usize; 3]> {
        let [channels, height, width] = self.size;
        let volume: i128 = self.size.iter().map(|&extent| i128::from(extent)).product();
        if volume != len as i128 || self.size.iter().any(|&extent| extent < 0) {
            return Err(damaged(format!(
                "its raw image has {len} values, but {channels} channels, height {height} and width {width}"
            )));
        }
        let shape = if layout == "CHW" { self.size } else { [height, width, channels] };
        Ok(shape.map(|extent| extent as usize))
    }
}

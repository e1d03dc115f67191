use std::path::PathBuf;

use dali_core::{
    DType, Dataset, Element, Error, Layout, Node, Reader, Result, Rule, Sample, Sampling, Tensor,
    declare, sampling_arguments, with_element,
};

use super::lmdb;
use crate::computed::list;
use crate::readers::arguments::{shard_arguments, storage_arguments};
use crate::readers::records::format::{Format, Table};
use crate::readers::records::protobuf::for_each_field;
use crate::readers::records::shards::{Request, Shards};
use crate::readers::records::{byte_tensor, damaged, required};
use crate::storage::{Source, Span};

const NO_LABEL: i64 = 4;

declare! {
    /// Reads LMDB databases of Caffe2's `TensorProtos`, in the order of their keys. The outputs are each
    /// image, its label, any further inputs, and any box.
    ///
    /// An encoded image comes as its bytes, and a raw one as `[height, width, channels]`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// for batch in Caffe2Reader::new().path("tests/records/caffe2/encoded").batches(3)? {
    ///     let [files, labels] = batch?;
    ///     assert_eq!(labels.to_scalars::<i32>()?, [0, 1, 2]);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Caffe2Reader: Reader("readers.caffe2", inputs: 0..=0) -> [Node; 2] {
        /// The databases: folders that hold a `data.mdb`, or such files themselves. Required.
        path: Option<Vec<PathBuf>>,
        /// Whether the records have images. If not, that output is left out.
        image_available: bool = true,
        /// What the records have as a label: 0 for one number, 1 for a list of classes, 2 for a vector,
        /// 3 for a list of classes and then their weights, and 4 for none. Lists become vectors.
        label_type: i64 = 0 => Rule::new("from 0 to 4", |it| (0.0..=4.0).contains(&it)),
        /// The length of the vector that a list of classes becomes.
        num_labels: i64 = 1 => Rule::POSITIVE,
        /// The lists of numbers that follow the label.
        additional_inputs: i64 = 0 => Rule::new("from 0 to 1000", |it| (0.0..=1e3).contains(&it)),
        /// Whether a box comes last.
        bbox: bool = false,
    } with sampling_arguments, shard_arguments, storage_arguments
}

impl Reader for Caffe2Reader {
    fn check(&self) -> Result<()> {
        self.shuffling().check("path", required("path", &self.path)?.len())?;
        (self.output_count() > 0)
            .then_some(())
            .ok_or_else(|| Error::argument("no output is asked for"))
    }

    fn output_count(&self) -> usize {
        let parts = [self.image_available, self.label_type != NO_LABEL, self.bbox];
        parts.into_iter().map(usize::from).sum::<usize>()
            + self.additional_inputs.clamp(0, 1000) as usize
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

impl Format for Caffe2Reader {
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
        let (mut record, mut protos) = (source.load(spans[0], sample)?, Vec::new());
        for_each_field(record.bytes_mut(), |field, value| {
            protos.extend((field == 1).then(|| value.bytes().and_then(Proto::parse)).transpose()?);
            Ok(())
        })?;
        let (count, mut protos) = (protos.len(), protos.iter());
        let mut next =
            || protos.next().ok_or_else(|| damaged(format!("it has only {count} tensors")));
        let mut outputs = Vec::new();
        if self.image_available {
            outputs.push(next()?.image(sample)?);
        }
        if self.label_type != NO_LABEL {
            let labels = next()?.numbers()?;
            outputs.push(match self.label_type {
                0 if labels.len() != 1 => {
                    return Err(damaged(format!(
                        "it has {} labels; set `label_type`",
                        labels.len()
                    )));
                }
                1 => self.vector(&labels, None, sample)?,
                3 => self.vector(&labels, Some(&next()?.floats), sample)?,
                _ => labels,
            });
        }
        while outputs.len() < self.output_count() {
            outputs.push(next()?.numbers()?);
        }
        Ok(outputs)
    }
}

impl Caffe2Reader {
    fn vector(
        &self,
        classes: &Tensor,
        weights: Option<&[f32]>,
        sample: &Sample<'_>,
    ) -> Result<Tensor> {
        let dtype = if weights.is_some() { DType::F32 } else { classes.dtype() };
        let mut vector = sample.allocate(dtype, &[self.num_labels as usize], Layout::NONE)?;
        vector.bytes_mut().fill(0);
        for (place, class) in classes.to_f64_vec()?.into_iter().enumerate() {
            let weight = weights.map_or(Some(&1.0), |weights| weights.get(place));
            let (Some(&weight), true) = (weight, (0.0..self.num_labels as f64).contains(&class))
            else {
                return Err(damaged(format!(
                    "its class {class} has no weight, or is not below `num_labels`"
                )));
            };
            with_element!(dtype, T => vector.as_mut_slice()?[class as usize] = <T as Element>::from_f64(weight.into()));
        }
        Ok(vector.freeze())
    }
}

#[derive(Default)]
struct Proto<'a> {
    dims: Vec<i64>,
    data_type: Option<i64>,
    floats: Vec<f32>,
    integers: Vec<i64>,
    bytes: Option<&'a [u8]>,
}

impl<'a> Proto<'a> {
    fn parse(message: &'a [u8]) -> Result<Self> {
        let mut proto = Self::default();
        for_each_field(message, |field, value| {
            match field {
                1 => value.append_integers(&mut proto.dims)?,
                2 => proto.data_type = Some(value.integer()?),
                3 => value.append_floats(&mut proto.floats)?,
                4 | 10 => value.append_integers(&mut proto.integers)?,
                5 | 6 => proto.bytes = proto.bytes.or(Some(value.bytes()?)),
                _ => {}
            }
            Ok(())
        })?;
        Ok(proto)
    }

    fn image(&self, sample: &Sample<'_>) -> Result<Tensor> {
        let bytes = self.bytes.ok_or_else(|| {
            damaged("it has no image; if none has, set `image_available` to false")
        })?;
        let shape = match self.dims[..] {
            _ if self.data_type != Some(3) => vec![bytes.len()],
            [height, width] => vec![height as usize, width as usize, 1],
            _ => self.dims.iter().map(|&extent| extent as usize).collect(),
        };
        if shape.iter().try_fold(1, |len: usize, &extent| len.checked_mul(extent))
            != Some(bytes.len())
        {
            return Err(damaged(format!(
                "its raw image has {} bytes, but the shape {:?}",
                bytes.len(),
                self.dims
            )));
        }
        byte_tensor(bytes, &shape, Layout::NONE, sample)
    }

    fn numbers(&self) -> Result<Tensor> {
        match self.data_type {
            None | Some(1) => list(&self.floats),
            Some(2) => list(&Vec::from_iter(self.integers.iter().map(|&it| it as i32))),
            Some(10) => list(&self.integers),
            Some(other) => Err(damaged(format!(
                "it has a tensor of Caffe2's type {other}, where numbers should be"
            ))),
        }
    }
}

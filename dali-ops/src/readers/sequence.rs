use std::path::{Path, PathBuf};

use dali_core::__internal::{Budget, Piece};
use dali_core::{
    DType, Dataset, Error, Node, Reader, Result, Rule, Sample, Sampling, Tensor, TensorMut,
    declare, sampling_arguments,
};

use super::arguments::storage_arguments;
use super::file::MEDIA_FILES;
use super::files::Files;
use super::folders::{Filters, Found, find_files, glob_set};
use super::records::prefixed;
use crate::ColorSpace;
use crate::codecs::image::Decoding;
use crate::storage::{Source, Span, Storage, address, at_once};

const FETCHED_AT_ONCE: usize = 4;

declare! {
    /// Reads and decodes clips whose frames are image files, in layout `FHWC`. Each folder in
    /// `file_root` is a stream, whose frames go in the order of their names. A clip lies in one stream.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// for clips in SequenceReader::new().file_root("tests/records/frames").sequence_length(3).batches(4)? {
    ///     assert_eq!(clips?.uniform_shape(), Some(&[3, 4, 6, 3][..]));
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct SequenceReader: Reader("readers.sequence", inputs: 0..=0) -> Node {
        /// The folder of the streams. Required.
        file_root: Option<PathBuf>,
        /// The frames in a clip. Required.
        sequence_length: Option<i64> => Rule::POSITIVE,
        /// The distance from one clip's first frame to the next one's.
        step: i64 = 1 => Rule::POSITIVE,
        /// The distance between the frames of a clip.
        stride: i64 = 1 => Rule::POSITIVE,
        /// The frames' colour space.
        image_type: ColorSpace = ColorSpace::Rgb,
    } with sampling_arguments, storage_arguments
}

impl SequenceReader {
    fn required(&self) -> Result<(&Path, usize)> {
        let given = self.file_root.as_deref().zip(self.sequence_length.map(|len| len as usize));
        given.ok_or_else(|| Error::argument("`file_root` and `sequence_length` are required"))
    }
}

impl Reader for SequenceReader {
    fn check(&self) -> Result<()> {
        self.required().map(drop)
    }

    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let ((root, len), storage) = (self.required()?, Storage::new(&self.storage_options)?);
        let filters =
            Filters { files: glob_set("", &MEDIA_FILES.map(String::from), false)?, classes: None };
        let (mut files, mut streams) =
            (Files::new(&storage, root.into(), DType::I32, 0), Vec::new());
        find_files(&storage, root, &filters, &mut |path, found| {
            if let Found::InClass(stream) = found {
                files.push(path);
                streams.push(stream);
            }
        })?;
        let (stride, mut firsts, mut start) = (self.stride as usize, Vec::new(), 0);
        for stream in streams.chunk_by(i32::eq) {
            let count = stream.len().saturating_sub((len - 1).saturating_mul(stride));
            firsts.extend((start..start + count).step_by(self.step as usize));
            start += stream.len();
        }
        Ok(Box::new(Clips { files, firsts, len, stride, color: self.image_type }))
    }
}

struct Clips {
    files: Files,
    firsts: Vec<usize>,
    len: usize,
    stride: usize,
    color: ColorSpace,
}

impl Clips {
    fn address(&self, index: usize, frame: usize) -> PathBuf {
        self.files.address(self.firsts[index] + frame * self.stride)
    }

    fn decode(
        &self,
        source: &Source,
        frame: usize,
        clip: &mut Option<TensorMut>,
        sample: &Sample<'_>,
    ) -> Result<()> {
        let mut file = source.load(Span { start: 0, len: source.len }, sample)?;
        let decoding = Decoding::new(file.bytes_mut(), self.color, true, sample.limits())?;
        let (dtype, shape) = (decoding.dtype(), [&[self.len][..], &decoding.shape()].concat());
        let clip = match clip {
            Some(clip) if (clip.dtype(), clip.shape()) == (dtype, &shape) => clip,
            Some(clip) => {
                let (own, first) = (&shape[1..], &clip.shape()[1..]);
                return Err(Error::input(format!(
                    "it is {dtype}{own:?}, but the clip's first frame is {}{first:?}",
                    clip.dtype()
                )));
            }
            None => clip.insert(sample.allocate(dtype, &shape, "FHWC".parse()?)?),
        };
        let len = clip.bytes_mut().len() / self.len;
        decoding.run(file.bytes_mut(), None, sample, &mut clip.bytes_mut()[frame * len..][..len])
    }
}

impl Dataset for Clips {
    fn sample_count(&self) -> usize {
        self.firsts.len()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.files.path(self.firsts[index])
    }

    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let mut clip = None;
        for frame in 0..self.len {
            let path = self.address(index, frame);
            let decoded = match sample.piece::<Vec<Source>>() {
                Some(fetched) => self.decode(&fetched[frame], frame, &mut clip, sample),
                None => {
                    self.decode(&self.files.storage.open_whole(&path)?, frame, &mut clip, sample)
                }
            };
            decoded.map_err(|error| prefixed(address::file_name(&path), &error))?;
        }
        Ok(clip.map(TensorMut::freeze).into_iter().collect())
    }

    fn budget(&self) -> Option<Budget> {
        self.files.budget()
    }

    fn fetch(&self, indices: &[usize]) -> Result<Piece> {
        let open = |frame| self.files.storage.open_whole(&self.address(indices[0], frame));
        let sources = at_once(self.len, FETCHED_AT_ONCE, open)?;
        Ok(Piece { bytes: sources.iter().map(|it| it.len).sum(), data: Box::new(sources) })
    }

    fn identify(&self, index: usize, bytes: &mut Vec<u8>) {
        self.files.identify(self.firsts[index], bytes);
    }
}

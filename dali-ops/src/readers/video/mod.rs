mod sequences;

use std::path::PathBuf;

use dali_core::{
    Dataset, Error, Node, Reader, Result, Rule, Sampling, declare, sampling_arguments,
};

use self::sequences::{Cut, Outputs, Sequences};
use crate::codecs::video::Pixels;
use crate::codecs::video::padding::{BYTE, fill_pixel};
use crate::readers::arguments::storage_arguments;
use crate::{ColorSpace, FileReader, VideoPadding};

const VIDEO_FILES: [&str; 12] = [
    "*.mp4", "*.m4v", "*.mov", "*.mkv", "*.webm", "*.avi", "*.mpg", "*.mpeg", "*.ts", "*.flv",
    "*.wmv", "*.y4m",
];
const LABEL: Rule = Rule::new("within int32", |label| f64::from(label as i32) == label);

declare! {
    /// Reads video files as sequences of frames with layout `FHWC`. It needs the feature `video`.
    ///
    /// Each sequence is a sample. The second output is its file's label, as `int32` of shape `[1]`;
    /// `filenames` without `labels` gives none. Further outputs come on request. A file that cannot
    /// be opened counts as one bad sample.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// # let folder = tempfile::tempdir()?;
    /// let path = folder.path().join("three.y4m");
    /// std::fs::write(&path, "YUV4MPEG2 W2 H1 F25:1 Cmono\nFRAME\naaFRAME\nbbFRAME\ncc")?;
    /// let reader = VideoReader::new().filenames([path]).labels([7]).sequence_length(2).step(1);
    /// for batch in reader.batches(8)? {
    ///     let [sequences, labels] = batch?;
    ///     assert_eq!(sequences.uniform_shape(), Some(&[2, 1, 2, 3][..]));
    ///     assert_eq!(labels.to_scalars::<i32>()?, [7, 7]);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct VideoReader: Reader("readers.video", inputs: 0..=0) -> [Node; 2] {
        /// The folder of class folders, which is searched as by `readers.file`.
        file_root: Option<PathBuf>,
        /// Glob patterns for the names of the files to take from `file_root`.
        file_filters: Vec<String> = VIDEO_FILES,
        /// The files to read, in place of a search.
        filenames: Option<Vec<PathBuf>>,
        /// The labels of `filenames`.
        labels: Option<Vec<i64>> => LABEL,
        /// The number of frames in a sequence. Required.
        sequence_length: Option<i64> => Rule::POSITIVE,
        /// The distance between the frames of a sequence.
        stride: i64 = 1 => Rule::POSITIVE,
        /// The distance between the starts of sequences. Below 1, it is `sequence_length * stride`.
        step: i64 = -1,
        /// Unless it is `none`, a file's first sequence that runs past its end is kept, and padded so.
        pad_mode: VideoPadding = VideoPadding::None,
        /// The colour of `constant` padding: one value, or one for each channel.
        fill_value: Vec<i64> = [0] => BYTE,
        /// The frames' colour space: `rgb`, or `ycbcr` with luma from 16 to 235.
        image_type: ColorSpace = ColorSpace::Rgb,
        /// Turns the frames upright, as the file says.
        adjust_orientation: bool = true,
        /// Adds an output: the number of the sequence's first frame, as `int32` of shape `[1]`.
        enable_frame_num: bool = false,
        /// Adds an output: each frame's seconds since the file's first, as `float64`. Constant
        /// padding has -1.
        enable_timestamps: bool = false,
    } with sampling_arguments, storage_arguments
}

impl VideoReader {
    fn cut(&self) -> Result<Cut> {
        let len =
            self.sequence_length.ok_or_else(|| Error::argument("`sequence_length` is required"))?;
        let step = if self.step > 0 { self.step } else { len.saturating_mul(self.stride) };
        let [len, stride, step] = [len, self.stride, step].map(|frames| frames as usize);
        Ok(Cut { len, stride, step, padding: self.pad_mode })
    }

    fn outputs(&self) -> Result<Outputs> {
        let (ycbcr, fill) = (self.image_type == ColorSpace::YCbCr, fill_pixel(&self.fill_value)?);
        Ok(Outputs {
            pixels: Pixels { ycbcr, upright: self.adjust_orientation, fill },
            label: self.has_labels(),
            first_frame: self.enable_frame_num,
            times: self.enable_timestamps,
        })
    }

    fn has_labels(&self) -> bool {
        self.filenames.is_none() || self.labels.is_some()
    }

    fn files(&self) -> FileReader {
        let files = FileReader::new()
            .file_filters(self.file_filters.clone())
            .storage_options(self.storage_options.clone());
        match (&self.filenames, self.labels.clone()) {
            (Some(names), Some(labels)) => files.files(names.clone()).labels(labels),
            (Some(names), None) => files.files(names.clone()),
            (None, _) => files.file_root(self.file_root.clone().unwrap_or_default()),
        }
    }
}

impl Reader for VideoReader {
    fn check(&self) -> Result<()> {
        let counts = [self.filenames.as_ref().map(Vec::len), self.labels.as_ref().map(Vec::len)];
        Err(Error::argument(match counts {
            _ if self.file_root.is_some() == self.filenames.is_some() => {
                "give exactly one of `file_root` and `filenames`".into()
            }
            [Some(0), _] => "`filenames` is empty".into(),
            [None, Some(_)] => "`labels` needs `filenames`".into(),
            [Some(names), Some(labels)] if names != labels => {
                format!("`labels` has {labels} values, but `filenames` has {names}")
            }
            _ if ![ColorSpace::Rgb, ColorSpace::YCbCr].contains(&self.image_type) => {
                "`image_type` must be rgb or ycbcr".into()
            }
            _ => return self.cut().and(self.outputs()).and(self.files().check()),
        }))
    }

    fn output_count(&self) -> usize {
        let optional = [self.has_labels(), self.enable_frame_num, self.enable_timestamps];
        1 + optional.into_iter().filter(|&is_there| is_there).count()
    }

    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        Ok(Box::new(Sequences::new(self.files().find()?, self.cut()?, self.outputs()?)?))
    }
}

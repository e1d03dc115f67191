use dali_core::{
    DType, Dataset, Error, Node, Reader, Result, Sampling, declare, sampling_arguments,
};

use super::arguments::video_arguments;
use super::list::{Unit, read_videos};
use super::sequences::{Cut, Outputs, Sequences};
use crate::codecs::video::padding::fill_pixel;
use crate::codecs::video::{Ffmpeg, Pixels};
use crate::geometry::axes::SpatialAxes;
use crate::geometry::resampling::filter_arguments;
use crate::geometry::resize_arguments::size_arguments;
use crate::readers::arguments::storage_arguments;
use crate::readers::files::Files;
use crate::storage::{Storage, address};
use crate::{ColorSpace, FileReader};

declare! {
    /// Reads video files as sequences of frames with layout `FHWC`. It needs FFmpeg's libraries.
    ///
    /// Each sequence is a sample. The second output is its file's label, as `int32` of shape `[1]`;
    /// `filenames` without `labels` gives none. Further outputs come on request. A file that cannot
    /// be opened counts as one bad sample.
    ///
    /// ```no_run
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
    pub struct VideoReader: Reader("readers.video", inputs: 0..=0) -> [Node; 2] {} with video_arguments, sampling_arguments, storage_arguments
}

declare! {
    /// Reads sequences as `readers.video` does, and resizes their frames as `resize` does.
    ///
    /// ```no_run
    /// # use dali_ops::prelude::*;
    /// let reader = VideoResizeReader::new().file_root("videos").sequence_length(8).size([112, 112]);
    /// let [clips, labels] = Graph::new().source(reader);
    /// ```
    pub struct VideoResizeReader: Reader("readers.video_resize", inputs: 0..=0) -> [Node; 2] {}
    with size_arguments, filter_arguments, video_arguments, sampling_arguments, storage_arguments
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

    fn sequences(&self) -> Result<Sequences> {
        Ffmpeg::get()?;
        let (files, parts) = match &self.file_list {
            Some(list) => {
                let storage = Storage::new(&self.storage_options)?;
                let mut files = Files::new(&storage, address::parent(list), DType::I32, 1);
                let parts = read_videos(list, &mut files)?;
                (files, parts)
            }
            None => (self.files().find()?, Vec::new()),
        };
        let seconds = Unit::Seconds(self.file_list_include_preceding_frame);
        let unit = if self.file_list_frame_num { Unit::Frames } else { seconds };
        Sequences::new(files, (&parts, unit), self.cut()?, self.outputs()?)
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
        let sources =
            [self.file_root.is_some(), self.filenames.is_some(), self.file_list.is_some()];
        Err(Error::argument(match counts {
            _ if sources.into_iter().filter(|&is_given| is_given).count() != 1 => {
                "give exactly one of `file_root`, `filenames` and `file_list`".into()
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
        Ok(Box::new(self.sequences()?))
    }
}

impl VideoResizeReader {
    fn plain(&self) -> VideoReader {
        let Self {
            file_root,
            file_filters,
            filenames,
            labels,
            file_list,
            file_list_frame_num,
            file_list_include_preceding_frame,
            sequence_length,
            stride,
            step,
            pad_mode,
            fill_value,
            image_type,
            adjust_orientation,
            enable_frame_num,
            enable_timestamps,
            storage_options,
            ..
        } = self.clone();
        VideoReader {
            file_root,
            file_filters,
            filenames,
            labels,
            file_list,
            file_list_frame_num,
            file_list_include_preceding_frame,
            sequence_length,
            stride,
            step,
            pad_mode,
            fill_value,
            image_type,
            adjust_orientation,
            enable_frame_num,
            enable_timestamps,
            storage_options,
            ..VideoReader::new()
        }
    }
}

impl Reader for VideoResizeReader {
    fn check(&self) -> Result<()> {
        self.plain().check().and(self.sizing().check())
    }

    fn output_count(&self) -> usize {
        self.plain().output_count()
    }

    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let (mut sequences, it) =
            (self.plain().sequences()?, Self { filenames: None, ..self.clone() });
        sequences.finish = Box::new(move |clip, sample| {
            let axes = SpatialAxes::of_image(&clip)?;
            it.filters().apply(&clip, sample, &axes, &it.sizing().stretches(sample, &axes)?)
        });
        Ok(Box::new(sequences))
    }
}

use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, Layout, Node, Operator, Plan, Result, Rule, Sample, TensorMut, declare,
};

use super::encoded_bytes;
pub use crate::codecs::video::padding::VideoPadding;
use crate::codecs::video::padding::{BYTE, fill_pixel};
use crate::codecs::video::{Index, Pixels, Source};

declare! {
    /// Decodes a video file to RGB frames with layout `FHWC`. It needs FFmpeg's libraries.
    ///
    /// Frames count from 0 in the order in which they are shown, however long each lasts. Choose
    /// them with `frames`, or with `start_frame`, `stride` and one of `end_frame` and
    /// `sequence_length`. By default all are decoded.
    ///
    /// ```no_run
    /// # use dali_ops::prelude::*;
    /// let bytes = b"YUV4MPEG2 W2 H1 F25:1 Cmono\nFRAME\naaFRAME\nbbFRAME\ncc";
    /// let file = Batch::from(Tensor::new(&[bytes.len()], bytes)?);
    /// assert_eq!(DecodeVideo::new().stride(2).run(&file)?[0].shape(), [2, 1, 2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct DecodeVideo: Operator("decoders.video", inputs: 1..=1) -> Node {
        /// The frames to take, in any order and as often as wanted.
        frames: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// The first frame. If absent, it is 0.
        start_frame: Arg<i64> => Rule::NON_NEGATIVE,
        /// The frame before which to stop.
        end_frame: Arg<i64> => Rule::POSITIVE,
        /// The number of frames.
        sequence_length: Arg<i64> => Rule::POSITIVE,
        /// The distance between frames. If absent, it is 1.
        stride: Arg<i64> => Rule::POSITIVE,
        /// What stands in for frames past the end. With `none` the sequence is shorter, and such a
        /// frame in `frames` is an error.
        pad_mode: Arg<VideoPadding> = VideoPadding::Constant,
        /// The colour of `constant` padding: one value, or one for each channel.
        fill_value: Vec<i64> = [0] => BYTE,
        /// Turns the frames upright, as the file says.
        adjust_orientation: bool = true,
    }
}

impl DecodeVideo {
    /// The source of each frame of the output, in a video of `count` frames.
    fn choose(&self, count: usize, sample: &Sample<'_>) -> Result<Vec<Option<usize>>> {
        let padding = self.pad_mode.get(sample)?;
        let past_end = |name: &str, frame| {
            Error::argument(format!("`{name}` asks for frame {frame}, but the video has {count}"))
        };
        if let Some(frames) = self.frames.optional(sample)? {
            let source = |frame: i64| match padding.source(frame as u128, count) {
                None if padding == VideoPadding::None => Err(past_end("frames", frame as usize)),
                source => Ok(source),
            };
            return frames.into_iter().map(source).collect();
        }
        let read =
            |argument: &Arg<i64>| Ok::<_, Error>(argument.optional(sample)?.map(|it| it as usize));
        let (start, stride) =
            (read(&self.start_frame)?.unwrap_or(0), read(&self.stride)?.unwrap_or(1));
        if start >= count {
            return Err(past_end("start_frame", start));
        }
        let present = (count - start).div_ceil(stride);
        let len = match (read(&self.sequence_length)?, read(&self.end_frame)?) {
            (Some(len), _) => len,
            (_, Some(end)) if end > start => (end - start).div_ceil(stride),
            (_, Some(end)) => {
                return Err(Error::argument(format!(
                    "`end_frame` is {end}, but must be past `start_frame`, {start}"
                )));
            }
            (None, None) => present,
        };
        let len = if padding == VideoPadding::None { len.min(present) } else { len };
        sample.limits().sample_bytes(DType::U8, &[len, size_of::<Option<usize>>()])?;
        Ok(padding.run([start, stride, len], count))
    }

    fn pixels(&self) -> Result<Pixels> {
        let fill = fill_pixel(&self.fill_value)?;
        Ok(Pixels { ycbcr: false, upright: self.adjust_orientation, fill })
    }
}

impl Operator for DecodeVideo {
    type Details = (Index, Vec<Option<usize>>);

    fn check(&self) -> Result<()> {
        let of_run = [&self.start_frame, &self.end_frame, &self.sequence_length, &self.stride];
        if let Some(other) = of_run.iter().find(|it| it.is_set() && self.frames.is_set()) {
            return Err(Error::argument(format!(
                "`frames` cannot be used with `{}`",
                other.name()
            )));
        }
        if self.end_frame.is_set() && self.sequence_length.is_set() {
            return Err(Error::argument("`end_frame` cannot be used with `sequence_length`"));
        }
        self.pixels().map(drop)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>> {
        encoded_bytes(sample.input(0))?;
        let (index, _) = Index::scan(Source::Memory(sample.input(0)), sample.limits().max_pixels)?;
        let frames = self.choose(index.frame_count(), sample)?;
        let shape = index.shape(frames.len(), &self.pixels()?, sample.limits())?;
        Ok(Plan::new((index, frames)).output(DType::U8, &shape, Layout::new("FHWC")?))
    }

    fn execute(
        &self,
        (index, frames): Self::Details,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let source = Source::Memory(sample.input(0));
        index.decode(source, &frames, &self.pixels()?, sample.limits(), outputs[0].bytes_mut())
    }
}

impl Analysis for DecodeVideo {
    const FACTS: Facts = Facts::UPLOADS;
}

//! Decoding chosen frames of a video with FFmpeg's libraries.
//!
//! Timestamps do not tell frames apart in every container. So each packet is stamped with its place
//! in the stream, the decoder hands that on to its frame, and an [`Index`] lists the stamps in the
//! order in which frames are shown. A frame that the decoder loses or misplaces is thus noticed.

mod converter;
mod ffmpeg;
mod framing;
mod index;
pub(crate) mod padding;
mod player;
mod source;

use dali_core::{DType, Error, ErrorKind, Limits, Result};

use converter::Converter;
pub(crate) use ffmpeg::Ffmpeg;
use ffmpeg::Picture;
pub use index::Index;
use player::Player;
pub(crate) use source::Source;

/// How frames are to be written.
pub(crate) struct Pixels {
    /// Whether they are YCbCr, or else RGB.
    pub ycbcr: bool,
    /// Whether they are turned as the file says.
    pub upright: bool,
    /// The colour of frames that have no source.
    pub fill: [u8; 3],
}

fn fault(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Decode, format!("the video {what}"))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    fault(format!("is truncated or damaged: {cause}"))
}

impl Index {
    /// The shape of `len` frames.
    pub(crate) fn shape(&self, len: usize, pixels: &Pixels, limits: &Limits) -> Result<[usize; 4]> {
        let [height, width] = self.size.map(|extent| extent as usize);
        if height as u64 * width as u64 > limits.max_pixels {
            let message = format!(
                "frames of {width}x{height} are over the limit of {} pixels; raise `max_pixels` to allow it",
                limits.max_pixels
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(if pixels.upright && self.turn.swaps {
            [len, width, height, 3]
        } else {
            [len, height, width, 3]
        })
    }

    /// Writes `frames` into `output`, which has their [`shape`](Self::shape).
    pub(crate) fn decode(
        &self,
        source: Source<'_>,
        frames: &[Option<usize>],
        pixels: &Pixels,
        limits: &Limits,
        output: &mut [u8],
    ) -> Result<()> {
        let frame_len = 3 * self.size[0] as usize * self.size[1] as usize;
        let mut wanted = Vec::new();
        for (frame, slot) in frames.iter().zip(output.chunks_mut(frame_len)) {
            match frame {
                Some(frame) => wanted.push((*frame, slot)),
                None => slot.as_chunks_mut().0.fill(pixels.fill),
            }
        }
        wanted.sort_by_key(|(frame, _)| *frame);
        let turn = if pixels.upright { self.turn } else { Default::default() };
        let picture = if pixels.ycbcr { Picture::YCbCr } else { Picture::Rgb };
        let mut converter = Converter::new(self.size, turn, picture)?;
        let mut play = |back, takes_shortcuts: bool| {
            let mut player = Player::new(source.open(!takes_shortcuts)?, limits.max_pixels)?;
            player.first_packet = self.first_packet;
            if takes_shortcuts {
                let stamps = wanted.iter().map(|(frame, _)| self.stamps[*frame]);
                player.wanted.insert(stamps.collect()).sort_unstable();
            }
            self.play(player, back, &mut converter, &mut wanted)
        };
        if self.has_shortcuts && play(0, true).is_ok() {
            return Ok(());
        }
        // FFmpeg loses frames after some key frames that are not self-contained. Then the one before
        // usually serves, and the start always does.
        play(0, false).or_else(|_| play(1, false)).or_else(|_| play(usize::MAX, false))
    }

    /// Fills the slot of each of the `wanted` frames, which are in order. It starts `back` key frames
    /// earlier than it should need to.
    fn play(
        &self,
        mut player: Player,
        back: usize,
        converter: &mut Converter,
        wanted: &mut [(usize, &mut [u8])],
    ) -> Result<()> {
        let mut next = 0;
        for slots in wanted.chunk_by_mut(|a, b| a.0 == b.0) {
            let target = slots[0].0;
            let key = self.key_before(target, back).filter(|key| key.frame as usize > next);
            let mut is_leading = false;
            if let Some(key) = key.filter(|key| key.packet >= player.next_packet()) {
                player.jump(key.packet, key.seek_time)?;
                (next, is_leading) = (key.frame as usize, true);
            }
            while next <= target {
                let missing = || damaged(format!("frame {next} is missing"));
                let stamp = player.next_frame()?.ok_or_else(missing)?;
                let last = if player.wanted.is_some() { target } else { next };
                match self.stamps[next..=last].iter().position(|&known| known == stamp) {
                    Some(skipped) => (next, is_leading) = (next + skipped, false),
                    // Frames that follow a key frame in the stream may be shown before it.
                    None if is_leading => continue,
                    None => return Err(missing()),
                }
                if player.frame.has_errors() {
                    return Err(damaged(format!("frame {next} has errors")));
                }
                next += 1;
            }
            let ((_, first), repeats) = slots.split_first_mut().expect("a group is never empty");
            converter.write(&player.frame, first)?;
            repeats.iter_mut().for_each(|(_, slot)| slot.copy_from_slice(first));
        }
        Ok(())
    }
}

/// Fills `target` with the first frame, as RGB or as one channel of grey.
pub(super) fn decode_still(
    source: Source<'_>,
    size: [usize; 2],
    limits: &Limits,
    target: &mut [u8],
) -> Result<()> {
    let mut player = Player::new(source.open(false)?, limits.max_pixels)?;
    player.next_frame()?.ok_or_else(|| damaged("it has no frame"))?;
    let stored = player.frame.size();
    if player.frame.has_errors() || stored.map(|extent| extent as usize) != size {
        return Err(damaged("its frame has errors, or another size than its header"));
    }
    let mut converter = Converter::new(stored, Default::default(), Picture::SmoothRgb)?;
    if target.len() > size[0] * size[1] {
        return converter.write(&player.frame, target);
    }
    let mut colors = vec![0; limits.sample_bytes(DType::U8, &[target.len(), 3])?];
    converter.write(&player.frame, &mut colors)?;
    target.iter_mut().zip(colors.iter().step_by(3)).for_each(|(to, level)| *to = *level);
    Ok(())
}

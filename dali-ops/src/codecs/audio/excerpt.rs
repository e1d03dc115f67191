//! Reaching a place in a sound without decoding what comes before it.

use std::collections::VecDeque;

use dali_core::{Error, Result};
use symphonia::core::formats::{SeekMode, SeekTo};
use symphonia::core::packet::Packet;
use symphonia::core::units::Timestamp;

use super::{Format, Stream};

/// A lossy packet builds on those before it. At MP3's lowest rates, its bits may lie 23 packets back.
const LEAD_IN: usize = 32;

/// Which part of a sound is wanted. Times are in seconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Excerpt {
    pub offset: f64,
    pub duration: Option<f64>,
    /// In place of `offset`: the share of what is left over that lies before the part.
    pub position: Option<f64>,
    /// What is added to a number of frames before its fraction is dropped.
    pub rounding: f64,
}

impl Excerpt {
    /// The first frame, and the one after the last.
    pub(super) fn frames(&self, stream: &Stream<'_>, bytes: &[u8]) -> Result<[usize; 2]> {
        let frames = |seconds: f64| (seconds * f64::from(stream.rate) + self.rounding) as usize;
        let len = self.duration.map_or(usize::MAX, frames);
        let start = match (self.position, stream.frames) {
            (None, _) => frames(self.offset),
            (Some(share), stated) => {
                let count =
                    || Stream::open(stream.format, bytes)?.skip_to(usize::MAX).map(|it| it.0);
                let total = stated.map_or_else(count, |frames| Ok(frames as usize))?;
                (share * total.saturating_sub(len) as f64).round() as usize
            }
        };
        Ok([start, start.saturating_add(len)])
    }
}

pub(super) fn past_the_end(frames: usize, rate: u32) -> Error {
    let end = frames as f64 / f64::from(rate);
    Error::input(format!("its `offset` is past the sound's end, at {end} s"))
}

impl Stream<'_> {
    /// The frames that are passed over, and the packet after them, which holds the frame `start`.
    pub(super) fn skip_to(&mut self, start: usize) -> Result<(usize, Option<Packet>)> {
        let (mut passed, mut recent) = (0, VecDeque::new());
        let is_lossless = matches!(self.format, Format::Wav | Format::Flac);
        if is_lossless && start > 0 && self.frames.is_some_and(|frames| (start as u64) < frames) {
            let place =
                SeekTo::Timestamp { ts: Timestamp::new(start as i64), track_id: self.track };
            let reached = self.reader.seek(SeekMode::Accurate, place);
            passed =
                reached.map_err(|failure| self.format.explain(failure))?.actual_ts.get() as usize;
            if passed > start {
                return Err(self.format.error("is damaged where the wanted part starts"));
            }
        }
        while let Some(packet) = self.next_packet()? {
            // Only MP3's packets count the frames that are trimmed off them.
            let trimmed = (packet.trim_start.get() + packet.trim_end.get())
                * u64::from(self.format == Format::Mp3);
            let len = packet.dur.get().saturating_sub(trimmed) as usize;
            if start == 0 || passed + len > start {
                // These fail if they too build on earlier ones, and that does no harm.
                recent.iter().for_each(|packet| _ = self.decoder.decode(packet));
                return Ok((passed, Some(packet)));
            }
            passed += len;
            if !is_lossless {
                recent.drain(..recent.len().saturating_sub(LEAD_IN));
                recent.push_back(packet);
            }
        }
        Ok((passed, None))
    }
}

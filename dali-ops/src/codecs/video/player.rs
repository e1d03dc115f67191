//! The frames that a video's packets decode to, each with the place of its packet.

use dali_core::Result;

use super::ffmpeg::{Decoder, Demuxer, Frame, Packet, Received};
use super::{damaged, fault};

/// The stamp of a frame that no one packet accounts for.
const NO_PACKET: u32 = u32::MAX;

pub(super) struct Player {
    demuxer: Demuxer,
    decoder: Decoder,
    /// The latest result of [`next_frame`](Self::next_frame).
    pub frame: Frame,
    packets_read: u32,
    /// The packets before this one build on frames that the file lacks.
    pub first_packet: u32,
    /// If given, the sorted places of the only packets whose frames must come.
    pub wanted: Option<Vec<u32>>,
}

impl Player {
    pub fn new(demuxer: Demuxer, max_pixels: u64) -> Result<Self> {
        let (decoder, frame) = (Decoder::open(&demuxer, max_pixels)?, Frame::empty()?);
        Ok(Self { demuxer, decoder, frame, packets_read: 0, first_packet: 0, wanted: None })
    }

    /// The place in the stream of the packet that will be read next.
    pub fn next_packet(&self) -> u32 {
        self.packets_read
    }

    fn read(&mut self) -> Result<Option<Packet>> {
        self.packets_read = self.packets_read.checked_add(1).ok_or_else(|| fault("is too long"))?;
        self.demuxer.read()
    }

    /// Goes on from a later packet, which is a key frame: by seeking if its time is given, and
    /// otherwise by reading.
    pub fn jump(&mut self, place: u32, time: Option<i64>) -> Result<()> {
        self.decoder.flush();
        if let Some(time) = time {
            self.demuxer.seek(time)?;
        }
        while let Some(packet) = self.read()? {
            if time.map_or(self.packets_read == place + 1, |time| packet.shown() == Some(time)) {
                self.packets_read = place + 1;
                return self.decoder.send(packet, place, true);
            }
        }
        Err(damaged("a key frame is missing"))
    }

    /// Decodes the next frame to be shown, and returns the place of its packet.
    pub fn next_frame(&mut self) -> Result<Option<u32>> {
        loop {
            match self.decoder.receive(&mut self.frame)? {
                Received::Frame => return Ok(Some(self.frame.stamp().unwrap_or(NO_PACKET))),
                Received::End => return Ok(None),
                Received::NeedsPacket => {}
            }
            let place = self.packets_read;
            let is_wanted = self.wanted.as_ref().is_none_or(|it| it.binary_search(&place).is_ok());
            match self.read()? {
                Some(_) if place < self.first_packet => {}
                Some(packet) => self.decoder.send(packet, place, is_wanted)?,
                None => self.decoder.send_end()?,
            }
        }
    }
}

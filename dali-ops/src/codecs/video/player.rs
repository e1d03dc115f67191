//! The packets of a file's video stream, and the frames that they decode to.
#![allow(unsafe_code)]

use dali_core::Result;
use ffmpeg_next::codec::packet::Ref;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::{Error as Failure, Packet, Stream, codec, decoder, ffi, frame, media};

use super::{Source, damaged, fault};

/// The stamp of a frame that no one packet accounts for.
const NO_PACKET: u32 = u32::MAX;

/// What an index needs to know of a packet.
pub(super) struct PacketFacts {
    /// When its frame is shown, in the stream's units.
    pub shown: Option<i64>,
    /// When it is decoded.
    pub decoded: Option<i64>,
    pub is_key: bool,
    /// Whether its frame is cut from the video, and only serves to decode others.
    pub is_hidden: bool,
}

pub(super) struct Player {
    input: Input,
    stream: usize,
    pub decoder: decoder::Video,
    /// The latest result of [`next_frame`](Self::next_frame).
    pub frame: frame::Video,
    packets_read: u32,
}

impl Player {
    pub fn open(source: Source<'_>) -> Result<Self> {
        let input = source.open()?;
        let stream = input.streams().best(media::Type::Video);
        let stream = stream
            .filter(|stream| !stream.disposition().contains(Disposition::ATTACHED_PIC))
            .ok_or_else(|| fault("file has no video stream"))?;
        let decoder = codec::Context::from_parameters(stream.parameters())
            .and_then(|context| context.decoder().video())
            .map_err(|failure| match failure {
                Failure::DecoderNotFound => fault("is in a codec that this FFmpeg cannot decode"),
                other => damaged(other),
            })?;
        let stream = stream.index();
        Ok(Self { input, stream, decoder, frame: frame::Video::empty(), packets_read: 0 })
    }

    pub fn stream(&self) -> Stream<'_> {
        self.input.stream(self.stream).expect("streams are never removed")
    }

    /// Whether the container stores when each frame is shown, and can seek by that.
    pub fn has_timetable(&self) -> bool {
        matches!(self.input.format().name().split(',').next(), Some("mov" | "matroska"))
    }

    /// Whether the two fields of a frame may come in a packet each.
    pub fn is_interlaced(&self) -> bool {
        use ffi::AVFieldOrder::{AV_FIELD_PROGRESSIVE, AV_FIELD_UNKNOWN};
        let parameters = self.stream().parameters();
        // SAFETY: the parameters keep their container alive.
        let order = unsafe { (*parameters.as_ptr()).field_order };
        !matches!(order, AV_FIELD_UNKNOWN | AV_FIELD_PROGRESSIVE)
    }

    /// The place in the stream of the packet that will be read next.
    pub fn next_packet(&self) -> u32 {
        self.packets_read
    }

    fn read(&mut self) -> Result<Option<Packet>> {
        loop {
            let mut packet = Packet::empty();
            match packet.read(&mut self.input) {
                Err(Failure::Eof) => return Ok(None),
                Err(Failure::Other { errno: ffmpeg_next::error::EAGAIN }) => continue,
                Err(failure) => return Err(damaged(failure)),
                // An empty packet would tell the decoder that the stream has ended.
                Ok(()) if packet.stream() != self.stream || packet.size() == 0 => continue,
                Ok(()) if packet.is_corrupt() => return Err(damaged("a packet is incomplete")),
                Ok(()) if self.packets_read == i32::MAX as u32 => return Err(fault("is too long")),
                Ok(()) => {
                    self.packets_read += 1;
                    return Ok(Some(packet));
                }
            }
        }
    }

    /// Passes over a packet without decoding it.
    pub fn skip_packet(&mut self) -> Result<Option<PacketFacts>> {
        Ok(self.read()?.map(|packet| PacketFacts {
            shown: packet.pts(),
            decoded: packet.dts(),
            is_key: packet.is_key(),
            // SAFETY: the packet is alive.
            is_hidden: unsafe { (*packet.as_ptr()).flags } & ffi::AV_PKT_FLAG_DISCARD != 0,
        }))
    }

    /// Goes on from a later packet, which is a key frame: by seeking if its time is given, and
    /// otherwise by reading.
    pub fn jump(&mut self, place: u32, time: Option<i64>) -> Result<()> {
        self.decoder.flush();
        if let Some(time) = time {
            let (input, stream) = (&mut self.input, self.stream as i32);
            // SAFETY: the container is open, and has this stream.
            let status = unsafe {
                ffi::av_seek_frame(input.as_mut_ptr(), stream, time, ffi::AVSEEK_FLAG_BACKWARD)
            };
            if status < 0 {
                return Err(damaged(Failure::from(status)));
            }
        }
        while let Some(packet) = self.read()? {
            if time.map_or(self.packets_read == place + 1, |time| packet.pts() == Some(time)) {
                self.packets_read = place + 1;
                return self.send(packet);
            }
        }
        Err(damaged("a key frame is missing"))
    }

    fn send(&mut self, mut packet: Packet) -> Result<()> {
        packet.set_pts(Some((self.packets_read - 1).into()));
        self.decoder.send_packet(&packet).map_err(damaged)
    }

    /// Decodes the next frame to be shown, and returns the place of its packet.
    pub fn next_frame(&mut self) -> Result<Option<u32>> {
        loop {
            match self.decoder.receive_frame(&mut self.frame) {
                Ok(()) => {
                    return Ok(Some(self.frame.pts().map_or(NO_PACKET, |stamp| stamp as u32)));
                }
                Err(Failure::Eof) => return Ok(None),
                Err(Failure::Other { errno: ffmpeg_next::error::EAGAIN }) => match self.read()? {
                    Some(packet) => self.send(packet)?,
                    None => self.decoder.send_eof().map_err(damaged)?,
                },
                Err(failure) => return Err(damaged(failure)),
            }
        }
    }
}

//! Decoding sound files with Symphonia. It is made for players, and so skips what is damaged:
//! the checks that nothing was lost are here.

mod excerpt;
mod ogg;
mod samples;

use std::io::{self, Cursor};

use dali_core::__internal::catch_panic;
use dali_core::{DType, Error, ErrorKind, Limits, Result};
use samples::Collector;
use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::errors::Error as Failure;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};
use symphonia::core::packet::Packet;

pub(crate) use excerpt::Excerpt;
pub use samples::Samples;

/// A decoded file.
pub(crate) struct Sound {
    pub samples: Samples,
    /// The frames and the channels.
    pub size: [usize; 2],
    pub rate: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Wav,
    Flac,
    Ogg,
    Mp3,
}

impl Format {
    fn of(bytes: &[u8]) -> Result<Self> {
        let refuse = |message| Err(Error::new(ErrorKind::Decode, message));
        match after_tags(bytes) {
            _ if bytes.is_empty() => refuse("the file is empty"),
            [] => refuse("the file is truncated: it ends with its ID3 tag"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => Ok(Self::Wav),
            [b'f', b'L', b'a', b'C', ..] => Ok(Self::Flac),
            [b'O', b'g', b'g', b'S', ..] => Ok(Self::Ogg),
            rest if starts_mpeg_frame(rest) => Ok(Self::Mp3),
            _ => refuse("the file is not WAV, FLAC, Ogg Vorbis or MP3"),
        }
    }

    fn error(self, fault: impl std::fmt::Display) -> Error {
        let name = match self {
            Self::Wav => "WAV",
            Self::Flac => "FLAC",
            Self::Ogg => "Ogg",
            Self::Mp3 => "MP3",
        };
        Error::new(ErrorKind::Decode, format!("the {name} file {fault}"))
    }

    fn explain(self, failure: Failure) -> Error {
        match failure {
            _ if is_end(&failure) => self.error("is truncated or damaged"),
            Failure::ResetRequired => self.error("is a chain of streams, which is not supported"),
            Failure::Unsupported(what) => {
                self.error(format!("is damaged or not supported: {what}"))
            }
            other => self.error(format!("is damaged: {other}")),
        }
    }
}

/// What follows the ID3 tags at the start, and the zeros that pad them.
fn after_tags(mut bytes: &[u8]) -> &[u8] {
    while let [b'I', b'D', b'3', _, _, flags, a, b, c, d, rest @ ..] = bytes {
        let len = [a, b, c, d].into_iter().fold(0, |len, byte| len << 7 | usize::from(byte & 0x7F));
        let footer = if flags & 0x10 == 0 { 0 } else { 10 };
        let rest = rest.get(len + footer..).unwrap_or_default();
        bytes = &rest[rest.iter().take_while(|&&byte| byte == 0).count()..];
    }
    bytes
}

fn starts_mpeg_frame(bytes: &[u8]) -> bool {
    matches!(bytes, [0xFF] | [0xFF, 0xE0..=0xFF, ..])
}

fn is_end(failure: &Failure) -> bool {
    matches!(failure, Failure::IoError(error) if error.kind() == io::ErrorKind::UnexpectedEof)
}

/// The sound of a file, packet by packet.
struct Stream<'a> {
    format: Format,
    reader: Box<dyn FormatReader + 'a>,
    decoder: Box<dyn AudioDecoder>,
    track: u32,
    rate: u32,
    channels: usize,
    /// The length that the file states.
    frames: Option<u64>,
}

impl<'a> Stream<'a> {
    fn open(format: Format, bytes: &'a [u8]) -> Result<Self> {
        let bytes = after_tags(bytes);
        if format == Format::Ogg {
            ogg::check_pages(bytes).map_err(|fault| format.error(fault))?;
        }
        // Given the size of an MP3 file, Symphonia guesses its length and cuts the sound there.
        let source: Box<dyn MediaSource + 'a> = match format {
            Format::Mp3 => Box::new(ReadOnlySource::new(bytes)),
            _ => Box::new(Cursor::new(bytes)),
        };
        let source = MediaSourceStream::new(source, Default::default());
        let reader = open_reader(format, source).map_err(|failure| format.explain(failure))?;
        let track = reader.default_track(TrackType::Audio);
        let (track, parameters) = track
            .and_then(|track| Some((track, track.codec_params.as_ref()?.audio()?)))
            .ok_or_else(|| format.error("is damaged, or has no sound in a known codec"))?;
        let decoder = symphonia::default::get_codecs()
            .make_audio_decoder(parameters, &Default::default())
            .map_err(|failure| match failure {
                Failure::Unsupported(_) if format == Format::Ogg => {
                    format.error("has a codec that is not supported: only Vorbis and FLAC are")
                }
                other => format.explain(other),
            })?;
        let rate = parameters.sample_rate.unwrap_or(0);
        let channels = parameters.channels.as_ref().map_or(0, |channels| channels.count());
        if rate == 0 || channels == 0 {
            return Err(format.error("is damaged: it states no sample rate or no channels"));
        }
        let (track, frames) = (track.id, track.num_frames);
        Ok(Self { format, reader, decoder, track, rate, channels, frames })
    }

    fn next_packet(&mut self) -> Result<Option<Packet>> {
        loop {
            return match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track => continue,
                // A WAV file that was written to a pipe states no length.
                Err(failure) if is_end(&failure) && self.format == Format::Wav => Ok(None),
                other => other.map_err(|failure| self.format.explain(failure)),
            };
        }
    }
}

fn open_reader<'a>(
    format: Format,
    source: MediaSourceStream<'a>,
) -> std::result::Result<Box<dyn FormatReader + 'a>, Failure> {
    use symphonia::default::formats::{FlacReader, MpaReader, OggReader, WavReader};
    let options = Default::default();
    Ok(match format {
        Format::Wav => Box::new(WavReader::try_new(source, options)?),
        Format::Flac => Box::new(FlacReader::try_new(source, options)?),
        Format::Ogg => Box::new(OggReader::try_new(source, options)?),
        Format::Mp3 => Box::new(MpaReader::try_new(source, options)?),
    })
}

impl Sound {
    /// Decodes a file to `dtype`, which is `float32`, `int16` or `int32`.
    pub fn decode(
        bytes: &[u8],
        dtype: DType,
        downmix: bool,
        excerpt: Excerpt,
        limits: &Limits,
    ) -> Result<Self> {
        let format = Format::of(bytes)?;
        // Symphonia panics on some absurd headers.
        catch_panic(|| {
            Self::read(Stream::open(format, bytes)?, bytes, dtype, downmix, excerpt, limits)
        })
        .map_err(|it| if it.kind() == ErrorKind::Panic { format.error("is damaged") } else { it })
    }

    fn read(
        mut stream: Stream<'_>,
        bytes: &[u8],
        dtype: DType,
        downmix: bool,
        excerpt: Excerpt,
        limits: &Limits,
    ) -> Result<Self> {
        let Stream { format, rate, channels, .. } = stream;
        let kept_channels = if downmix { 1 } else { channels };
        let mut collector = Collector::new(dtype, channels / kept_channels);
        let [start, end] = excerpt.frames(&stream, bytes)?;
        let (passed, mut next) = stream.skip_to(start)?;
        let (mut frames, mut last) = (passed, None::<Packet>);
        while let Some(packet) = next {
            let follows = |last: &Packet| last.pts.checked_add(last.dur) == Some(packet.pts);
            if format == Format::Flac && !last.as_ref().is_none_or(follows) {
                return Err(format.error(format!("is damaged after {frames} samples")));
            }
            let part = stream.decoder.decode(&packet).map_err(|failure| format.explain(failure))?;
            if part.spec().channels().count() != channels || part.spec().rate() != rate {
                return Err(format.error("is damaged, or changes its channels or its sample rate"));
            }
            frames += part.frames();
            limits.sample_bytes(dtype, &[frames - passed, kept_channels])?;
            collector.push(&part)?;
            last = Some(packet);
            next = if frames < end { stream.next_packet()? } else { None };
        }
        let is_at_end = frames < end;
        if let Some(stated) = stream.frames.filter(|&stated| is_at_end && stated > frames as u64) {
            return Err(format.error(format!(
                "is truncated or damaged: it has {frames} of its {stated} samples"
            )));
        }
        if frames < start {
            return Err(excerpt::past_the_end(frames, rate));
        }
        let after = |last: Packet| {
            memchr::memmem::rfind(bytes, &last.data).map(|start| &bytes[start + last.data.len()..])
        };
        if format == Format::Mp3
            && is_at_end
            && (start == 0 || last.is_some())
            && last.and_then(after).is_none_or(starts_mpeg_frame)
        {
            return Err(format.error("is truncated"));
        }
        let kept = [start, frames.min(end)].map(|frame| (frame - passed) * kept_channels);
        Ok(Self {
            samples: collector.finish(kept),
            size: [frames.min(end) - start, kept_channels],
            rate,
        })
    }
}

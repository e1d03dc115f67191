//! Sound files: telling their format, and decoding them or a part of them.

mod excerpt;
mod mp3;
mod mp4;
mod ogg;
#[cfg(feature = "codecs")]
mod opus;
mod pcm;
mod pcm_headers;
mod samples;
mod stream;
mod tags;

use dali_core::__internal::catch_panic;
use dali_core::{DType, Error, ErrorKind, Limits, Result};
use pcm::Pcm;
use samples::Collector;

pub(crate) use excerpt::Excerpt;
pub use samples::Samples;

/// A decoded file.
pub(crate) struct Sound {
    pub samples: Samples,
    /// The frames and the channels.
    pub size: [usize; 2],
    pub rate: u32,
}

#[derive(Clone, Copy)]
struct Request<'a> {
    dtype: DType,
    downmix: bool,
    excerpt: Excerpt,
    limits: &'a Limits,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Wav,
    Aiff,
    Sphere,
    Flac,
    Ogg,
    Mp3,
    Mp4,
}

impl Format {
    fn of(bytes: &[u8]) -> Result<Self> {
        let has = |at: usize, marks: &[&[u8; 4]]| {
            marks.iter().any(|mark| bytes.get(at..at + 4) == Some(&mark[..]))
        };
        Ok(match () {
            () if has(0, &[b"RIFF", b"RF64", b"BW64"]) && has(8, &[b"WAVE"]) => Self::Wav,
            () if has(0, &[b"FORM"]) && has(8, &[b"AIFF", b"AIFC"]) => Self::Aiff,
            () if has(0, &[b"NIST"]) => Self::Sphere,
            () if has(0, &[b"fLaC"]) => Self::Flac,
            () if has(0, &[b"OggS"]) => Self::Ogg,
            () if has(4, &[b"ftyp"]) => Self::Mp4,
            () if mp3::starts_frame(bytes) => Self::Mp3,
            () => {
                return Err(refusal(
                    "the file is not WAV, FLAC, Ogg, MP3, M4A, AIFF or NIST SPHERE",
                ));
            }
        })
    }

    fn error(self, fault: impl std::fmt::Display) -> Error {
        let name = ["WAV", "AIFF", "SPHERE", "FLAC", "Ogg", "MP3", "M4A"][self as usize];
        refusal(format!("the {name} file {fault}"))
    }

    fn decode(self, bytes: &[u8], request: &Request<'_>) -> Result<Sound> {
        let parts = match self {
            Self::Ogg => ogg::split(bytes).map_err(|fault| self.error(fault))?,
            Self::Mp3 => mp3::split(bytes),
            _ => vec![bytes],
        };
        if let [only] = parts[..] {
            return self.decode_one(only, request);
        }
        let whole = Request { excerpt: Excerpt::default(), ..*request };
        let mut sound = self.decode_one(parts[0], &whole)?;
        for part in &parts[1..] {
            let more = self.decode_one(part, &whole)?;
            if (more.size[1], more.rate) != (sound.size[1], sound.rate) {
                return Err(
                    self.error("joins sounds that differ in their channels or their sample rate")
                );
            }
            request
                .limits
                .sample_bytes(request.dtype, &[sound.size[0] + more.size[0], more.size[1]])?;
            sound.extend(&more)?;
        }
        let kept = request.excerpt.within(sound.size[0], sound.rate)?;
        Ok(sound.cut(kept))
    }

    fn decode_one(self, bytes: &[u8], request: &Request<'_>) -> Result<Sound> {
        let compressed = |bytes| stream::decode(self, bytes, request);
        let plain = |pcm| self.decode_pcm(&pcm, request);
        match self {
            Self::Wav => pcm_headers::wav(bytes)?.map_or_else(|| compressed(bytes), plain),
            Self::Aiff => plain(pcm_headers::aiff(bytes)?),
            Self::Sphere => plain(pcm_headers::sphere(bytes)?),
            Self::Flac => match tags::before_tags(bytes) {
                bare if bare.len() < bytes.len() => compressed(bare).or_else(|_| compressed(bytes)),
                _ => compressed(bytes),
            },
            #[cfg(feature = "codecs")]
            Self::Ogg if ogg::holds_opus(bytes) => opus::decode(bytes, request),
            #[cfg(not(feature = "codecs"))]
            _ if self == Self::Mp4 || ogg::holds_opus(bytes) => {
                Err(super::left_out("sound in Opus or M4A"))
            }
            _ => compressed(bytes),
        }
    }

    fn decode_pcm(self, pcm: &Pcm<'_>, request: &Request<'_>) -> Result<Sound> {
        if pcm.rate == 0 || pcm.channels == 0 {
            return Err(self.error("is damaged: it states no sample rate or no channels"));
        }
        if !pcm.is_supported() {
            return Err(self.error(format!(
                "is damaged or not supported: its values have {} bytes",
                pcm.width
            )));
        }
        let mut collector = Collector::new(request, pcm.channels);
        pcm.decode(request.excerpt.within(pcm.frames(), pcm.rate)?, &mut collector)?;
        Ok(collector.finish(pcm.rate))
    }
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Decode, message)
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
        let bytes = match tags::after_tags(bytes) {
            _ if bytes.is_empty() => return Err(refusal("the file is empty")),
            [] => return Err(refusal("the file is truncated: it ends with its ID3 tag")),
            rest => rest,
        };
        let format = Format::of(bytes)?;
        // The libraries panic on some absurd headers.
        catch_panic(|| format.decode(bytes, &Request { dtype, downmix, excerpt, limits })).map_err(
            |it| if it.kind() == ErrorKind::Panic { format.error("is damaged") } else { it },
        )
    }
}

//! Compressed sound, through Symphonia. It is made for players, and so skips what is damaged: the
//! checks that nothing was lost are here.

use std::collections::VecDeque;
use std::io::{self, Cursor};

use dali_core::{Error, Result};
use symphonia::core::audio::GenericAudioBufferRef;
use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::codecs::audio::well_known::CODEC_ID_VORBIS;
use symphonia::core::errors::Error as Failure;
use symphonia::core::formats::{FormatReader, SeekMode, SeekTo, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};
use symphonia::core::packet::Packet;
use symphonia::core::units::Timestamp;

use super::samples::Collector;
use super::{Format, Request, Sound, excerpt, mp3, mp4};

/// A lossy packet builds on those before it. At MP3's lowest rates, its bits may lie 23 packets back.
const LEAD_IN: usize = 32;

/// The most that an AAC encoder adds after the sound.
const LONGEST_PADDING: usize = 2048;

pub(super) fn decode(format: Format, bytes: &[u8], request: &Request<'_>) -> Result<Sound> {
    let mut stream = Stream::open(format, bytes)?;
    let Stream { rate, channels, delay, frames: stated, .. } = stream;
    let count = || Stream::open(format, bytes)?.skip_to(usize::MAX).map(|it| it.0);
    let total =
        || Ok(stated.map_or_else(count, |frames| Ok(frames as usize))?.saturating_sub(delay));
    let [start, end] =
        request.excerpt.frames(rate, total)?.map(|frame| frame.saturating_add(delay));
    let (passed, mut next) = stream.skip_to(start)?;
    let (mut frames, mut last) = (passed, None::<Packet>);
    let (mut collector, mut reals, mut integers) =
        (Collector::new(request, channels), Vec::new(), Vec::new());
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
        if matches!(part, GenericAudioBufferRef::F32(_) | GenericAudioBufferRef::F64(_)) {
            part.copy_to_vec_interleaved(&mut reals);
            if stream.is_vorbis {
                restore_order(&mut reals, channels);
            }
            collector.push_reals(&mut reals)?;
        } else {
            part.copy_to_vec_interleaved(&mut integers);
            collector.push_integers(&integers)?;
        }
        last = Some(packet);
        next = if frames < end { stream.next_packet()? } else { None };
    }
    let is_at_end = frames < end;
    match stated.map(|stated| stated as usize) {
        Some(stated) if is_at_end && stated > frames => {
            return Err(format.error(format!(
                "is truncated or damaged: it has {frames} of its {stated} samples"
            )));
        }
        Some(stated)
            if format == Format::Mp4 && frames.saturating_sub(stated) <= LONGEST_PADDING =>
        {
            frames = frames.min(stated);
        }
        _ => {}
    }
    if frames < start {
        return Err(excerpt::past_the_end(frames.saturating_sub(delay), rate));
    }
    let after = |last: Packet| {
        memchr::memmem::rfind(bytes, &last.data).map(|start| &bytes[start + last.data.len()..])
    };
    if format == Format::Mp3
        && is_at_end
        && (start == 0 || last.is_some())
        && last.and_then(after).is_none_or(mp3::starts_frame)
    {
        return Err(format.error("is truncated"));
    }
    Ok(collector.finish(rate).cut([start, frames.min(end)].map(|frame| frame - passed)))
}

/// Symphonia moves Vorbis's channels to WAV's order, and libsndfile leaves them as they are stored.
fn restore_order(values: &mut [f32], channels: usize) {
    let places: &[usize] = match channels {
        3 => &[0, 2, 1],
        5 => &[0, 2, 1, 3, 4],
        6 => &[0, 2, 1, 4, 5, 3],
        7 => &[0, 2, 1, 5, 6, 4, 3],
        8 => &[0, 2, 1, 6, 7, 4, 5, 3],
        _ => return,
    };
    let mut moved = [0.0; 8];
    for frame in values.chunks_exact_mut(channels) {
        moved[..channels].copy_from_slice(frame);
        frame.iter_mut().zip(places).for_each(|(to, &place)| *to = moved[place]);
    }
}

impl Format {
    fn explain(self, failure: Failure) -> Error {
        match failure {
            _ if is_end(&failure) => self.error("is truncated or damaged"),
            Failure::Unsupported(what) => {
                self.error(format!("is damaged or not supported: {what}"))
            }
            other => self.error(format!("is damaged: {other}")),
        }
    }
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
    /// The frames in a unit of the packets' times.
    tick: f64,
    /// The frames before the sound, which that length counts.
    delay: usize,
    is_vorbis: bool,
}

impl<'a> Stream<'a> {
    fn open(format: Format, bytes: &'a [u8]) -> Result<Self> {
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
                    format.error("has a codec that is not supported: only Vorbis, Opus and FLAC are")
                }
                Failure::Unsupported(_) if format == Format::Mp4 => {
                    format.error("has a codec that is not supported: only ALAC, and AAC-LC in mono or stereo, are")
                }
                other => format.explain(other),
            })?;
        let rate = parameters.sample_rate.unwrap_or(0);
        let channels = parameters.channels.as_ref().map_or(0, |channels| channels.count());
        if rate == 0 || channels == 0 {
            return Err(format.error("is damaged: it states no sample rate or no channels"));
        }
        let unit = track.time_base.filter(|_| format == Format::Mp4);
        let tick = unit.map_or(1.0, |it| {
            f64::from(rate) * f64::from(it.numer.get()) / f64::from(it.denom.get())
        });
        let delay =
            unit.and_then(|_| mp4::delay(bytes)).map_or(0, |delay| (delay as f64 * tick) as usize);
        // An Ogg stream that was cut out of a longer one keeps its positions, which give no length.
        let frames = track.num_frames.filter(|&frames| format != Format::Ogg && frames > 0);
        let (track, is_vorbis) = (track.id, parameters.codec == CODEC_ID_VORBIS);
        Ok(Self { format, reader, decoder, track, rate, channels, frames, tick, delay, is_vorbis })
    }

    /// The frames that are passed over, and the packet after them, which holds the frame `start`.
    fn skip_to(&mut self, start: usize) -> Result<(usize, Option<Packet>)> {
        let (mut passed, mut recent) = (0, VecDeque::new());
        let is_lossless = self.format == Format::Flac;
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
            let len =
                (packet.dur.get().saturating_sub(trimmed) as f64 * self.tick).round() as usize;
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
        #[cfg(feature = "codecs")]
        Format::Mp4 => {
            Box::new(symphonia::default::formats::IsoMp4Reader::try_new(source, options)?)
        }
        _ => return Err(Failure::Unsupported("its format")),
    })
}

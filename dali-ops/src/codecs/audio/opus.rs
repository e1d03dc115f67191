//! Ogg Opus (RFC 7845), at the rate and in the order of channels that libsndfile gives.
#![allow(unsafe_code)]

use dali_core::Result;
use unsafe_libopus::{
    OpusMSDecoder, opus_multistream_decode_float, opus_multistream_decoder_create,
    opus_multistream_decoder_destroy,
};

use super::Format::Ogg;
use super::samples::Collector;
use super::{Request, Sound, ogg};

/// The rate of positions and delays, whatever the sound's.
const CLOCK: u32 = 48_000;
const RATES: [u32; 5] = [8000, 12_000, 16_000, 24_000, CLOCK];
const LONGEST_PACKET: usize = 5760;

/// That of libopus, with its channels.
struct Decoder(*mut OpusMSDecoder, usize);

impl Decoder {
    fn new(rate: u32, streams: usize, pairs: usize, mapping: &[u8]) -> Option<Self> {
        let [rate, channels, streams, pairs] =
            [rate as usize, mapping.len(), streams, pairs].map(|it| it as i32);
        // SAFETY: the mapping has an entry for each channel, and the library checks all else.
        let state = unsafe {
            opus_multistream_decoder_create(
                rate,
                channels,
                streams,
                pairs,
                mapping.as_ptr(),
                &mut 0,
            )
        };
        (!state.is_null()).then(|| Self(state, mapping.len()))
    }

    /// Gives the number of frames that it has put at the start of `values`.
    fn decode(&mut self, packet: &[u8], values: &mut Vec<f32>) -> Option<usize> {
        values.resize(LONGEST_PACKET * self.1, 0.0);
        let (len, room) = (packet.len().try_into().ok()?, LONGEST_PACKET as i32);
        // SAFETY: the state is ours, and both buffers have the stated lengths.
        let frames = unsafe {
            opus_multistream_decode_float(
                self.0,
                packet.as_ptr(),
                len,
                values.as_mut_ptr(),
                room,
                0,
            )
        };
        frames.try_into().ok()
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        // SAFETY: the state is ours.
        unsafe { opus_multistream_decoder_destroy(self.0) }
    }
}

pub(super) fn decode(file: &[u8], request: &Request<'_>) -> Result<Sound> {
    let damaged = |cause: &str| Ogg.error(format!("is damaged: {cause}"));
    let packets = ogg::packets(file);
    let head = packets.first().and_then(|(head, _)| head.split_first_chunk::<19>());
    let (head, table) = head.ok_or_else(|| damaged("its header is too short"))?;
    let (channels, delay) =
        (usize::from(head[9]), i64::from(u16::from_le_bytes([head[10], head[11]])));
    let original = u32::from_le_bytes([head[12], head[13], head[14], head[15]]);
    let rate = RATES.into_iter().find(|&rate| rate >= original && original > 0).unwrap_or(CLOCK);
    let gain = 10f32.powf(f32::from(i16::from_le_bytes([head[16], head[17]])) / (20.0 * 256.0));
    let (streams, pairs, mapping) = match (head[18], channels, table) {
        (0, 1 | 2, _) => (1, channels - 1, &[0, 1][..channels]),
        (1 | 2 | 255, 1.., [streams, pairs, mapping @ ..]) if mapping.len() >= channels => {
            (usize::from(*streams), usize::from(*pairs), &mapping[..channels])
        }
        _ => return Err(Ogg.error("has a mapping of channels that is not supported")),
    };
    let mut decoder = Decoder::new(rate, streams, pairs, mapping)
        .ok_or_else(|| damaged("its channels do not fit its streams"))?;

    // A stream that was cut out of a longer one does not start at 0. The last position trims the end.
    let packets = packets.get(2..).unwrap_or_default();
    let ends = packets.iter().scan(0, |end, (packet, position)| {
        *end += duration(packet);
        Some((*end, *position))
    });
    let mut marks = ends.filter_map(|(end, position)| Some((end, position?)));
    let ticks = match (marks.next(), marks.last()) {
        (Some((first_end, first)), Some((end, last))) => {
            let stated = last.saturating_sub(first).saturating_add(first_end);
            if (end - LONGEST_PACKET as i64..end).contains(&stated) { stated } else { end }
        }
        (Some((end, only)), None) if only > 0 => end.min(only),
        (first, _) => first.map_or(0, |(end, _)| end),
    };
    let [delay, total] =
        [delay, ticks - delay].map(|ticks| ticks.max(0) as usize / (CLOCK / rate) as usize);
    let kept = request.excerpt.within(total, rate)?.map(|frame| frame + delay);

    let mut collector = Collector::new(request, channels);
    let (mut part, mut reached) = (Vec::new(), 0);
    for (packet, _) in packets.iter().filter(|(packet, _)| !packet.is_empty()) {
        if reached >= kept[1] {
            break;
        }
        let len =
            decoder.decode(packet, &mut part).ok_or_else(|| damaged("a packet is not valid"))?;
        let [start, end] = kept.map(|frame| frame.saturating_sub(reached).min(len) * channels);
        part.truncate(end);
        part.drain(..start);
        part.iter_mut().for_each(|value| *value *= gain);
        collector.push_reals(&mut part)?;
        reached += len;
    }
    Ok(collector.finish(rate))
}

/// From a packet's first bytes (RFC 6716, section 3.1).
fn duration(packet: &[u8]) -> i64 {
    let Some(&contents) = packet.first() else { return 0 };
    let frame = match contents >> 3 {
        mode @ ..12 => [480, 960, 1920, 2880][usize::from(mode & 3)],
        mode @ ..16 => 480 << (mode & 1),
        mode => 120 << (mode & 3),
    };
    frame
        * i64::from(
            [1, 2, 2, packet.get(1).map_or(0, |count| count & 0x3F)][usize::from(contents & 3)],
        )
}

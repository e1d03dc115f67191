//! Which packet holds each frame of a video, and where decoding can start.

use dali_core::Result;

use super::converter::Turn;
use super::ffmpeg::Demuxer;
use super::player::Player;
use super::{Source, fault};

/// What it takes to find any frame of a video.
pub struct Index {
    /// The stored height and width.
    pub(super) size: [u32; 2],
    pub(super) turn: Turn,
    /// For each frame, the place of its packet in the stream.
    pub(super) stamps: Vec<u32>,
    keys: Vec<Key>,
    /// The first key frame's packet. A recording may start before one.
    pub(super) first_packet: u32,
    /// Whether it decodes with no probing, and without the frames that no others refer to.
    pub(super) has_shortcuts: bool,
}

/// A packet from which its own frame and all later ones can be decoded.
pub(super) struct Key {
    pub frame: u32,
    pub packet: u32,
    pub seek_time: Option<i64>,
}

/// What an index needs to know of a packet. Times are in the stream's units.
struct PacketFacts {
    shown: Option<i64>,
    decoded: Option<i64>,
    is_key: bool,
    is_hidden: bool,
}

impl Index {
    /// Reads through a video. It also gives each frame's seconds since the first.
    pub(crate) fn scan(source: Source<'_>, max_pixels: u64) -> Result<(Self, Vec<f64>)> {
        let (mut demuxer, mut packets) = (source.open(true)?, Vec::new());
        while let Some(packet) = demuxer.read()? {
            let (shown, decoded) = (packet.shown(), packet.decoded());
            packets.push(PacketFacts {
                shown,
                decoded,
                is_key: packet.is_key(),
                is_hidden: packet.is_hidden(),
            });
        }
        // These store when each frame is shown, and can seek by that. VP8 has packets that show nothing.
        let has_frames_for_packets = matches!(demuxer.container(), "mov" | "matroska")
            && !demuxer.is_interlaced()
            && demuxer.codec() != "vp8";
        let timed = has_frames_for_packets.then(|| by_time(&packets)).flatten();
        let first_packet = packets.iter().position(|packet| packet.is_key).unwrap_or(0) as u32;
        let has_shortcuts = timed.is_some() && demuxer.codec() == "h264";
        let (stamps, keys) = match timed {
            Some(timed) => timed,
            None => {
                let player = Player::new(source.open(true)?, max_pixels)?;
                by_decoding(player, first_packet, &packets)?
            }
        };
        let size = demuxer.size();
        if stamps.is_empty() || size.contains(&0) {
            return Err(fault("is damaged, or has no frames"));
        }
        let turn = demuxer.display_matrix().map(Turn::from_display_matrix).unwrap_or_default();
        let times = seconds(&demuxer, &packets, &stamps);
        Ok((Self { size, turn, stamps, keys, first_packet, has_shortcuts }, times))
    }

    pub(crate) fn frame_count(&self) -> usize {
        self.stamps.len()
    }

    /// The last key that is not after `frame`, or the one `back` before that.
    pub(super) fn key_before(&self, frame: usize, back: usize) -> Option<&Key> {
        self.keys[..self.keys.partition_point(|key| key.frame as usize <= frame)]
            .iter()
            .nth_back(back)
    }
}

/// Orders the packets by their times, unless they repeat or some frame precedes every key frame.
fn by_time(packets: &[PacketFacts]) -> Option<(Vec<u32>, Vec<Key>)> {
    let timed = packets.iter().zip(0u32..).map(|(packet, place)| Some((packet.shown?, place)));
    let mut order: Vec<(i64, u32)> = timed.collect::<Option<_>>()?;
    order.sort_unstable();
    if order.windows(2).any(|pair| pair[0].0 == pair[1].0) || !packets.first()?.is_key {
        return None;
    }
    let (mut stamps, mut keys) = (Vec::new(), Vec::new());
    for (time, packet) in order {
        let PacketFacts { is_key, is_hidden, .. } = packets[packet as usize];
        if is_key {
            keys.push(Key { frame: stamps.len() as u32, packet, seek_time: Some(time) });
        }
        if !is_hidden {
            keys.first()?;
            stamps.push(packet);
        }
    }
    Some((stamps, keys))
}

fn by_decoding(
    mut player: Player,
    first_packet: u32,
    packets: &[PacketFacts],
) -> Result<(Vec<u32>, Vec<Key>)> {
    let (mut stamps, mut keys) = (Vec::new(), Vec::new());
    player.first_packet = first_packet;
    while let Some(packet) = player.next_frame()? {
        if player.frame.is_key() && packets.get(packet as usize).is_some_and(|it| it.is_key) {
            keys.push(Key { frame: stamps.len() as u32, packet, seek_time: None });
        }
        stamps.push(packet);
    }
    Ok((stamps, keys))
}

/// From the packets' times, or where those are missing from the frame rate.
fn seconds(demuxer: &Demuxer, packets: &[PacketFacts], stamps: &[u32]) -> Vec<f64> {
    let all = |time: fn(&PacketFacts) -> Option<i64>| -> Option<Vec<i64>> {
        stamps.iter().map(|&stamp| time(packets.get(stamp as usize)?)).collect()
    };
    let [frames, seconds] = demuxer.frame_rate();
    let (mut ticks, unit) =
        match all(|packet| packet.shown).or_else(|| all(|packet| packet.decoded)) {
            Some(ticks) => (ticks, demuxer.time_base()),
            None => ((0..stamps.len() as i64).collect(), [seconds, frames]),
        };
    ticks.sort_unstable();
    let [numerator, denominator] = unit.map(f64::from);
    ticks.iter().map(|tick| tick.abs_diff(ticks[0]) as f64 * numerator / denominator).collect()
}

//! Which packet holds each frame of a video, and where decoding can start.

use dali_core::Result;
use ffmpeg_next::codec::{Id, packet::side_data::Type};

use super::converter::Turn;
use super::player::{PacketFacts, Player};
use super::{Source, fault};

/// What it takes to find any frame of a video.
pub struct Index {
    /// The stored height and width.
    pub(super) size: [u32; 2],
    pub(super) turn: Turn,
    /// For each frame, the place of its packet in the stream.
    pub(super) stamps: Vec<u32>,
    keys: Vec<Key>,
}

/// A packet from which its own frame and all later ones can be decoded.
pub(super) struct Key {
    pub frame: u32,
    pub packet: u32,
    pub seek_time: Option<i64>,
}

impl Index {
    /// Reads through a video. It also gives each frame's seconds since the first.
    pub(crate) fn scan(source: Source<'_>) -> Result<(Self, Vec<f64>)> {
        let mut player = Player::open(source)?;
        let packets: Vec<PacketFacts> =
            std::iter::from_fn(|| player.skip_packet().transpose()).collect::<Result<_>>()?;
        // VP8 has packets that show nothing.
        let has_frames_for_packets =
            player.has_timetable() && !player.is_interlaced() && player.decoder.id() != Id::VP8;
        let timed = has_frames_for_packets.then(|| by_time(&packets)).flatten();
        let (stamps, keys) = match timed {
            Some(timed) => timed,
            None => by_decoding(Player::open(source)?, &packets)?,
        };
        let size = [player.decoder.height(), player.decoder.width()];
        if stamps.is_empty() || size.contains(&0) {
            return Err(fault("is damaged, or has no frames"));
        }
        let stream = player.stream();
        let matrix = stream.side_data().find(|data| data.kind() == Type::DisplayMatrix);
        let turn =
            matrix.map(|matrix| Turn::from_display_matrix(matrix.data())).unwrap_or_default();
        let times = seconds(&player, &packets, &stamps);
        Ok((Self { size, turn, stamps, keys }, times))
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

fn by_decoding(mut player: Player, packets: &[PacketFacts]) -> Result<(Vec<u32>, Vec<Key>)> {
    let (mut stamps, mut keys) = (Vec::new(), Vec::new());
    while let Some(packet) = player.next_frame()? {
        if player.frame.is_key() && packets.get(packet as usize).is_some_and(|it| it.is_key) {
            keys.push(Key { frame: stamps.len() as u32, packet, seek_time: None });
        }
        stamps.push(packet);
    }
    Ok((stamps, keys))
}

/// From the packets' times, or where those are missing from the frame rate.
fn seconds(player: &Player, packets: &[PacketFacts], stamps: &[u32]) -> Vec<f64> {
    let stream = player.stream();
    let all = |time: fn(&PacketFacts) -> Option<i64>| -> Option<Vec<i64>> {
        stamps.iter().map(|&stamp| time(packets.get(stamp as usize)?)).collect()
    };
    let (mut ticks, unit) =
        match all(|packet| packet.shown).or_else(|| all(|packet| packet.decoded)) {
            Some(ticks) => (ticks, stream.time_base()),
            None => ((0..stamps.len() as i64).collect(), stream.avg_frame_rate().invert()),
        };
    ticks.sort_unstable();
    let [numerator, denominator] = [unit.numerator(), unit.denominator()].map(f64::from);
    ticks.iter().map(|tick| tick.abs_diff(ticks[0]) as f64 * numerator / denominator).collect()
}

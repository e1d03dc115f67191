//! Instructions in which the lanes of a warp exchange values.

use super::{Frame, LaneResult, each_lane};
use crate::error::error;
use crate::kernel::{Collective, Mask, Register, Shuffle, WARP};
use crate::memory::JUNK;

pub(super) fn run(
    frame: &mut Frame,
    lanes: Mask,
    members: Register,
    results: [Register; 2],
    sources: [Register; 3],
    kind: &Collective,
) -> LaneResult {
    let [a, b, c] = sources.map(|source| &frame.registers[source]);
    let yes = frame.true_lanes(sources[0]);
    let (mut values, mut in_range) = ([0; WARP], [0; WARP]);
    for lane in each_lane(lanes) {
        let group = frame.registers[members][lane] as Mask & lanes;
        if group >> lane & 1 == 0 {
            return Err((lane, error!(LaunchFailed, "the thread is not in its own member mask")));
        }
        values[lane] = match kind {
            Collective::Sync => 0,
            Collective::Vote(outcome) => outcome(yes & group, group),
            Collective::Shuffle(mode) => {
                let source = shuffle_source(*mode, lane as i32, b[lane] as i32, c[lane] as i32);
                in_range[lane] = source.is_some().into();
                let source = source.unwrap_or(lane);
                // Undefined, but reductions do it and discard the value.
                if group >> source & 1 == 0 { u64::from_ne_bytes([JUNK; 8]) } else { a[source] }
            }
        };
    }
    frame.set(results[0], lanes, &values);
    frame.set(results[1], lanes, &in_range);
    Ok(())
}

/// The lane to read, if it is in range. `control` holds a clamp and a mask of segments.
fn shuffle_source(mode: Shuffle, lane: i32, operand: i32, control: i32) -> Option<usize> {
    let (operand, clamp, segment_bits) = (operand & 31, control & 31, control >> 8 & 31);
    let segment = lane & segment_bits;
    let bound = segment | clamp & !segment_bits;
    let source = match mode {
        Shuffle::Up => return (lane - operand >= bound).then_some((lane - operand) as usize),
        Shuffle::Down => lane + operand,
        Shuffle::Butterfly => lane ^ operand,
        Shuffle::Index => segment | operand & !segment_bits,
    };
    (source <= bound).then_some(source as usize)
}

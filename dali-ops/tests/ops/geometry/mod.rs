#[cfg(feature = "gpu-tests")]
mod gpu;
mod warps;

use super::*;
use crate::registry::SAMPLES;

pub fn uses(seed: u64) -> Vec<Use> {
    let ragged = |layout| random_batch(seed).samples(SAMPLES).layout(layout);
    let images = &ragged("HWC").shape([8..=20, 8..=20, 3..=3]).make::<u8>();
    let volumes = &ragged("DHWC").shape([2..=4, 2..=6, 2..=6, 2..=2]).make::<f32>();
    let perspective =
        WarpPerspective::new().matrix([1.1, 0.2, -3.0, 0.1, 0.9, 2.0, 0.01, -0.01, 1.0]);
    vec![
        Use::new(Rotate::new().angle(33).fill_value([1, 2, 3]), &[images]),
        Use::new(Rotate::new().angle(-70).axis([1, 2, 3]), &[volumes]),
        Use::new(
            WarpAffine::new().matrix([0.9, 0.2, 1.0, -0.1, 1.2, 0.0]).interp_type(Interp::Nearest),
            &[images],
        ),
        Use::new(
            perspective.interp_type(Interp::Cubic).border_mode(WarpBorder::Reflect),
            &[images],
        ),
    ]
}

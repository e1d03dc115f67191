//! References for boxes. A box is its starts along each axis, and then its ends, relative to the image.

fn intervals(corners: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    let (starts, ends) = corners.split_at(corners.len() / 2);
    starts.iter().copied().zip(ends.iter().copied())
}

fn from_intervals(intervals: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    let (starts, ends): (Vec<f64>, Vec<f64>) = intervals.unzip();
    [starts, ends].concat()
}

/// The area or volume.
pub fn area(corners: &[f64]) -> f64 {
    intervals(corners).map(|(start, end)| end - start).product()
}

/// The part of a box in a window. If there is none, it is a flat box on the window's edge.
pub fn clipped(corners: &[f64], window: &[f64]) -> Vec<f64> {
    let pairs = intervals(corners).zip(intervals(window));
    from_intervals(pairs.map(|((a, b), (low, high))| (a.clamp(low, high), b.clamp(low, high))))
}

/// The intersection over the union.
pub fn iou(first: &[f64], second: &[f64]) -> f64 {
    let shared = area(&clipped(first, second));
    shared / (area(first) + area(second) - shared)
}

/// Whether a box's centre is in a window.
pub fn is_centred_in(corners: &[f64], window: &[f64]) -> bool {
    let mut pairs = intervals(corners).zip(intervals(window));
    pairs.all(|((a, b), (low, high))| 2.0 * low <= a + b && a + b <= 2.0 * high)
}

/// A box in the image that cropping to `window` leaves.
pub fn cropped(corners: &[f64], window: &[f64]) -> Vec<f64> {
    let inside = clipped(corners, window);
    from_intervals(
        intervals(&inside)
            .zip(intervals(window))
            .map(|((a, b), (low, high))| ((a - low) / (high - low), (b - low) / (high - low))),
    )
}

/// A box in the image that is mirrored along the axes where `flips` is true.
pub fn flipped(corners: &[f64], flips: &[bool]) -> Vec<f64> {
    let pairs = intervals(corners).zip(flips);
    from_intervals(pairs.map(|((a, b), &flips)| if flips { (1.0 - b, 1.0 - a) } else { (a, b) }))
}

/// A box with its extents in place of its ends.
pub fn with_extents(corners: &[f64]) -> Vec<f64> {
    from_intervals(intervals(corners).map(|(start, end)| (start, end - start)))
}

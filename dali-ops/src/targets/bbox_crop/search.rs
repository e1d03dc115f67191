//! Drawing windows until one suits the boxes.

use dali_core::{Error, Random, Result};

use super::bounds::Bounds;
use super::{MOST_ATTEMPTS, OverlapMetric, RandomBboxCrop};

/// The pairs of axes that `aspect_ratio` has a range for.
const PAIRS: [(usize, usize); 3] = [(0, 1), (0, 2), (1, 2)];

/// A window as the outputs give it: in pixels if its shape is fixed, and else relative.
#[derive(Clone, Copy)]
pub struct Window {
    pub(super) anchor: [f32; 3],
    pub(super) shape: [f32; 3],
    pub(super) bounds: Bounds,
}

pub(super) struct Search<'a> {
    pub crop: &'a RandomBboxCrop,
    pub boxes: &'a [Bounds],
    pub axes: usize,
    /// The image's width, height and depth, or ones.
    pub image: [f64; 3],
    pub fixed_shape: Option<[f64; 3]>,
}

impl Search<'_> {
    /// The window, and the indices of the boxes that stay.
    pub fn run(&self, random: &mut Random) -> Result<(Window, Vec<usize>)> {
        let crop = self.crop;
        let may_skip = crop.allow_no_crop.unwrap_or(self.fixed_shape.is_none());
        let whole = Window { anchor: [0.0; 3], shape: [1.0; 3], bounds: Bounds::WHOLE };
        let uncropped = || Ok((whole, (0..self.boxes.len()).collect()));
        let attempts = match crop.total_num_attempts {
            -1 => (100 * crop.num_attempts).clamp(100_000, MOST_ATTEMPTS),
            attempts => attempts,
        };
        let (mut threshold, mut best) = (0.0, None);
        for attempt in 0..attempts {
            if attempt % crop.num_attempts == 0 {
                let option = random.below(crop.thresholds.len() + usize::from(may_skip));
                let Some(&drawn) = crop.thresholds.get(option) else { return uncropped() };
                threshold = drawn;
            }
            let Some(window) = self.draw(random) else { continue };
            let overlap = self.overlap(&window.bounds);
            let keeps_some = self.boxes.is_empty() || self.kept(&window.bounds).next().is_some();
            if keeps_some && overlap >= threshold {
                return Ok((window, self.kept(&window.bounds).collect()));
            }
            if best.is_none_or(|(score, _)| (keeps_some, overlap) > score) {
                best = Some(((keeps_some, overlap), window));
            }
        }
        match best {
            _ if crop.total_num_attempts == -1 => Err(Error::input(format!(
                "none of {attempts} windows met `aspect_ratio` and `thresholds` and kept a box; \
                 relax them, or set `total_num_attempts` to take the best"
            ))),
            Some((_, window)) => Ok((window, self.kept(&window.bounds).collect())),
            None => uncropped(),
        }
    }

    fn draw(&self, random: &mut Random) -> Option<Window> {
        let (shape, units) = match self.fixed_shape {
            Some(shape) => (shape, self.image),
            None => (self.draw_shape(random)?, [1.0; 3]),
        };
        let (shape, mut anchor) = (shape.map(|extent| extent as f32), [0.0; 3]);
        let mut bounds = Bounds::WHOLE;
        for axis in 0..self.axes {
            // A window larger than the image has negative room, and holds the whole image.
            let room = units[axis] - f64::from(shape[axis]);
            anchor[axis] = match self.fixed_shape {
                Some(_) => room.min(0.0) + (random.unit() * (room.abs() + 1.0)).floor(),
                None => room * random.unit(),
            } as f32;
            bounds.low[axis] = f64::from(anchor[axis]) / units[axis];
            bounds.high[axis] = (f64::from(anchor[axis]) + f64::from(shape[axis])) / units[axis];
        }
        (bounds.volume() > 0.0).then_some(Window { anchor, shape, bounds })
    }

    /// Relative extents, if the drawn ones meet `aspect_ratio`.
    fn draw_shape(&self, random: &mut Random) -> Option<[f64; 3]> {
        let [least, most] = [0, 1].map(|end| f64::from(self.crop.scaling[end]));
        let mut pixels = [0.0; 3];
        for (extent, image) in pixels.iter_mut().zip(self.image).take(self.axes) {
            *extent = (least + (most - least) * random.unit()) * image;
        }
        let longest = |extents: [f64; 3]| extents.into_iter().fold(0.0, f64::max);
        let drawn_longest = longest(pixels);

        let ranges = self.crop.aspect_ratio.chunks(2).cycle();
        let pairs = PAIRS.into_iter().zip(ranges).filter(|((_, second), _)| *second < self.axes);
        let pairs = pairs.map(|(pair, range)| (pair, f64::from(range[0]), f64::from(range[1])));
        // A draw never hits an exact ratio, so one extent follows the other.
        let mut follows = [false; 3];
        for ((first, second), ratio, _) in pairs.clone().filter(|(_, least, most)| least == most) {
            if std::mem::replace(&mut follows[second], true) {
                pixels[first] = pixels[second] * ratio;
            } else {
                pixels[second] = pixels[first] / ratio;
            }
        }
        for ((first, second), least, most) in pairs {
            let allowed = least * (1.0 - 1e-6)..=most * (1.0 + 1e-6);
            allowed.contains(&(pixels[first] / pixels[second])).then_some(())?;
        }
        let relative = [0, 1, 2].map(|axis| pixels[axis] / self.image[axis]);
        let scale = (drawn_longest / longest(pixels)).min(most / longest(relative));
        Some(relative.map(|extent| extent * scale))
    }

    fn overlap(&self, window: &Bounds) -> f32 {
        let overlaps = self.boxes.iter().map(|bounds| match self.crop.threshold_type {
            OverlapMetric::Iou => {
                let shared = window.shared_volume(bounds);
                shared / (window.volume() + bounds.volume() - shared)
            }
            OverlapMetric::Overlap => share_inside(window, bounds),
        });
        let pick = if self.crop.all_boxes_above_threshold { f64::min } else { f64::max };
        overlaps.reduce(pick).unwrap_or(1.0) as f32
    }

    fn kept(&self, window: &Bounds) -> impl Iterator<Item = usize> {
        (0..self.boxes.len()).filter(|&index| match self.crop.bbox_prune_threshold {
            None => window.has_centre_of(&self.boxes[index]),
            Some(least) => {
                let share = share_inside(window, &self.boxes[index]);
                share > 0.0 && share as f32 >= least
            }
        })
    }
}

/// A box with no volume is wholly where its centre is.
fn share_inside(window: &Bounds, bounds: &Bounds) -> f64 {
    match bounds.volume() {
        0.0 => f64::from(window.has_centre_of(bounds)),
        volume => window.shared_volume(bounds) / volume,
    }
}

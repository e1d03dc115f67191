//! The part of an image that a request needs.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::header::{Component, Image};
use crate::request::{Color, Request};

/// A request, checked against an image. Pairs are rows, then columns.
pub(crate) struct Region {
    pub color: Color,
    /// The size of the scaled image.
    pub size: [usize; 2],
    /// The output pixels along the side of a block of the first component.
    pub block_side: usize,
    pub window: [Range<usize>; 2],
    /// The MCUs that the window's pixels depend on.
    pub mcus: [Range<usize>; 2],
    /// How many components they depend on, from the first.
    pub components: usize,
    /// The blocks of those components in an MCU.
    pub mcu_blocks: usize,
}

impl Region {
    pub fn new(image: &Image<'_>, request: &Request) -> Result<Self> {
        let size = request.scale.apply(image.size());
        let window = request.window.clone().unwrap_or(size.map(|length| 0..length));
        if (0..2).any(|axis| window[axis].is_empty() || window[axis].end > size[axis]) {
            return Err(Error::BadRequest("the window is empty or reaches outside the image"));
        }
        let luma_only = request.color == Color::Gray && !image.is_rgb;
        let used = &image.components[..if luma_only { 1 } else { image.channels() }];
        let block_side = request.scale.block_side();
        let mcus = [0, 1].map(|axis| {
            let blocks = used[0].blocks[axis];
            // Interpolating a subsampled component reads one sample further.
            let margin = usize::from(used.iter().any(|other| other.blocks[axis] < blocks));
            let start = window[axis].start.saturating_sub(margin);
            let end = (window[axis].end + margin).min(size[axis]);
            start / (blocks * block_side)..end.div_ceil(blocks * block_side)
        });
        let mcu_blocks = used.iter().map(Component::block_count).sum();
        let components = used.len();
        Ok(Self { color: request.color, size, block_side, window, mcus, components, mcu_blocks })
    }

    /// The bytes in a row of the output.
    pub fn row_bytes(&self) -> usize {
        self.window[1].len() * self.color.channels()
    }
}

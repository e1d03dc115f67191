//! How one component's samples become pixels.

use crate::header::Image;
use crate::region::Region;

/// Pairs are rows, then columns.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// Its blocks in an MCU.
    pub blocks: [usize; 2],
    /// The samples along the side of a block.
    pub side: usize,
    /// The pixels that a sample covers.
    pub ratio: [usize; 2],
    /// Whether it is enlarged by interpolation, not by repetition.
    pub is_smooth: bool,
    /// The samples of the whole component.
    pub size: [usize; 2],
}

impl Sampling {
    pub(crate) fn new(image: &Image<'_>, region: &Region, index: usize) -> Self {
        let (blocks, most) = (image.components[index].blocks, image.components[0].blocks);
        let full_ratio = [0, 1].map(|axis| most[axis] / blocks[axis]);
        // At a reduced scale, a larger transform does the enlarging as far as it can.
        let gain = full_ratio[0].min(full_ratio[1]).min(8 / region.block_side);
        let (side, ratio) = (region.block_side * gain, full_ratio.map(|ratio| ratio / gain));
        let size = [0, 1].map(|axis| region.size[axis].div_ceil(ratio[axis]));
        let is_smooth = region.block_side > 1
            && (ratio == [2, 1] || (matches!(ratio, [1 | 2, 2]) && size[1] > 2));
        Self { blocks, side, ratio, is_smooth, size }
    }
}

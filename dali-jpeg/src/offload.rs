//! What a decoder on other hardware needs, to give this crate's pixels and to refuse the same files.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::Level;

use crate::entropy::{Finder, Intervals, Needs};
use crate::error::Result;
use crate::header::{Component, Image};
pub use crate::pixels::Sampling;
use crate::region::Region;
use crate::request::{Color, Request};
use crate::simd::{Isa, MAX_VECTOR};

/// Beyond this, a bit's place does not fit in 31 bits.
const LONGEST_SCAN: usize = 1 << 27;

/// A request on an image.
pub struct Offload<'a> {
    image: Image<'a>,
    region: Region,
}

/// A Huffman code.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct CodeTable {
    finder: Finder,
    symbols: [u8; 256],
}

/// The start of a restart interval, or of the whole scan, as far as it must decode without a fault.
pub struct Stretch {
    /// The bits of the whole interval.
    pub bits: Range<usize>,
    pub mcus: Range<usize>,
}

impl Image<'_> {
    /// Whether an [`Offload`] can describe it. Luma is never worked out from red, green and blue there.
    #[doc(hidden)]
    pub fn can_be_offloaded(&self, color: Color) -> bool {
        let mut codes = self.components.iter().flat_map(|it| [it.dc, it.ac]);
        // A block takes two bits at least, so a short file cannot ask for much memory.
        let has_the_bits = self.mcu_count() * self.mcu_blocks() <= 4 * self.scan.len();
        let is_plain = !(self.is_rgb && color == Color::Gray) && self.scan.len() <= LONGEST_SCAN;
        has_the_bits && is_plain && codes.all(|it| it.symbols.len() <= 256)
    }

    fn mcu_blocks(&self) -> usize {
        self.components.iter().map(Component::block_count).sum()
    }
}

impl<'a> Offload<'a> {
    pub fn new(image: Image<'a>, request: &Request) -> Result<Self> {
        Ok(Self { region: Region::new(&image, request)?, image })
    }

    /// Whether the components are red, green and blue, and not YCbCr.
    pub fn is_rgb(&self) -> bool {
        self.image.is_rgb
    }

    /// The rows and columns of MCUs that the window depends on.
    pub fn mcus(&self) -> &[Range<usize>; 2] {
        &self.region.mcus
    }

    /// The MCUs in a row of the image.
    pub fn mcus_across(&self) -> usize {
        self.image.mcus[1]
    }

    /// The window, counted from the corner of those MCUs.
    pub fn window(&self) -> [Range<usize>; 2] {
        let Region { window, mcus, block_side, .. } = &self.region;
        [0, 1].map(|axis| {
            let corner = mcus[axis].start * self.image.components[0].blocks[axis] * block_side;
            window[axis].start - corner..window[axis].end - corner
        })
    }

    /// The component of each block in an MCU.
    pub fn block_components(&self) -> impl Iterator<Item = usize> {
        let components = self.image.components.iter().enumerate();
        components.flat_map(|(index, it)| std::iter::repeat_n(index, it.block_count()))
    }

    /// The components that the pixels depend on, each with its quantisation table in zigzag order.
    pub fn planes(&self) -> impl Iterator<Item = (Sampling, &[u16; 64])> {
        let Self { image, region } = self;
        let plane =
            |index| (Sampling::new(image, region, index), &image.components[index].quantization);
        (0..region.components).map(plane)
    }

    /// For each component, its DC code and then its AC code.
    pub fn codes(&self) -> impl Iterator<Item = CodeTable> {
        self.image.components.iter().flat_map(|it| [it.dc, it.ac]).map(|code| {
            let mut table = CodeTable { finder: Finder::new(code), symbols: [0; 256] };
            table.symbols[..code.symbols.len()].copy_from_slice(code.symbols);
            table
        })
    }

    /// The room that [`write_bits`](Self::write_bits) needs. At least 16 bytes follow the data.
    pub fn data_len(&self) -> usize {
        self.image.scan.len() + MAX_VECTOR
    }

    /// Copies the coded data without its stuffed bytes and markers, and says which of it to decode.
    pub fn write_bits(&self, level: Level, buffer: &mut [u8]) -> Result<Vec<Stretch>> {
        let (Self { image, region }, mut intervals) = (self, Intervals::default());
        intervals.load(Isa::best_within(level), image, buffer)?;
        let needs = Needs { image, region, has_end_marker: intervals.has_end_marker() };
        let length = image.restart_interval;
        let from = |mcu| needs.next(mcu).map(|needed| needed / length);
        let needed = std::iter::successors(from(0), |interval| from((interval + 1) * length));
        let stretch = |interval| Stretch {
            bits: intervals.start(interval)..intervals.end(interval),
            mcus: interval * length..needs.stop(interval),
        };
        Ok(needed.map(stretch).collect())
    }
}

//! Joins the entropy stage to the pixel stage.

use std::fmt;

use fearless_simd::Level;

use crate::entropy::{Bookmarks, EntropyStage};
use crate::error::{Error, Result};
use crate::header::Image;
use crate::pixels::PixelStage;
use crate::region::Region;
use crate::request::Request;
use crate::simd::Isa;

/// Scratch memory for decoding; keep one for each thread. No image affects the pixels of the next.
pub struct Decoder {
    isa: Isa,
    entropy: EntropyStage,
    samples: Vec<u8>,
}

impl Decoder {
    /// A decoder that uses the fastest instruction set of this machine.
    pub fn new() -> Self {
        Self::with_level(Level::new())
    }

    /// A decoder that uses no instructions beyond `level`. All levels give the same pixels.
    pub fn with_level(level: Level) -> Self {
        let isa = Isa::best_within(level);
        Self { isa, entropy: EntropyStage::new(isa), samples: Vec::new() }
    }

    /// Decodes into `output`, which must have exactly the window's rows, columns and channels, in
    /// that order. After an error, any part of it may have been written.
    pub fn decode(
        &mut self,
        image: &Image<'_>,
        request: &Request,
        output: &mut [u8],
    ) -> Result<()> {
        self.decode_again(image, request, &mut bytemuck::Zeroable::zeroed(), output)
    }

    /// As [`decode`](Self::decode), with the same outcome. It skips the rows above the window as far
    /// as `bookmarks` allow, which must be those of this very file, and adds the places that it passes.
    pub fn decode_again(
        &mut self,
        image: &Image<'_>,
        request: &Request,
        bookmarks: &mut Bookmarks,
        output: &mut [u8],
    ) -> Result<()> {
        let region = Region::new(image, request)?;
        if region.row_bytes().checked_mul(region.window[0].len()) != Some(output.len()) {
            return Err(Error::BadRequest("the output does not have the size of the window"));
        }
        let mut pixels = PixelStage::new(self.isa, image, &region, &mut self.samples, output);
        let start = bookmarks.before(image, region.mcus[0].start);
        self.entropy.decode(image, &region, (start, bookmarks), &mut |row| pixels.push_row(row))?;
        Ok(())
    }
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder").field("isa", &self.isa).finish_non_exhaustive()
    }
}

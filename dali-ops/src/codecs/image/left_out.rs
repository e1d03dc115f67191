//! What answers for the codecs in a build without the feature `codecs`.

pub(super) mod jpeg_unusual {
    use dali_core::Result;

    use crate::codecs::image::Header;
    use crate::codecs::left_out;

    pub fn decode(_: &[u8], _: &Header, _: &mut [u8]) -> Result<()> {
        Err(left_out("JPEG that is lossless, of 12 bits, arithmetic-coded or sampled in thirds"))
    }

    pub fn salvage(_: &[u8], _: &Header, _: usize, _: &mut [u8]) -> Result<()> {
        Err(left_out("`lenient`"))
    }
}

pub(super) mod jpeg_2000 {
    use dali_core::{Limits, Result};

    use crate::codecs::image::Header;
    use crate::codecs::left_out;

    pub fn header(_: &[u8]) -> Result<Header> {
        Err(left_out("JPEG 2000"))
    }

    pub fn decode(bytes: &[u8], _: &Header, _: &Limits, _: &mut [u8]) -> Result<()> {
        header(bytes).map(drop)
    }
}

//! Windows of baseline JPEG images, as jobs for the GPU.

use std::ops::Range;

use dali_core::Result;
use dali_jpeg::offload::Offload;
use dali_jpeg::{Color, Image, Request, Scale};
use dali_kernels::decoders::jpeg::Job;

use super::color::{LUMA, STUDIO_YCBCR};
use super::{ColorSpace, Decoding, jpeg_region};

impl Decoding {
    pub(crate) fn suits_gpu(&self, bytes: &[u8]) -> bool {
        let suits = |image: Image<'_>| image.can_be_offloaded(self.own_color());
        self.region.is_some() && !self.is_lenient && Image::parse(bytes).is_ok_and(suits)
    }

    /// The file must [suit](Self::suits_gpu) the GPU.
    pub(crate) fn gpu_job<'a>(&self, bytes: &'a [u8]) -> Result<Job<'a>> {
        let (color, scale, [rows, columns]) = self.stored_request();
        let request = Request::new(color).scale(scale).window(rows, columns);
        let offload = Image::parse(bytes).and_then(|image| Offload::new(image, &request));
        Ok(Job {
            offload: offload.map_err(jpeg_region::refusal)?,
            swaps_axes: self.header.orientation.swap,
            reverses: self.header.orientation.reverse,
            is_bgr: self.color == ColorSpace::Bgr,
            mix: match self.color {
                ColorSpace::Gray if color != Color::Gray => Some([LUMA; 3]),
                ColorSpace::YCbCr => Some(STUDIO_YCBCR),
                _ => None,
            },
        })
    }

    /// Decodes what that job does, for its error alone.
    pub(crate) fn check_on_cpu(&self, bytes: &[u8]) -> Result<()> {
        let (color, scale, window) = self.stored_request();
        let pixels = &mut vec![0; window[0].len() * window[1].len() * color.channels()];
        let decode = || jpeg_region::decode(bytes, color, scale, window, None, pixels);
        self.format.guarded(decode).map_err(|error| self.advise(error))
    }

    fn stored_request(&self) -> (Color, Scale, [Range<usize>; 2]) {
        let window = self.header.orientation.stored_window(self.header.size, self.window.clone());
        (self.own_color(), self.region.unwrap_or(Scale::Full), window)
    }
}

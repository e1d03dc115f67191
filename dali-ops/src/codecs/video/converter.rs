//! Decoded frames as upright pixels of three bytes, with the values that the `ffmpeg` command gives.
#![allow(unsafe_code)]

use dali_core::Result;
use ffmpeg_next::format::Pixel;
use ffmpeg_next::software::scaling::{Context, Flags};
use ffmpeg_next::{color, ffi, frame};

use super::fault;

/// How stored frames become upright: first reverse their axes, then swap them.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Turn {
    reverses_rows: bool,
    reverses_columns: bool,
    pub swaps: bool,
}

impl Turn {
    /// The nearest to a matrix that shows the stored point `(x, y)` at `(ax + cy, bx + dy)`.
    pub fn from_display_matrix(bytes: &[u8]) -> Self {
        let [a, b, _, c, d, ..] = *bytes.as_chunks::<4>().0 else { return Self::default() };
        let [a, b, c, d] = [a, b, c, d].map(i32::from_ne_bytes);
        let swaps = b.unsigned_abs() > a.unsigned_abs();
        let [rows, columns] = if swaps { [c, b] } else { [d, a] };
        Self { reverses_rows: rows < 0, reverses_columns: columns < 0, swaps }
    }
}

/// All that a frame's conversion depends on. It may change within a video.
type Kind = (Pixel, [u32; 2], color::Space, color::Range);

pub(super) struct Converter {
    size: [u32; 2],
    turn: Turn,
    format: Pixel,
    scaler: Option<(Kind, Context)>,
    /// The scaler writes past the ends of rows, so it does not get the output itself.
    converted: frame::Video,
}

impl Converter {
    pub fn new(size: [u32; 2], turn: Turn, ycbcr: bool) -> Self {
        let format = if ycbcr { Pixel::YUV444P } else { Pixel::RGB24 };
        Self { size, turn, format, scaler: None, converted: frame::Video::empty() }
    }

    pub fn write(&mut self, frame: &frame::Video, output: &mut [u8]) -> Result<()> {
        let size = [frame.height(), frame.width()];
        let kind = (frame.format(), size, frame.color_space(), frame.color_range());
        let refuse = |failure| fault(format!("has frames that cannot be converted: {failure}"));
        let (_, scaler) = match &mut self.scaler {
            Some(known) if known.0 == kind => known,
            slot => slot.insert((kind, scaler(kind, self.format, self.size).map_err(refuse)?)),
        };
        scaler.run(frame, &mut self.converted).map_err(refuse)?;
        self.copy_upright(output.as_chunks_mut().0);
        Ok(())
    }

    fn copy_upright(&self, output: &mut [[u8; 3]]) {
        let ([height, width], turn) = (self.size.map(|extent| extent as usize), self.turn);
        let mut interleaved = Vec::new();
        for y in 0..height {
            let row = |plane| &self.converted.data(plane)[y * self.converted.stride(plane)..];
            let pixels = if self.format == Pixel::RGB24 {
                row(0)[..3 * width].as_chunks().0
            } else {
                let planes = [0, 1, 2].map(row);
                interleaved.clear();
                interleaved.extend((0..width).map(|x| planes.map(|plane| plane[x])));
                &interleaved[..]
            };
            let y = if turn.reverses_rows { height - 1 - y } else { y };
            if !turn.swaps && !turn.reverses_columns {
                output[y * width..][..width].copy_from_slice(pixels);
                continue;
            }
            let (start, step) = if turn.swaps { (y, height) } else { (y * width, 1) };
            for (x, pixel) in pixels.iter().enumerate() {
                let x = if turn.reverses_columns { width - 1 - x } else { x };
                output[start + x * step] = *pixel;
            }
        }
    }
}

fn scaler(
    (stored, [in_height, in_width], space, range): Kind,
    format: Pixel,
    [height, width]: [u32; 2],
) -> std::result::Result<Context, ffmpeg_next::Error> {
    let mut scaler =
        Context::get(stored, in_width, in_height, format, width, height, Flags::BICUBIC)?;
    let (mut from, mut to) = (std::ptr::null_mut(), std::ptr::null_mut());
    let [mut in_full, mut out_full, mut brightness, mut contrast, mut saturation] = [0; 5];
    // SAFETY: the scaler is alive, the first call fills locals, and the table of coefficients is static.
    unsafe {
        let context = scaler.as_mut_ptr();
        let (ranges, looks) =
            ([&mut in_full, &mut out_full], [&mut brightness, &mut contrast, &mut saturation]);
        ffi::sws_getColorspaceDetails(
            context, &mut from, ranges[0], &mut to, ranges[1], looks[0], looks[1], looks[2],
        );
        if range != color::Range::Unspecified {
            in_full = (range == color::Range::JPEG).into();
        }
        let matrix = ffi::sws_getCoefficients(ffi::AVColorSpace::from(space) as i32);
        ffi::sws_setColorspaceDetails(
            context, matrix, in_full, matrix, out_full, brightness, contrast, saturation,
        );
    }
    Ok(scaler)
}

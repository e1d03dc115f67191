//! Converting frames to one size and to three bytes a pixel.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use dali_core::Result;

use super::{Frame, Object};
use crate::codecs::video::fault;

const BILINEAR: c_int = 2;
const BICUBIC: c_int = 4;
const INTERPOLATES_CHROMA: c_int = 0x2000 | 0x40000;
const FULL_RANGE: c_int = 2;

/// What frames are converted to.
#[derive(Clone, Copy, PartialEq)]
pub enum Picture {
    /// With the values of the `ffmpeg` command.
    Rgb,
    /// With chroma interpolated, as image libraries do.
    SmoothRgb,
    /// In three planes.
    YCbCr,
}

pub struct Scaler {
    context: Object,
    /// All that a frame's conversion depends on. It may change within a video.
    source: [c_int; 5],
    picture: Picture,
    /// FFmpeg writes past the ends of rows, so it does not get the output itself.
    converted: Frame,
}

impl Scaler {
    pub fn new([height, width]: [u32; 2], picture: Picture) -> Result<Self> {
        let converted = Frame::empty()?;
        let format = if picture == Picture::YCbCr { c"yuv444p" } else { c"rgb24" };
        // SAFETY: the frame is blank, and ours alone.
        let status = unsafe {
            let raw = &mut *converted.raw;
            (raw.height, raw.width) = (height as c_int, width as c_int);
            raw.format = (converted.ffmpeg.av_get_pix_fmt)(format.as_ptr());
            (converted.ffmpeg.av_frame_get_buffer)(converted.raw, 0)
        };
        converted.ffmpeg.check(status)?;
        Ok(Self { context: null_mut(), source: [0; 5], picture, converted })
    }

    /// Converts a decoded frame, and gives each of its rows, with the rows of a plane if it has several.
    pub fn run<'a>(
        &'a mut self,
        frame: &Frame,
    ) -> Result<impl Fn(usize, usize) -> &'a [u8] + use<'a>> {
        let (from, [.., space, range]) = (frame.fields(), frame.details());
        let source = [from.width, from.height, from.format, space, range];
        if self.context.is_null() || source != self.source {
            self.prepare(source)?;
        }
        let (ffmpeg, to) = (frame.ffmpeg, self.converted.fields());
        // SAFETY: the context was made for these two frames' sizes and formats.
        ffmpeg.check(unsafe {
            let (planes, strides) = (from.planes.as_ptr(), from.strides.as_ptr());
            (ffmpeg.sws_scale)(
                self.context,
                planes,
                strides,
                0,
                from.height,
                to.planes.as_ptr(),
                to.strides.as_ptr(),
            )
        })?;
        let [planes, bytes] = if self.picture == Picture::YCbCr { [3, 1] } else { [1, 3] };
        Ok(move |plane: usize, y: usize| {
            assert!(plane < planes && y < to.height as usize);
            // SAFETY: the frame has this row, which has just been written.
            unsafe {
                let start = to.planes[plane].add(y * to.strides[plane] as usize);
                std::slice::from_raw_parts(start, bytes * to.width as usize)
            }
        })
    }

    fn prepare(&mut self, source: [c_int; 5]) -> Result<()> {
        let (ffmpeg, to) = (self.converted.ffmpeg, self.converted.fields());
        let [width, height, format, space, range] = source;
        let flags = if self.picture == Picture::SmoothRgb {
            BILINEAR | INTERPOLATES_CHROMA
        } else {
            BICUBIC
        };
        let (mut table, mut other_table) = (null_mut(), null_mut());
        let [mut in_full, mut out_full, mut brightness, mut contrast, mut saturation] = [0; 5];
        // SAFETY: the old context is null or ours, one call fills locals, and the coefficients are static.
        unsafe {
            (ffmpeg.sws_freeContext)(self.context);
            self.context = (ffmpeg.sws_getContext)(
                width,
                height,
                format,
                to.width,
                to.height,
                to.format,
                flags,
                null_mut(),
                null_mut(),
                null(),
            );
            if self.context.is_null() {
                return Err(fault("has frames that cannot be converted"));
            }
            (ffmpeg.sws_getColorspaceDetails)(
                self.context,
                &mut table,
                &mut in_full,
                &mut other_table,
                &mut out_full,
                &mut brightness,
                &mut contrast,
                &mut saturation,
            );
            if range != 0 {
                in_full = (range == FULL_RANGE).into();
            }
            let matrix = (ffmpeg.sws_getCoefficients)(space);
            (ffmpeg.sws_setColorspaceDetails)(
                self.context,
                matrix,
                in_full,
                matrix,
                out_full,
                brightness,
                contrast,
                saturation,
            );
        }
        self.source = source;
        Ok(())
    }
}

impl Drop for Scaler {
    fn drop(&mut self) {
        // SAFETY: the context is null or ours.
        unsafe { (self.converted.ffmpeg.sws_freeContext)(self.context) }
    }
}

//! Where each release of FFmpeg keeps the fields that we read, on 64-bit systems. Its structures keep
//! their layout within a major version. `scripts/ffmpeg-layouts` prints a row from the headers, and
//! checks the places that are the same in all.

use std::ffi::c_int;

#[derive(Debug)]
pub struct Layout {
    /// Of avutil, swscale, avcodec and avformat.
    pub majors: [u32; 4],
    /// `codecpar`, `time_base`, `avg_frame_rate`, `disposition` and `discard`.
    pub stream: [usize; 5],
    /// `flags`, `decode_error_flags`, `colorspace` and `color_range`.
    pub frame: [usize; 4],
    /// `width`, which `height` follows, and `field_order`.
    pub parameters: [usize; 2],
    /// The parameters' `coded_side_data`, which its count follows. Before that, the stream had it.
    pub side_data: Option<usize>,
}

/// FFmpeg 9 back to 4.
#[rustfmt::skip]
pub static LAYOUTS: [Layout; 6] = [
    Layout { majors: [61, 10, 63, 63], stream: [16, 32, 88, 64, 68], frame: [276, 320, 292, 280], parameters: [72, 96], side_data: Some(32) },
    Layout { majors: [60, 9, 62, 62], stream: [16, 32, 88, 64, 68], frame: [276, 320, 292, 280], parameters: [72, 96], side_data: Some(32) },
    Layout { majors: [59, 8, 61, 61], stream: [16, 32, 88, 64, 68], frame: [292, 344, 308, 296], parameters: [72, 96], side_data: Some(32) },
    Layout { majors: [58, 7, 60, 60], stream: [16, 32, 88, 64, 68], frame: [316, 376, 332, 320], parameters: [56, 72], side_data: None },
    Layout { majors: [57, 6, 59, 59], stream: [208, 16, 72, 48, 52], frame: [316, 376, 332, 320], parameters: [56, 72], side_data: None },
    Layout { majors: [56, 5, 58, 58], stream: [208, 24, 80, 56, 60], frame: [380, 440, 396, 384], parameters: [56, 72], side_data: None },
];

pub const CONTEXT_FORMAT: usize = 8;
pub const CONTEXT_IO: usize = 32;
pub const CONTEXT_STREAM_COUNT: usize = 44;
pub const CONTEXT_STREAMS: usize = 48;
pub const IO_BUFFER: usize = 8;
pub const PARAMETERS_CODEC: usize = 4;

/// The start of `AVPacket`.
#[repr(C)]
pub struct RawPacket {
    _buffer: usize,
    pub pts: i64,
    pub dts: i64,
    _data: usize,
    pub size: c_int,
    pub stream: c_int,
    pub flags: c_int,
}

/// The start of `AVFrame`.
#[repr(C)]
pub struct RawFrame {
    pub planes: [*mut u8; 8],
    pub strides: [c_int; 8],
    _extended: usize,
    pub width: c_int,
    pub height: c_int,
    _samples: c_int,
    pub format: c_int,
    /// Until avutil 59.
    pub is_key: c_int,
    _between: [c_int; 3],
    pub pts: i64,
}

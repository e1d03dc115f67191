//! A codec's decoder, and its frames.

use std::ffi::{CStr, c_int};
use std::ptr::{null, null_mut};

use dali_core::Result;

use super::layout::{PARAMETERS_CODEC, RawFrame};
use super::{Demuxer, END_OF_FILE, Ffmpeg, NO_TIME, Object, Packet, TRY_AGAIN, allocated, field};
use crate::codecs::video::fault;

const DISCARD_UNREFERENCED: i64 = 8;

pub struct Decoder {
    ffmpeg: &'static Ffmpeg,
    context: Object,
    /// Whether it is set to leave out the frames that no others refer to.
    is_skipping: bool,
}

pub enum Received {
    Frame,
    NeedsPacket,
    End,
}

pub struct Frame {
    pub(super) ffmpeg: &'static Ffmpeg,
    pub(super) raw: *mut RawFrame,
}

impl Decoder {
    pub fn open(demuxer: &Demuxer, max_pixels: u64) -> Result<Self> {
        let (ffmpeg, parameters) = (demuxer.ffmpeg, demuxer.parameters());
        // SAFETY: the parameters are alive, codecs are static, and `drop` frees the context.
        unsafe {
            let codec = (ffmpeg.avcodec_find_decoder)(field(parameters, PARAMETERS_CODEC));
            if codec.is_null() {
                return Err(fault(format!(
                    "is in a codec that this FFmpeg cannot decode: {}",
                    demuxer.codec()
                )));
            }
            let context = allocated((ffmpeg.avcodec_alloc_context3)(codec))?;
            let mut it = Self { ffmpeg, context, is_skipping: false };
            ffmpeg.check((ffmpeg.avcodec_parameters_to_context)(context, parameters))?;
            // The limit applies to a frame with its padding.
            let padded = max_pixels.saturating_mul(2).saturating_add(1 << 20);
            it.set(c"max_pixels", padded.min(c_int::MAX as u64) as i64)?;
            ffmpeg.check((ffmpeg.avcodec_open2)(context, codec, null_mut()))?;
            Ok(it)
        }
    }

    fn set(&mut self, option: &CStr, value: i64) -> Result<()> {
        // SAFETY: the context is alive.
        let status =
            unsafe { (self.ffmpeg.av_opt_set_int)(self.context, option.as_ptr(), value, 0) };
        self.ffmpeg.check(status).map(drop)
    }

    /// Its frame will have `stamp`. Unless it `is_wanted`, it is decoded only if others build on it.
    pub fn send(&mut self, packet: Packet, stamp: u32, is_wanted: bool) -> Result<()> {
        if self.is_skipping == is_wanted {
            self.set(c"skip_frame", if is_wanted { 0 } else { DISCARD_UNREFERENCED })?;
            self.is_skipping = !is_wanted;
        }
        // SAFETY: both are alive, and ours alone.
        let status = unsafe {
            (*packet.raw).pts = stamp.into();
            (self.ffmpeg.avcodec_send_packet)(self.context, packet.raw)
        };
        self.ffmpeg.check(status).map(drop)
    }

    pub fn send_end(&mut self) -> Result<()> {
        // SAFETY: the context is alive.
        self.ffmpeg
            .check(unsafe { (self.ffmpeg.avcodec_send_packet)(self.context, null()) })
            .map(drop)
    }

    pub fn receive(&mut self, frame: &mut Frame) -> Result<Received> {
        // SAFETY: both are alive, and ours alone.
        match unsafe { (self.ffmpeg.avcodec_receive_frame)(self.context, frame.raw) } {
            END_OF_FILE => Ok(Received::End),
            TRY_AGAIN => Ok(Received::NeedsPacket),
            status => self.ffmpeg.check(status).and(Ok(Received::Frame)),
        }
    }

    pub fn flush(&mut self) {
        // SAFETY: the context is open.
        unsafe { (self.ffmpeg.avcodec_flush_buffers)(self.context) }
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        // SAFETY: the context is ours.
        unsafe { (self.ffmpeg.avcodec_free_context)(&mut self.context) }
    }
}

impl Frame {
    pub fn empty() -> Result<Self> {
        let ffmpeg = Ffmpeg::get()?;
        // SAFETY: it takes nothing.
        Ok(Self { ffmpeg, raw: allocated(unsafe { (ffmpeg.av_frame_alloc)() })? })
    }

    pub(super) fn fields(&self) -> &RawFrame {
        // SAFETY: the frame is alive.
        unsafe { &*self.raw }
    }

    /// Its flags, its errors, its colour space and its range.
    pub(super) fn details(&self) -> [c_int; 4] {
        // SAFETY: the frame is alive, and these are `int`s.
        self.ffmpeg.layout.frame.map(|offset| unsafe { field(self.raw.cast(), offset) })
    }

    pub fn size(&self) -> [u32; 2] {
        [self.fields().height as u32, self.fields().width as u32]
    }

    pub fn stamp(&self) -> Option<u32> {
        (self.fields().pts != NO_TIME).then(|| self.fields().pts as u32)
    }

    pub fn is_key(&self) -> bool {
        if self.ffmpeg.layout.majors[0] < 59 {
            self.fields().is_key != 0
        } else {
            self.details()[0] & 2 != 0
        }
    }

    pub fn has_errors(&self) -> bool {
        let [flags, errors, ..] = self.details();
        flags & 1 != 0 || errors != 0
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        // SAFETY: the frame is ours.
        unsafe { (self.ffmpeg.av_frame_free)(&mut self.raw) }
    }
}

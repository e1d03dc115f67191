//! FFmpeg's libraries, loaded when the first video needs them, so that building needs none.
#![allow(unsafe_code)]

mod decoder;
mod demuxer;
mod layout;
mod scaler;
mod search;

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use dali_core::{Error, ErrorKind, Result};
pub(super) use decoder::{Decoder, Frame, Received};
pub(super) use demuxer::{Demuxer, Packet};
use layout::{Layout, RawFrame, RawPacket};
use libloading::Library;
pub(super) use scaler::{Picture, Scaler};

/// A structure of FFmpeg's.
type Object = *mut c_void;
type Text = *const c_char;
type ReadCallback = unsafe extern "C" fn(Object, *mut u8, c_int) -> c_int;
type SeekCallback = unsafe extern "C" fn(Object, i64, c_int) -> i64;
type StreamSideData = unsafe extern "C" fn(Object, c_int, *mut usize) -> *const u8;

const END_OF_FILE: c_int = -i32::from_le_bytes(*b"EOF ");
const TRY_AGAIN: c_int = if cfg!(target_vendor = "apple") { -35 } else { -11 };
const NO_TIME: i64 = i64::MIN;
const LOG_INFO: c_int = 32;
const LOG_QUIET: c_int = -8;

macro_rules! functions {
    ($($library:literal { $($name:ident($($argument:ty),*) $(-> $result:ty)?;)* })*) => {
        #[allow(non_snake_case)]
        pub(crate) struct Ffmpeg {
            layout: &'static Layout,
            /// It is gone from the releases in which the parameters have the side data.
            av_stream_get_side_data: Option<StreamSideData>,
            $($($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*)*
        }

        impl Ffmpeg {
            fn bind(layout: &'static Layout, libraries: &[Library]) -> Result<Self, libloading::Error> {
                // SAFETY: these are the signatures in FFmpeg's headers, and the libraries stay loaded.
                unsafe {
                    Ok(Self {
                        layout,
                        av_stream_get_side_data: libraries[3].get("av_stream_get_side_data").ok().map(|it| *it),
                        $($($name: *libraries[$library].get(stringify!($name))?,)*)*
                    })
                }
            }
        }
    };
}

functions! {
    0 {
        avutil_version() -> c_uint;
        av_log_get_level() -> c_int;
        av_log_set_level(c_int);
        av_strerror(c_int, *mut c_char, usize) -> c_int;
        av_malloc(usize) -> Object;
        av_free(Object);
        av_opt_set(Object, Text, Text, c_int) -> c_int;
        av_opt_set_int(Object, Text, i64, c_int) -> c_int;
        av_get_pix_fmt(Text) -> c_int;
        av_frame_alloc() -> *mut RawFrame;
        av_frame_get_buffer(*mut RawFrame, c_int) -> c_int;
        av_frame_free(*mut *mut RawFrame);
    }
    1 {
        swscale_version() -> c_uint;
        sws_getContext(c_int, c_int, c_int, c_int, c_int, c_int, c_int, Object, Object, *const f64) -> Object;
        sws_getCoefficients(c_int) -> *const c_int;
        sws_getColorspaceDetails(Object, *mut Object, *mut c_int, *mut Object, *mut c_int, *mut c_int, *mut c_int, *mut c_int) -> c_int;
        sws_setColorspaceDetails(Object, *const c_int, c_int, *const c_int, c_int, c_int, c_int, c_int) -> c_int;
        sws_scale(Object, *const *mut u8, *const c_int, c_int, c_int, *const *mut u8, *const c_int) -> c_int;
        sws_freeContext(Object);
    }
    2 {
        avcodec_version() -> c_uint;
        av_packet_alloc() -> *mut RawPacket;
        av_packet_free(*mut *mut RawPacket);
        avcodec_get_name(c_int) -> Text;
        avcodec_find_decoder(c_int) -> Object;
        avcodec_alloc_context3(Object) -> Object;
        avcodec_parameters_to_context(Object, Object) -> c_int;
        avcodec_open2(Object, Object, Object) -> c_int;
        avcodec_send_packet(Object, *const RawPacket) -> c_int;
        avcodec_receive_frame(Object, *mut RawFrame) -> c_int;
        avcodec_flush_buffers(Object);
        avcodec_free_context(*mut Object);
    }
    3 {
        avformat_version() -> c_uint;
        avio_alloc_context(Object, c_int, c_int, Object, ReadCallback, Option<ReadCallback>, SeekCallback) -> Object;
        avio_context_free(*mut Object);
        avformat_alloc_context() -> Object;
        avformat_open_input(*mut Object, Text, Object, Object) -> c_int;
        avformat_find_stream_info(Object, Object) -> c_int;
        av_find_best_stream(Object, c_int, c_int, c_int, Object, c_int) -> c_int;
        av_read_frame(Object, *mut RawPacket) -> c_int;
        av_seek_frame(Object, c_int, i64, c_int) -> c_int;
        avformat_close_input(*mut Object);
    }
}

impl Ffmpeg {
    /// A failure is not remembered, since the user may install it and try again.
    pub(crate) fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Ffmpeg> = OnceLock::new();
        if let Some(loaded) = LOADED.get() {
            return Ok(loaded);
        }
        let mut refusal = String::new();
        for (layout, paths) in search::candidates().filter(|_| cfg!(target_pointer_width = "64")) {
            match Self::load(layout, &paths) {
                Ok(loaded) => return Ok(LOADED.get_or_init(|| loaded)),
                Err(cause) if paths[0].is_file() => {
                    refusal = format!("; {}: {cause}", paths[0].display())
                }
                Err(_) => {}
            }
        }
        let message = format!(
            "video and AVIF need the libraries of FFmpeg 4 to 9, and none were found: run `pip install av` \
             in Python, install the system's `ffmpeg`, or set DALI_FFMPEG to their folder{refusal}"
        );
        Err(Error::new(ErrorKind::Device, message))
    }

    fn load(layout: &'static Layout, paths: &[PathBuf; 4]) -> Result<Self, String> {
        let libraries: Result<Vec<Library>, _> = paths.iter().map(|path| open(path)).collect();
        let it = Self::bind(layout, libraries.map_err(|it| it.to_string())?.leak());
        let it = it.map_err(|error| error.to_string())?;
        let versions =
            [it.avutil_version, it.swscale_version, it.avcodec_version, it.avformat_version];
        // SAFETY: these take nothing but numbers.
        unsafe {
            if versions.map(|version| version() >> 16) != layout.majors {
                return Err("their versions are not those in their names".into());
            }
            // Its messages name no file, and ours do. A level that the program has chosen stays.
            if (it.av_log_get_level)() == LOG_INFO {
                (it.av_log_set_level)(LOG_QUIET);
            }
        }
        Ok(it)
    }

    /// A status below 0 is a failure, which is put down to the file.
    fn check(&self, status: c_int) -> Result<c_int> {
        if status >= 0 {
            return Ok(status);
        }
        let mut text = [0u8; 128];
        // SAFETY: it writes no more than the given length.
        unsafe { (self.av_strerror)(status, text.as_mut_ptr().cast(), text.len()) };
        Err(super::damaged(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy()))
    }
}

fn open(path: &Path) -> Result<Library, libloading::Error> {
    #[cfg(windows)]
    if path.is_absolute() {
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH as BESIDE_IT, Library};
        // SAFETY: as below.
        return unsafe { Library::load_with_flags(path, BESIDE_IT) }.map(Into::into);
    }
    // SAFETY: FFmpeg's libraries have no initialisers that depend on the program.
    unsafe { Library::new(path) }
}

fn allocated<T>(pointer: *mut T) -> Result<*mut T> {
    let lacking = || Error::new(ErrorKind::Memory, "out of memory for decoding the video");
    (!pointer.is_null()).then_some(pointer).ok_or_else(lacking)
}

/// # Safety
/// `object` must be alive, and have a `T` at `offset`.
unsafe fn field<T: Copy>(object: Object, offset: usize) -> T {
    // SAFETY: the caller says so.
    unsafe { object.byte_add(offset).cast::<T>().read() }
}

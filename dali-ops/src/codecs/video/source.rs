//! Opening a video in memory or in a file.

use std::io::{Cursor, Read, Seek};
use std::sync::{Arc, Once};

use dali_core::{Error, ErrorKind, Result, Tensor};
use ffmpeg_next::format::context::{Input, StreamIo};
use ffmpeg_next::{Dictionary, format, log};

use super::fault;
use super::framing::is_cut_short;
use crate::storage;

/// Formats that hold their own data. Playlists and the like would open other files and addresses.
const CONTAINERS: &str = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,nut,mxf,ivf,gif,yuv4mpegpipe,\
                          h264,hevc,m4v,mpegvideo,mjpeg,obu";

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Memory(&'a Tensor),
    File(&'a Arc<storage::Source>),
}

struct Bytes(Tensor);

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes().unwrap_or_default()
    }
}

impl Source<'_> {
    pub(super) fn open(self) -> Result<Input> {
        match self {
            Self::Memory(tensor) => demultiplex(Cursor::new(Bytes(tensor.clone()))),
            Self::File(file) => demultiplex(storage::Cursor::new(file.clone())),
        }
    }
}

fn demultiplex(mut file: impl Read + Seek + Send + 'static) -> Result<Input> {
    static INITIALISE: Once = Once::new();
    INITIALISE.call_once(|| {
        _ = ffmpeg_next::init();
        // Its messages name no file, and ours do. A level that the program has chosen stays.
        if log::get_level() == Ok(log::Level::Info) {
            log::set_level(log::Level::Quiet);
        }
    });
    if is_cut_short(&mut file)? {
        return Err(fault("is truncated"));
    }
    file.rewind()?;
    let mut options = Dictionary::new();
    options.set("format_whitelist", CONTAINERS);
    options.set("protocol_whitelist", "none");
    StreamIo::from_read_seek(file)
        .and_then(|stream| format::input_from_stream(stream, None, Some(options)))
        .map_err(|_| {
            Error::new(
                ErrorKind::Decode,
                "the file is damaged, or is not a video in a known format",
            )
        })
}

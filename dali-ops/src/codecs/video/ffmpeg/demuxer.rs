//! An open container, and the packets of its video stream.

use std::ffi::{CStr, c_int};
use std::io::{Read, Seek, SeekFrom};
use std::ptr::null_mut;

use dali_core::{Error, ErrorKind, Result};

use super::layout::*;
use super::{END_OF_FILE, Ffmpeg, NO_TIME, Object, TRY_AGAIN, allocated, field};
use crate::codecs::video::{damaged, fault};

/// Formats that hold their own data. Playlists and the like would open other files and addresses.
const CONTAINERS: &CStr = c"mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,nut,mxf,ivf,gif,yuv4mpegpipe,\
                            h264,hevc,m4v,mpegvideo,mjpeg,obu";
const BUFFER_BYTES: usize = 32 << 10;
const VIDEO: c_int = 0;
const ATTACHED_PICTURE: c_int = 0x400;
const DISCARD_ALL: c_int = 48;
const DISPLAY_MATRIX: c_int = 5;
const SEEK_BACKWARD: c_int = 1;
const INPUT_ERROR: c_int = -5;

trait File: Read + Seek {}
impl<T: Read + Seek> File for T {}

pub struct Demuxer {
    pub(super) ffmpeg: &'static Ffmpeg,
    context: Object,
    io: Object,
    /// What `io` reads from.
    file: *mut Box<dyn File>,
    index: c_int,
    stream: Object,
}

pub struct Packet {
    ffmpeg: &'static Ffmpeg,
    pub(super) raw: *mut RawPacket,
}

/// `AVPacketSideData`, from FFmpeg 5 on.
#[repr(C)]
struct SideData {
    data: *const u8,
    len: usize,
    kind: c_int,
}

impl Demuxer {
    /// With `probes`, it decodes some frames to learn what the container does not say.
    pub fn open(file: impl Read + Seek + 'static, probes: bool) -> Result<Self> {
        let ffmpeg = Ffmpeg::get()?;
        let file = Box::into_raw(Box::new(Box::new(file) as Box<dyn File>));
        let (context, io, stream) = (null_mut(), null_mut(), null_mut());
        let mut it = Self { ffmpeg, context, io, file, index: 0, stream };
        // SAFETY: each object is used only once it has been made, and `drop` frees what has been.
        // A failure of `avformat_open_input` frees the context, and sets its pointer to null.
        unsafe {
            let buffer = allocated((ffmpeg.av_malloc)(BUFFER_BYTES))?;
            let io = (ffmpeg.avio_alloc_context)(
                buffer,
                BUFFER_BYTES as c_int,
                0,
                file.cast(),
                read,
                None,
                seek,
            );
            it.io = allocated(io).inspect_err(|_| (ffmpeg.av_free)(buffer))?;
            it.context = allocated((ffmpeg.avformat_alloc_context)())?;
            it.context.byte_add(CONTEXT_IO).cast::<Object>().write(it.io);
            for (name, value) in
                [(c"format_whitelist", CONTAINERS), (c"protocol_whitelist", c"none")]
            {
                ffmpeg.check((ffmpeg.av_opt_set)(it.context, name.as_ptr(), value.as_ptr(), 0))?;
            }
            if (ffmpeg.avformat_open_input)(&mut it.context, c"".as_ptr(), null_mut(), null_mut())
                < 0
                || (probes && (ffmpeg.avformat_find_stream_info)(it.context, null_mut()) < 0)
            {
                let message = "the file is damaged, or is not a video in a known format";
                return Err(Error::new(ErrorKind::Decode, message));
            }
            it.index = (ffmpeg.av_find_best_stream)(it.context, VIDEO, -1, -1, null_mut(), 0);
            let [.., disposition, discard] = ffmpeg.layout.stream;
            for index in 0..field::<c_int>(it.context, CONTEXT_STREAM_COUNT) {
                let stream =
                    *field::<*const Object>(it.context, CONTEXT_STREAMS).add(index as usize);
                if index == it.index && field::<c_int>(stream, disposition) & ATTACHED_PICTURE == 0
                {
                    it.stream = stream;
                } else {
                    stream.byte_add(discard).cast::<c_int>().write(DISCARD_ALL);
                }
            }
        }
        if it.stream.is_null() { Err(fault("file has no video stream")) } else { Ok(it) }
    }

    pub(super) fn parameters(&self) -> Object {
        // SAFETY: the stream lives as long as its container.
        unsafe { field(self.stream, self.ffmpeg.layout.stream[0]) }
    }

    /// The first of the container's names.
    pub fn container(&self) -> &str {
        // SAFETY: an open container has a format, which starts with its static name.
        let names = unsafe { CStr::from_ptr(field(field(self.context, CONTEXT_FORMAT), 0)) };
        names.to_str().unwrap_or_default().split(',').next().unwrap_or_default()
    }

    pub fn codec(&self) -> &str {
        // SAFETY: the parameters are alive, and every number has a static name.
        let name = unsafe {
            CStr::from_ptr((self.ffmpeg.avcodec_get_name)(field(
                self.parameters(),
                PARAMETERS_CODEC,
            )))
        };
        name.to_str().unwrap_or_default()
    }

    /// The stored height and width.
    pub fn size(&self) -> [u32; 2] {
        // SAFETY: the parameters are alive.
        let [width, height]: [c_int; 2] =
            unsafe { field(self.parameters(), self.ffmpeg.layout.parameters[0]) };
        [height, width].map(|extent| extent.max(0) as u32)
    }

    /// Whether the two fields of a frame may come in a packet each.
    pub fn is_interlaced(&self) -> bool {
        // SAFETY: the parameters are alive. 0 is unknown, and 1 is progressive.
        unsafe { field::<c_int>(self.parameters(), self.ffmpeg.layout.parameters[1]) > 1 }
    }

    /// The seconds of a unit of the packets' times, as a fraction.
    pub fn time_base(&self) -> [c_int; 2] {
        // SAFETY: the stream is alive.
        unsafe { field(self.stream, self.ffmpeg.layout.stream[1]) }
    }

    pub fn frame_rate(&self) -> [c_int; 2] {
        // SAFETY: the stream is alive.
        unsafe { field(self.stream, self.ffmpeg.layout.stream[2]) }
    }

    pub fn display_matrix(&self) -> Option<[i32; 9]> {
        let (mut data, mut len) = (std::ptr::null(), 0);
        // SAFETY: the side data lives as long as the stream, and has the length that it states. FFmpeg 4
        // writes that as an `int`, which is the low half of ours.
        unsafe {
            match (self.ffmpeg.layout.side_data, self.ffmpeg.av_stream_get_side_data) {
                (Some(offset), _) => {
                    let all: *const SideData = field(self.parameters(), offset);
                    let count: c_int = field(self.parameters(), offset + 8);
                    let mut all = (0..count as usize).map(|place| &*all.add(place));
                    let found = all.find(|it| it.kind == DISPLAY_MATRIX)?;
                    (data, len) = (found.data, found.len);
                }
                (None, Some(get)) => data = get(self.stream, DISPLAY_MATRIX, &mut len),
                (None, None) => {}
            }
            (!data.is_null() && len >= 36).then(|| data.cast::<[i32; 9]>().read_unaligned())
        }
    }

    pub fn read(&mut self) -> Result<Option<Packet>> {
        let ffmpeg = self.ffmpeg;
        loop {
            // SAFETY: it takes nothing.
            let packet = Packet { ffmpeg, raw: allocated(unsafe { (ffmpeg.av_packet_alloc)() })? };
            // SAFETY: the container is open, and the packet is blank.
            match unsafe { (ffmpeg.av_read_frame)(self.context, packet.raw) } {
                END_OF_FILE => return Ok(None),
                TRY_AGAIN => continue,
                status => ffmpeg.check(status)?,
            };
            // An empty packet would tell the decoder that the stream has ended.
            if packet.fields().stream == self.index && packet.fields().size > 0 {
                let is_whole = packet.fields().flags & 2 == 0;
                return is_whole
                    .then_some(Some(packet))
                    .ok_or_else(|| damaged("a packet is incomplete"));
            }
        }
    }

    /// Goes to the last key frame that is not after `time`.
    pub fn seek(&mut self, time: i64) -> Result<()> {
        // SAFETY: the container is open, and has this stream.
        let status =
            unsafe { (self.ffmpeg.av_seek_frame)(self.context, self.index, time, SEEK_BACKWARD) };
        self.ffmpeg.check(status).map(drop)
    }
}

impl Drop for Demuxer {
    fn drop(&mut self) {
        // SAFETY: each is null or ours, and is freed after all that uses it. FFmpeg may have replaced
        // the buffer that it was given.
        unsafe {
            (self.ffmpeg.avformat_close_input)(&mut self.context);
            if !self.io.is_null() {
                (self.ffmpeg.av_free)(field(self.io, IO_BUFFER));
                (self.ffmpeg.avio_context_free)(&mut self.io);
            }
            drop(Box::from_raw(self.file));
        }
    }
}

unsafe extern "C" fn read(file: Object, buffer: *mut u8, len: c_int) -> c_int {
    // The buffer may be uninitialised, and FFmpeg still needs its contents if nothing is read.
    let mut bytes = Vec::with_capacity(len as usize);
    // SAFETY: FFmpeg hands back the demuxer's file, and a buffer of this length.
    unsafe {
        match (&mut *file.cast::<Box<dyn File>>()).take(len as u64).read_to_end(&mut bytes) {
            Ok(0) => END_OF_FILE,
            Ok(len) => {
                buffer.copy_from_nonoverlapping(bytes.as_ptr(), len);
                len as c_int
            }
            Err(_) => INPUT_ERROR,
        }
    }
}

unsafe extern "C" fn seek(file: Object, offset: i64, whence: c_int) -> i64 {
    const ASKS_FOR_SIZE: c_int = 0x10000;
    const IS_FORCED: c_int = 0x20000;
    // SAFETY: FFmpeg hands back the demuxer's file.
    let file = unsafe { &mut *file.cast::<Box<dyn File>>() };
    let reached = match whence & !IS_FORCED {
        0 if offset >= 0 => file.seek(SeekFrom::Start(offset as u64)),
        1 => file.seek(SeekFrom::Current(offset)),
        2 => file.seek(SeekFrom::End(offset)),
        ASKS_FOR_SIZE => file.stream_position().and_then(|place| {
            let len = file.seek(SeekFrom::End(0))?;
            file.seek(SeekFrom::Start(place)).and(Ok(len))
        }),
        _ => return INPUT_ERROR.into(),
    };
    reached.map_or(INPUT_ERROR.into(), |place| place as i64)
}

impl Packet {
    fn fields(&self) -> &RawPacket {
        // SAFETY: the packet is alive.
        unsafe { &*self.raw }
    }

    /// When its frame is shown, in the stream's units.
    pub fn shown(&self) -> Option<i64> {
        Some(self.fields().pts).filter(|&time| time != NO_TIME)
    }

    pub fn decoded(&self) -> Option<i64> {
        Some(self.fields().dts).filter(|&time| time != NO_TIME)
    }

    pub fn is_key(&self) -> bool {
        self.fields().flags & 1 != 0
    }

    /// Whether its frame is cut from the video, and only serves to decode others.
    pub fn is_hidden(&self) -> bool {
        self.fields().flags & 4 != 0
    }
}

impl Drop for Packet {
    fn drop(&mut self) {
        // SAFETY: the packet is ours.
        unsafe { (self.ffmpeg.av_packet_free)(&mut self.raw) }
    }
}

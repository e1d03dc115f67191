//! An image file on its way to a window of pixels, which come from the cache or from its codec.

use std::sync::Arc;

use dali_core::__internal::{Cache, Entry, Execution, Facts, Key, Note, OutputType, Unread, Work};
use dali_core::{DType, Error, ErrorKind, Layout, Plan, Result, Sample, Tensor, TensorMut};
use dali_kernels::decoders::jpeg;

use super::{encoded_bytes, on_gpu};
use crate::ColorSpace;
use crate::codecs::image::{DIVISORS, Decoding, check_pixels};
use crate::geometry::windowed::{self, Window};

/// Part of every key. It goes up when a codec's pixels change, so that folders give no old ones.
const REVISION: u8 = 2;

/// The arguments that every image decoder has.
#[derive(Clone, Copy)]
pub(super) struct Options {
    pub color: ColorSpace,
    pub adjust_orientation: bool,
    pub reduce_to: Option<i64>,
    pub lenient: bool,
}

impl Options {
    pub fn facts(self) -> Facts {
        let is_bytes = self.color != ColorSpace::AnyData;
        let output_type = if is_bytes { OutputType::Fixed(DType::U8) } else { OutputType::Unknown };
        Facts { output_type, ..ImageWindow::FACTS }
    }

    fn key(self, content: Key, divisor: usize) -> Key {
        let flags = u8::from(self.adjust_orientation) | u8::from(self.lenient) << 1;
        content.and(&[REVISION, self.color as u8, flags, divisor as u8])
    }

    fn divisors(self) -> &'static [usize] {
        &DIVISORS[if self.reduce_to.is_some() { 0 } else { 3 }..]
    }
}

/// The whole upright image at full size. The cache keeps it, so that a hit needs no header.
#[derive(Clone, Copy, PartialEq)]
struct Outline {
    shape: [usize; 3],
    dtype: DType,
    has_scales: bool,
}

impl Outline {
    fn of(decoding: &Decoding) -> Self {
        Self { shape: decoding.shape(), dtype: decoding.dtype(), has_scales: decoding.has_scales() }
    }

    fn to_note(self) -> Option<Note> {
        let (mut note, name) = (Note::default(), self.dtype.name().as_bytes());
        for (bytes, extent) in note.as_chunks_mut().0.iter_mut().zip(self.shape) {
            *bytes = u32::try_from(extent).ok()?.to_le_bytes();
        }
        note[12] = self.has_scales.into();
        note[16..].get_mut(..name.len())?.copy_from_slice(name);
        Some(note)
    }

    /// What `entry` says, if its bytes are as many as that takes.
    fn from_entry(entry: &Entry, divisor: usize) -> Option<Self> {
        let shape = [0, 1, 2].map(|at| u32::from_le_bytes(entry.note.as_chunks().0[at]) as usize);
        let dtype = str::from_utf8(&entry.note[16..]).ok()?.trim_end_matches('\0').parse().ok()?;
        Some(Self { shape, dtype, has_scales: entry.note[12] != 0 })
            .filter(|it| it.len(divisor) == entry.bytes().len())
    }

    fn pixel_bytes(self) -> usize {
        self.shape[2] * self.dtype.size()
    }

    fn row_bytes(self, divisor: usize) -> usize {
        self.shape[1].div_ceil(divisor).saturating_mul(self.pixel_bytes())
    }

    fn len(self, divisor: usize) -> usize {
        self.shape[0].div_ceil(divisor).saturating_mul(self.row_bytes(divisor))
    }
}

/// A sample's file, whose size is known.
pub(super) struct ImageFile<'a> {
    sample: &'a Sample<'a>,
    options: Options,
    outline: Outline,
    /// The file and its header, if they have been needed.
    opened: Option<(Tensor, Decoding)>,
    lookup: Option<Lookup<'a>>,
}

/// What a cache has said of a file.
struct Lookup<'a> {
    cache: &'a Cache,
    content: Key,
    /// The file's stamp, if the cache does not know it.
    new_stamp: Option<Key>,
    /// An entry of the image, with its divisor.
    found: Option<(usize, Entry)>,
}

impl<'a> ImageFile<'a> {
    pub fn open(sample: &'a Sample<'a>, options: Options) -> Result<Self> {
        let cache = sample.cache().filter(|cache| cache.has_store());
        let lookup = cache.map(|cache| Lookup::new(cache, sample, options)).transpose()?;
        let found = lookup.as_ref().and_then(|it| it.found.as_ref());
        if let Some(outline) =
            found.and_then(|(divisor, entry)| Outline::from_entry(entry, *divisor))
        {
            // A refusal must name the size as it is stored, which only the header has.
            if check_pixels([outline.shape[0], outline.shape[1]], sample.limits()).is_ok() {
                return Ok(Self { sample, options, outline, opened: None, lookup });
            }
        }
        let opened = read_header(sample, options)?;
        Ok(Self { sample, options, outline: Outline::of(&opened.1), opened: Some(opened), lookup })
    }

    /// The height and width of the upright image.
    pub fn size(&self) -> [usize; 2] {
        [self.outline.shape[0], self.outline.shape[1]]
    }

    pub fn plan(mut self, window: Window) -> Result<Plan<ImageWindow>> {
        let Outline { shape: [.., channels], dtype, has_scales } = self.outline;
        let side = window[0].len().min(window[1].len());
        let least = self.options.reduce_to.filter(|_| has_scales);
        let divisor = least
            .and_then(|least| DIVISORS.into_iter().find(|it| side / it >= least as usize))
            .unwrap_or(1);
        let window = window.map(|axis| axis.start / divisor..axis.end.div_ceil(divisor));
        let shape = [window[0].len(), window[1].len(), channels];
        let source = match self.cached(divisor)? {
            Some(entry) => Source::Cached {
                entry,
                strides: [self.outline.row_bytes(divisor), self.outline.pixel_bytes()],
            },
            None => {
                let (file, decoding) = self.opened()?;
                Source::Encoded {
                    file,
                    decoding: decoding.reduced(divisor),
                    cache: self.sample.cache().cloned(),
                }
            }
        };
        Ok(Plan::new(ImageWindow { source, window }).output(dtype, &shape, Layout::new("HWC")?))
    }

    /// The whole image from the cache, which takes it now if it can.
    fn cached(&mut self, divisor: usize) -> Result<Option<Entry>> {
        let Some(Lookup { cache, content, new_stamp, found }) = self.lookup.take() else {
            return Ok(None);
        };
        let (key, outline, sample) =
            (self.options.key(content, divisor), self.outline, self.sample);
        let entry = found
            .and_then(|(known, entry)| if known == divisor { Some(entry) } else { cache.get(key) });
        let mut entry = entry.filter(|entry| Outline::from_entry(entry, divisor) == Some(outline));
        cache.count(entry.is_some());
        if entry.is_none() {
            let (file, decoding) = self.opened()?;
            let (bytes, len) = (file.bytes()?, outline.len(divisor));
            // Content that was only inferred from a stamp may have changed since.
            let is_same = new_stamp.is_some()
                || Unread::stamp(sample.input(0)).is_none()
                || Key::of(bytes) == content;
            let fits = is_same && sample.limits().sample_bytes(DType::U8, &[len]).is_ok();
            // If the whole fails, the window may still be sound.
            let fill = &mut |pixels: &mut [u8]| {
                decoding.clone().reduced(divisor).run(bytes, None, sample, pixels)
            };
            entry = outline
                .to_note()
                .filter(|_| fits)
                .and_then(|note| cache.put(key, note, len, fill, sample));
        }
        if let (Some(stamp), Some(_)) = (new_stamp, &entry) {
            cache.remember(stamp, content);
        }
        Ok(entry)
    }

    fn opened(&mut self) -> Result<(Tensor, Decoding)> {
        let opened =
            self.opened.take().map_or_else(|| read_header(self.sample, self.options), Ok)?;
        if Outline::of(&opened.1) != self.outline {
            return Err(Error::new(ErrorKind::Io, "the file changed while it was being read"));
        }
        Ok(self.opened.insert(opened).clone())
    }
}

impl<'a> Lookup<'a> {
    fn new(cache: &'a Cache, sample: &Sample<'_>, options: Options) -> Result<Self> {
        let stamp = Unread::stamp(sample.input(0));
        let known = stamp.and_then(|stamp| cache.content_of(stamp));
        let content = match known {
            Some(content) => content,
            None => Key::of(encoded_bytes(&Unread::load(sample.input(0), sample)?)?),
        };
        let entry = |&divisor: &usize| Some((divisor, cache.get(options.key(content, divisor))?));
        let found = options.divisors().iter().rev().find_map(entry);
        Ok(Self { cache, content, new_stamp: stamp.filter(|_| known.is_none()), found })
    }
}

fn read_header(sample: &Sample<'_>, options: Options) -> Result<(Tensor, Decoding)> {
    let (file, Options { color, adjust_orientation, .. }) =
        (Unread::load(sample.input(0), sample)?, options);
    let mut decoding =
        Decoding::new(encoded_bytes(&file)?, color, adjust_orientation, sample.limits())?;
    decoding.is_lenient = options.lenient;
    Ok((file, decoding))
}

/// The pixels that a decoder has planned.
#[derive(Clone)]
pub struct ImageWindow {
    source: Source,
    window: Window,
}

#[derive(Clone)]
enum Source {
    Encoded {
        file: Tensor,
        decoding: Decoding,
        cache: Option<Arc<Cache>>,
    },
    /// With the bytes from row to row, and from pixel to pixel.
    Cached {
        entry: Entry,
        strides: [usize; 2],
    },
}

impl ImageWindow {
    /// If the pixels exist already: their bytes from those of `part` on, and the pixels in a row.
    pub(crate) fn in_place(&self, part: &Window) -> Option<(&[u8], usize)> {
        let Source::Cached { entry, strides } = &self.source else { return None };
        let start = |axis: usize| (self.window[axis].start + part[axis].start) * strides[axis];
        Some((
            entry.bytes().get(start(0) + start(1)..).unwrap_or_default(),
            strides[0] / strides[1],
        ))
    }

    fn part_of(&self, decoding: &Decoding, part: &Window) -> Decoding {
        decoding.clone().cropped(self.window.clone()).cropped(part.clone())
    }

    /// What the GPU makes a `part` of the window from.
    pub(crate) fn for_gpu(&self, part: &Window) -> Result<jpeg::Source<'_>> {
        Ok(match &self.source {
            Source::Encoded { file, decoding, .. } => {
                jpeg::Source::File(self.part_of(decoding, part).gpu_job(file.bytes()?)?)
            }
            Source::Cached { strides, .. } => {
                jpeg::Source::Pixels(self.in_place(part).map_or(&[], |it| it.0), strides[0])
            }
        })
    }

    /// The error, if any, of decoding on the CPU what [`for_gpu`](Self::for_gpu) gives.
    pub(crate) fn check(&self, part: &Window) -> Result<()> {
        let Source::Encoded { file, decoding, .. } = &self.source else { return Ok(()) };
        self.part_of(decoding, part).check_on_cpu(file.bytes()?)
    }

    /// Writes a `part` of the window.
    pub(crate) fn write(&self, part: Window, sample: &Sample<'_>, output: &mut [u8]) -> Result<()> {
        match &self.source {
            Source::Encoded { file, decoding, cache } => {
                self.part_of(decoding, &part).run(file.bytes()?, cache.as_deref(), sample, output)
            }
            Source::Cached { strides: [stride, pixel], .. } => {
                let (bytes, len) =
                    (self.in_place(&part).map_or(&[][..], |it| it.0), part[1].len() * pixel);
                let rows = output.chunks_exact_mut(len.max(1)).zip(bytes.chunks(*stride));
                rows.for_each(|(to, from)| to.copy_from_slice(&from[..len]));
                Ok(())
            }
        }
    }
}

impl Execution for ImageWindow {
    type Details = Self;

    const FACTS: Facts = Facts {
        offers: Some(windowed::WINDOW),
        has_cache: true,
        finished_on_gpu_by: Some(on_gpu::operator),
        ..Facts::UPLOADS
    };

    fn execute(it: Self, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        it.write(it.window.clone().map(|axis| 0..axis.len()), sample, outputs[0].bytes_mut())
    }

    fn defer(it: &Self, sample: &Sample<'_>, dtype: DType) -> Option<Work> {
        // What the GPU cannot decode is decoded now, beside the other samples' work.
        if let Source::Encoded { file, decoding, .. } = &it.source
            && sample.defers_to_gpu()
            && !decoding.suits_gpu(file.bytes().ok()?)
        {
            return None;
        }
        let has_pixels = it.window.iter().all(|axis| !axis.is_empty());
        (dtype == DType::U8 && has_pixels).then(|| windowed::defer_decoding(it.clone()))
    }
}

//! Windows of baseline JPEG images, through dali-jpeg.

use std::cell::RefCell;
use std::ops::Range;

use dali_core::__internal::{Cache, Key};
use dali_core::Result;
use dali_jpeg::{Bookmarks, Color, Decoder, Error, Image, Request, Scale};
use dali_kernels::Isa;

use super::Format::Jpeg;

/// After a larger file, a thread gives its decoder's memory back.
const LARGEST_KEPT_BYTES: usize = 16 << 20;
/// In a smaller file, bookmarks save too little for their memory.
const SMALLEST_BOOKMARKED: usize = 16 << 10;

thread_local!(static DECODER: RefCell<Option<Decoder>> = const { RefCell::new(None) });

/// What an image's size can be divided by, the smallest result first.
pub(crate) const DIVISORS: [usize; 4] = [8, 4, 2, 1];

pub(super) fn reduced_scale(divisor: usize) -> Option<Scale> {
    let mut scales = DIVISORS.into_iter().zip([Scale::Eighth, Scale::Quarter, Scale::Half]);
    scales.find_map(|(known, scale)| (known == divisor).then_some(scale))
}

/// Whether the file is of a kind that [`decode`] takes, and has this size.
pub(super) fn takes(bytes: &[u8], size: [usize; 2]) -> bool {
    Image::parse(bytes).is_ok_and(|image| image.size() == size)
}

pub(super) fn decode(
    bytes: &[u8],
    color: Color,
    scale: Scale,
    window: [Range<usize>; 2],
    cache: Option<&Cache>,
    pixels: &mut [u8],
) -> Result<()> {
    let ([rows, columns], isa) = (window, Isa::selected()?);
    let (top, request) = (rows.start, Request::new(color).scale(scale).window(rows, columns));
    let mut decoder = DECODER.take().unwrap_or_else(|| Decoder::with_level(isa.level()));
    let result = Image::parse(bytes).and_then(|image| {
        let top = top as f64 / scale.apply(image.size())[0] as f64;
        match cache.filter(|_| bytes.len() >= SMALLEST_BOOKMARKED && Bookmarks::help(&image, top)) {
            Some(cache) => cache.with_hint(Key::of(bytes), |hint| {
                decoder.decode_again(&image, &request, bytemuck::cast_mut(hint), pixels)
            }),
            None => decoder.decode(&image, &request, pixels),
        }
    });
    DECODER.set(Some(decoder).filter(|_| bytes.len() <= LARGEST_KEPT_BYTES));
    result.map_err(refusal)
}

pub(super) fn refusal(error: Error) -> dali_core::Error {
    match error {
        Error::Truncated => Jpeg.truncated(),
        Error::Damaged(cause) => Jpeg.damaged(cause),
        other => Jpeg.damaged(other),
    }
}

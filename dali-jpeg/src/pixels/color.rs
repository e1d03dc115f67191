//! Converts rows of components to a row of interleaved pixels.
//!
//! The conversions are those of JFIF, rounded from 16 fraction bits. Input rows have a vector to
//! spare at the end.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use crate::simd::{Blocks, MAX_VECTOR, dot, load};

/// Writes the luma of red, green and blue rows.
#[inline(always)]
pub(super) fn rgb_to_gray([red, green, blue]: [&[u8]; 3], output: &mut [u8]) {
    for (((gray, &r), &g), &b) in output.iter_mut().zip(red).zip(green).zip(blue) {
        let sum = 19595 * u32::from(r) + 38470 * u32::from(g) + 7471 * u32::from(b);
        *gray = ((sum + (1 << 15)) >> 16) as u8;
    }
}

/// Interleaves three rows as RGB, or as BGR if `REVERSE`. They are YCbCr if `CONVERT`.
#[inline(always)]
pub(super) fn interleave<S: Blocks, const CONVERT: bool, const REVERSE: bool>(
    simd: S,
    rows: [&[u8]; 3],
    output: &mut [u8],
) {
    let (width, pixels) = (S::u8s::LEN, output.len() / 3);
    if pixels < width {
        let mut whole = [0; 3 * MAX_VECTOR];
        interleave_vector::<S, CONVERT, REVERSE>(simd, rows, 0, &mut whole);
        return output.copy_from_slice(&whole[..output.len()]);
    }
    let rows = [&rows[0][..pixels], &rows[1][..pixels], &rows[2][..pixels]];
    for (index, output) in output.chunks_exact_mut(3 * width).enumerate() {
        interleave_vector::<S, CONVERT, REVERSE>(simd, rows, index * width, output);
    }
    if pixels % width != 0 {
        // The last vector overlaps the one before.
        let at = pixels - width;
        interleave_vector::<S, CONVERT, REVERSE>(simd, rows, at, &mut output[3 * at..]);
    }
}

#[inline(always)]
fn interleave_vector<S: Blocks, const CONVERT: bool, const REVERSE: bool>(
    simd: S,
    rows: [&[u8]; 3],
    at: usize,
    output: &mut [u8],
) {
    let mut channels = [load(simd, rows[0], at), load(simd, rows[1], at), load(simd, rows[2], at)];
    if CONVERT {
        channels = ycbcr_to_rgb(simd, channels);
    }
    if REVERSE {
        channels.swap(0, 2);
    }
    // Sixteen pixels fill three blocks, and no channel has the same place in two of them.
    let places = const { places(CONVERT) };
    for (channel, places) in channels.iter_mut().zip(places) {
        *channel = channel.swizzle_dyn_within_blocks(every_block(simd, places));
    }
    let output = &mut output[..3 * S::u8s::LEN];
    for third in 0..3 {
        let owners = every_block(simd, std::array::from_fn(|place| ((third + place) % 3) as u8));
        let others = owners.simd_eq(1).select(channels[1], channels[2]);
        let bytes = owners.simd_eq(0).select(channels[0], others);
        for (block, bytes) in bytes.as_slice().chunks_exact(16).enumerate() {
            output[48 * block + 16 * third..][..16].copy_from_slice(bytes);
        }
    }
}

/// For each channel, the byte to put in each place. If `is_split`, the even pixels come first.
const fn places(is_split: bool) -> [[u8; 16]; 3] {
    let (mut places, mut byte) = ([[0; 16]; 3], 0);
    while byte < 48 {
        let pixel = byte as u8 / 3;
        places[byte % 3][byte % 16] = if is_split { pixel / 2 + pixel % 2 * 8 } else { pixel };
        byte += 1;
    }
    places
}

#[inline(always)]
fn every_block<S: Simd>(simd: S, bytes: [u8; 16]) -> S::u8s {
    S::u8s::block_splat(u8x16::simd_from(simd, bytes))
}

/// In each 128 bits of the results, the even pixels come before the odd ones.
#[inline(always)]
fn ycbcr_to_rgb<S: Blocks>(simd: S, [y, cb, cr]: [S::u8s; 3]) -> [S::u8s; 3] {
    let (y, cb, cr) = (split::<S>(y), split::<S>(cb), split::<S>(cr));
    let even = convert(simd, y[0], cb[0] - 128, cr[0] - 128);
    let odd = convert(simd, y[1], cb[1] - 128, cr[1] - 128);
    [
        simd.pack_halves(even[0], odd[0]).to_bytes(),
        simd.pack_halves(even[1], odd[1]).to_bytes(),
        simd.pack_halves(even[2], odd[2]).to_bytes(),
    ]
}

/// The even bytes and the odd ones, which takes no shuffle.
#[inline(always)]
fn split<S: Simd>(bytes: S::u8s) -> [S::i16s; 2] {
    let words: S::u16s = bytes.bitcast();
    [(words & 0xFF).bitcast(), (words >> 8).bitcast()]
}

/// Whole multiples are taken out of the factors 1.402, -0.71414 and 1.772 to fit them in 16 bits.
#[inline(always)]
fn convert<S: Blocks>(simd: S, y: S::i16s, cb: S::i16s, cr: S::i16s) -> [S::i16s; 3] {
    const GREEN: [i16; 2] = [-22554, 18734];
    let [low, high] = simd.zip::<16>(cb, cr);
    let (low, high) = (dot(simd, low, GREEN) + (1 << 15), dot(simd, high, GREEN) + (1 << 15));
    [
        y + cr + simd.scale(cr, 13173),
        y - cr + simd.pack_words(low >> 16, high >> 16),
        y + cb + cb + simd.scale(cb, -7471),
    ]
}

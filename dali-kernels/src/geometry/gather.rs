//! Picking whole pixels by their offsets.

/// Fills `output` with the pixels of `size` bytes that start at `offsets` in `image`.
pub(super) fn gather_pixels<O: Offset>(
    image: &[u8],
    offsets: &[O],
    size: usize,
    output: &mut [u8],
) {
    // A constant size makes each copy a few moves.
    match size {
        1 => copy(image, offsets, 1, output),
        2 => copy(image, offsets, 2, output),
        3 => {
            let done = copy_triples(image, offsets, output);
            copy(image, &offsets[done..], 3, &mut output[3 * done..]);
        }
        4 => copy(image, offsets, 4, output),
        8 => copy(image, offsets, 8, output),
        12 => copy(image, offsets, 12, output),
        _ => copy(image, offsets, size, output),
    }
}

pub(super) trait Offset: Copy {
    fn get(self) -> usize;
}

impl Offset for i32 {
    fn get(self) -> usize {
        self as u32 as usize
    }
}

impl Offset for u64 {
    fn get(self) -> usize {
        self as usize
    }
}

#[inline(always)]
fn copy<O: Offset>(image: &[u8], offsets: &[O], size: usize, output: &mut [u8]) {
    for (to, offset) in output.chunks_exact_mut(size).zip(offsets) {
        to.copy_from_slice(&image[offset.get()..][..size]);
    }
}

/// Moves four bytes for each pixel, whose last the next pixel replaces. It stops short of the end of
/// either side, and gives the number of pixels.
fn copy_triples<O: Offset>(image: &[u8], offsets: &[O], output: &mut [u8]) -> usize {
    const GROUP: usize = 8;
    let Some(last) = image.len().checked_sub(4) else { return 0 };
    let mut done = 0;
    for offsets in offsets.as_chunks::<GROUP>().0 {
        let Some(to) = output.get_mut(3 * done..3 * (done + GROUP) + 1) else { break };
        for (place, offset) in offsets.iter().enumerate() {
            if offset.get() > last {
                return done;
            }
            to[3 * place..][..4].copy_from_slice(&image[offset.get()..offset.get() + 4]);
        }
        done += GROUP;
    }
    done
}

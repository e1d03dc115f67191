//! Picking whole pixels by their offsets.
#![allow(unsafe_code)]

/// Where some pixels start in an image.
pub(super) struct Offsets<'a, O> {
    all: &'a [O],
    highest: usize,
}

impl<'a, O: Offset> Offsets<'a, O> {
    #[inline(always)]
    pub fn new(all: &'a [O]) -> Self {
        Self { all, highest: all.iter().copied().fold(O::default(), Ord::max).get() }
    }

    /// Fills `output` with those pixels of `image`, which have `size` bytes.
    pub fn gather(&self, image: &[u8], size: usize, output: &mut [u8]) {
        // A constant size makes each copy a few moves.
        match size {
            1 => copy(image, self.all, 1, output),
            2 => copy(image, self.all, 2, output),
            3 => {
                let done = self.copy_triples(image, output);
                copy(image, &self.all[done..], 3, &mut output[3 * done..]);
            }
            4 => copy(image, self.all, 4, output),
            8 => copy(image, self.all, 8, output),
            12 => copy(image, self.all, 12, output),
            _ => copy(image, self.all, size, output),
        }
    }

    /// Writes eight bytes for two pixels, and the next pixel replaces the last two.
    /// It stops short of the end of either side, and gives the number of pixels.
    #[inline(always)]
    fn copy_triples(&self, image: &[u8], output: &mut [u8]) -> usize {
        const GROUP: usize = 8;
        if self.highest.saturating_add(4) > image.len() {
            return 0;
        }
        let mut done = 0;
        for offsets in self.all.as_chunks::<GROUP>().0 {
            let Some(to) = output.get_mut(3 * done..3 * (done + GROUP) + 2) else { break };
            for (place, pair) in offsets.as_chunks::<2>().0.iter().enumerate() {
                // SAFETY: no offset is above `highest`.
                let [first, second] =
                    pair.map(|at| unsafe { image.as_ptr().add(at.get()).cast::<[u8; 4]>().read() });
                let both = u64::from(u32::from_le_bytes(first) & 0xFF_FFFF)
                    | u64::from(u32::from_le_bytes(second)) << 24;
                to[6 * place..][..8].copy_from_slice(&both.to_le_bytes());
            }
            done += GROUP;
        }
        done
    }
}

pub(super) trait Offset: Copy + Default + Ord {
    fn get(self) -> usize;
}

impl Offset for u32 {
    fn get(self) -> usize {
        self as usize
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

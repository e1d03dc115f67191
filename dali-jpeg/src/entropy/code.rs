//! A Huffman code as a file defines it (ITU-T T.81, annex C).

use super::standard;

pub(super) const MAX_WORDS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Code<'a> {
    pub is_dc: bool,
    /// How many words have 1 bit, 2 bits, and so on.
    pub counts: &'a [u8; 16],
    pub symbols: &'a [u8],
}

/// A code word, and what it says about the next coefficient.
#[derive(Clone, Copy)]
pub(super) struct Word {
    pub bits: u32,
    pub length: u32,
    /// How many zeros come first.
    pub run: u8,
    /// How many bits after the word hold the value.
    pub size: u32,
}

impl Code<'_> {
    pub fn standard(is_dc: bool, slot: usize) -> Option<Self> {
        match (is_dc, slot) {
            (true, 0) => Some(standard::LUMA_DC),
            (true, 1) => Some(standard::CHROMA_DC),
            (false, 0) => Some(standard::LUMA_AC),
            (false, 1) => Some(standard::CHROMA_AC),
            _ => None,
        }
    }

    /// Whether the words fit in their lengths, and a DC code has only sizes.
    pub fn is_valid(&self) -> bool {
        let used = self.counts.iter().fold(0, |used, &count| 2 * used + u32::from(count));
        used <= 1 << 16
            && self.symbols.len() <= MAX_WORDS
            && (!self.is_dc || self.symbols.iter().all(|&size| size < 16))
    }

    /// The words, shortest first.
    pub(super) fn words(&self) -> impl Iterator<Item = Word> {
        let (mut bits, mut length, mut left) = (0, 0, 0);
        self.symbols.iter().map(move |&symbol| {
            while left == 0 {
                (left, bits, length) = (self.counts[length], bits << 1, length + 1);
            }
            let size = u32::from(symbol & 15);
            let word = Word { bits, length: length as u32, run: symbol >> 4, size };
            (left, bits) = (left - 1, bits + 1);
            word
        })
    }

    /// The rank and length of the word that `bits` start with.
    pub(super) fn find(&self, bits: u64) -> Option<(usize, u32)> {
        let (mut first_word, mut first_rank) = (0, 0);
        for (length, &count) in (1..).zip(self.counts) {
            let place = (bits >> (64 - length)) as usize - first_word;
            if place < count.into() {
                return Some((first_rank + place, length));
            }
            first_word = (first_word + usize::from(count)) << 1;
            first_rank += usize::from(count);
        }
        None
    }
}

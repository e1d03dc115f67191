//! A Huffman code as a file defines it (ITU-T T.81, annex C).

use bytemuck::{Pod, Zeroable};

use super::standard;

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

impl Word {
    fn new(bits: u32, length: u32, symbol: u8) -> Self {
        Self { bits, length, run: symbol >> 4, size: u32::from(symbol & 15) }
    }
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
        used <= 1 << 16 && (!self.is_dc || self.symbols.iter().all(|&size| size < 16))
    }

    /// The words, shortest first.
    pub(super) fn words(&self) -> impl Iterator<Item = Word> {
        let (mut bits, mut length, mut left) = (0, 0, 0);
        self.symbols.iter().map(move |&symbol| {
            while left == 0 {
                (left, bits, length) = (self.counts[length], bits << 1, length + 1);
            }
            let word = Word::new(bits, length as u32, symbol);
            (left, bits) = (left - 1, bits + 1);
            word
        })
    }
}

/// Finds words of any length in one code.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Finder {
    /// For each length, the 16 bits that follow its words.
    limits: [i32; 16],
    /// For each length, a word's bits less its place among the symbols.
    offsets: [u32; 16],
}

impl Finder {
    pub fn new(code: Code<'_>) -> Self {
        let (mut finder, mut bits, mut words) = (Self::zeroed(), 0, 0);
        for (index, &count) in code.counts.iter().enumerate() {
            (bits, words) = (2 * bits + u32::from(count), words + u32::from(count));
            finder.limits[index] = (bits << (15 - index)) as i32;
            finder.offsets[index] = bits - words;
        }
        finder
    }

    /// The word that `bits` start with.
    pub(super) fn find(&self, code: Code<'_>, bits: u64) -> Option<Word> {
        let top = (bits >> 48) as i32;
        let shorter: u32 = self.limits.iter().map(|&limit| u32::from(limit <= top)).sum();
        let offset = self.offsets.get(shorter as usize)?;
        let word = top as u32 >> (15 - shorter);
        Some(Word::new(word, shorter + 1, code.symbols[(word - offset) as usize]))
    }
}

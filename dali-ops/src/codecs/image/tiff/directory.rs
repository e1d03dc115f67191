//! The tags of a TIFF or BigTIFF file's first directory.

use dali_core::Result;

use crate::codecs::image::Format::Tiff;
use crate::codecs::image::Orientation;

const ORIENTATION: u16 = 274;

pub(in crate::codecs::image) struct Directory<'a> {
    pub(super) file: &'a [u8],
    pub(super) is_big_endian: bool,
    /// The bytes of an offset or a count.
    word: usize,
    entries: &'a [u8],
    /// Whether the file holds all the entries.
    pub(super) is_whole: bool,
}

impl<'a> Directory<'a> {
    pub fn first(file: &'a [u8]) -> Option<Self> {
        let (is_big_endian, word) = match file {
            [b'I', b'I', 43, ..] => (false, 8),
            [b'M', b'M', _, 43, ..] => (true, 8),
            [b'I', b'I', ..] => (false, 4),
            [b'M', b'M', ..] => (true, 4),
            _ => return None,
        };
        let empty = Self { file, is_big_endian, word, entries: &[], is_whole: false };
        let start = empty.read(file.get(word..2 * word)?) as usize;
        let (count, rest) = file.get(start..)?.split_at_checked(if word == 8 { 8 } else { 2 })?;
        let whole = rest.get(..(empty.read(count) as usize).saturating_mul(4 + 2 * word));
        Some(Self { entries: whole.unwrap_or(rest), is_whole: whole.is_some(), ..empty })
    }

    pub fn orientation(&self) -> Orientation {
        let tag = self.number(ORIENTATION).ok().flatten().and_then(|tag| tag.try_into().ok());
        tag.map_or(Orientation::UPRIGHT, Orientation::from_tag)
    }

    /// The bytes of that tag, and the place among them of the lowest.
    pub fn orientation_bytes(&self) -> Option<(&'a [u8], usize)> {
        let (bytes, size) = self.field(ORIENTATION).ok().filter(|(bytes, _)| !bytes.is_empty())?;
        Some((bytes, if self.is_big_endian { size - 1 } else { 0 }))
    }

    fn read(&self, bytes: &[u8]) -> u64 {
        let push = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self.is_big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) }
    }

    /// A tag's bytes, which are none if it is absent, and the size of each number in them.
    pub(super) fn field(&self, tag: u16) -> Result<(&'a [u8], usize)> {
        let mut entries = self.entries.chunks_exact(4 + 2 * self.word);
        let Some(entry) = entries.find(|entry| self.read(&entry[..2]) == u64::from(tag)) else {
            return Ok((&[], 1));
        };
        let (size, numbers) = match self.read(&entry[2..4]) {
            1 | 2 | 6 | 7 => (1, 1),
            3 | 8 => (2, 1),
            4 | 9 | 13 => (4, 1),
            5 | 10 => (4, 2),
            16..=18 => (8, 1),
            other => return Err(Tiff.damaged(format!("its tag {tag} has the type {other}"))),
        };
        let (count, value) = entry[4..].split_at(self.word);
        let len = (self.read(count) as usize).saturating_mul(size * numbers);
        let bytes = value.get(..len).or_else(|| self.part(self.read(value), len as u64));
        Ok((bytes.ok_or_else(|| Tiff.truncated())?, size))
    }

    pub(super) fn part(&self, start: u64, len: u64) -> Option<&'a [u8]> {
        self.file.get(start as usize..)?.get(..len as usize)
    }

    pub(super) fn numbers(&self, tag: u16) -> Result<impl ExactSizeIterator<Item = u64>> {
        let (bytes, size) = self.field(tag)?;
        Ok(bytes.chunks_exact(size).map(|bytes| self.read(bytes)))
    }

    pub(super) fn number(&self, tag: u16) -> Result<Option<u64>> {
        Ok(self.numbers(tag)?.next())
    }

    /// The tag's first `N` fractions, if it has as many.
    pub(super) fn fractions<const N: usize>(&self, tag: u16) -> Result<Option<[f32; N]>> {
        let parts: Vec<f32> = self.numbers(tag)?.take(2 * N).map(|part| part as f32).collect();
        let pairs = parts.as_chunks().0.first_chunk::<N>();
        Ok(pairs.map(|pairs| pairs.map(|[above, below]| above / below)))
    }
}

//! Copies and fills, which may run across neighbouring mappings.

use std::cell::Cell;
use std::iter::repeat;

use super::os::clear;
use super::{Access, JUNK, Kind, Memory, assign};
use crate::device::DEVICE_COUNT;
use crate::error::{Result, ensure, error};

/// The part of a range that lies in one region.
struct Piece<'a> {
    /// From the start of the range.
    offset: usize,
    values: &'a [Cell<u8>],
    written: Option<&'a [Cell<u8>]>,
}

impl Memory {
    pub fn check_range(&self, start: u64, len: u64) -> Result {
        self.pieces(start, len).map(drop)
    }

    /// The bytes of a range, with junk for those never written.
    pub fn read(&self, start: u64, len: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for Piece { values, written, .. } in self.pieces(start, len)? {
            let or_junk = |(value, written): (u8, u8)| if written == 0 { JUNK } else { value };
            match written {
                Some(written) => bytes.extend(get(values).zip(get(written)).map(or_junk)),
                None => bytes.extend(get(values)),
            }
        }
        Ok(bytes)
    }

    pub fn write(&self, start: u64, bytes: &[u8]) -> Result {
        for piece in self.pieces(start, bytes.len() as u64)? {
            assign(piece.values, bytes[piece.offset..].iter().copied());
            assign(piece.written.unwrap_or_default(), repeat(1));
        }
        Ok(())
    }

    pub fn fill(&self, start: u64, len: u64, value: u8) -> Result {
        for piece in self.pieces(start, len)? {
            assign(piece.values, repeat(value));
            assign(piece.written.unwrap_or_default(), repeat(1));
        }
        Ok(())
    }

    /// Bytes that are uninitialised in the source become so in the target.
    pub fn copy(&self, target: u64, source: u64, len: u64) -> Result {
        self.write(target, &self.read(source, len)?)?;
        for from in self.pieces(source, len)? {
            let Some(written) = from.written else { continue };
            for to in self.pieces(target + from.offset as u64, written.len() as u64)? {
                assign(to.written.unwrap_or_default(), get(&written[to.offset..]));
            }
        }
        Ok(())
    }

    pub fn mark_uninitialised(&self, start: u64, len: u64) -> Result {
        self.pieces(start, len)?.into_iter().filter_map(|piece| piece.written).for_each(clear);
        Ok(())
    }

    fn pieces(&self, start: u64, len: u64) -> Result<Vec<Piece<'_>>> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        while done < len {
            let address = start + done;
            let region = self.region(address).ok_or_else(|| {
                error!(InvalidValue, "{len} bytes at {start:#x}: {}", self.explain_stray(address))
            })?;
            ensure!(
                region.access != [Access::None; DEVICE_COUNT],
                InvalidValue,
                "{address:#x} is mapped, but cuMemSetAccess has not opened it"
            );
            let count = (len - done).min(region.end() - address);
            ensure!(
                count == len || region.kind != Kind::Pinned,
                InvalidValue,
                "{len} bytes at {start:#x}: out of bounds of a pinned allocation"
            );
            let first = (address - region.start) as usize;
            let range = first..first + count as usize;
            pieces.push(Piece {
                offset: done as usize,
                values: &region.storage.values[range.clone()],
                written: region.storage.written.as_ref().map(|written| &written[range]),
            });
            done += count;
        }
        Ok(pieces)
    }
}

fn get(cells: &[Cell<u8>]) -> impl Iterator<Item = u8> {
    cells.iter().map(Cell::get)
}

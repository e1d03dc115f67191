//! Byte ranges of shared buffers on the host.
//!
//! The invariant: a byte belongs to at most one `RegionMut`, and a `Region` covers only bytes
//! whose `RegionMut` has been frozen. So nothing is ever read and written at once.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use super::storage::Storage;
use crate::memory::Pool;
use crate::{Element, Result};

/// Memory taken apart into a pointer, so that regions can borrow pieces of it independently.
struct Buffer {
    start: *mut u8,
    owner: Owner,
}

enum Owner {
    /// Reached only through `start` until it goes back to its pool.
    Own(Storage, Weak<Pool>),
    /// Keeps memory from elsewhere alive.
    Other { _keeper: Arc<dyn Send + Sync>, kind: Kind },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// From one of our pinned pools.
    Pinned,
    ReadOnly,
    /// Another library's, which allows its users to write to it.
    Writable,
}

// SAFETY: the buffer owns its bytes, and the module's invariant rules out data races on them.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Buffer {
    fn at(&self, offset: usize) -> *mut u8 {
        self.start.wrapping_add(offset)
    }

    fn into_region(self, len: usize) -> Region {
        Region { buffer: Arc::new(self), offset: 0, len }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Owner::Own(storage, home) = &mut self.owner
            && let Some(pool) = home.upgrade()
        {
            pool.recycle(std::mem::replace(storage, Storage::EMPTY));
        }
    }
}

/// Shared, read-only bytes.
#[derive(Clone)]
pub(crate) struct Region {
    buffer: Arc<Buffer>,
    offset: usize,
    len: usize,
}

impl Region {
    /// The elements of `owner`. It is never moved or changed again, so the borrow of them can last.
    pub fn shared<T: Element>(
        owner: impl AsRef<[T]> + Send + Sync + 'static,
        is_writable: bool,
    ) -> Self {
        let kind = if is_writable { Kind::Writable } else { Kind::ReadOnly };
        let keeper = Arc::new(owner);
        let bytes: &[u8] = bytemuck::cast_slice((*keeper).as_ref());
        let (start, len) = (bytes.as_ptr().cast_mut(), bytes.len());
        Buffer { start, owner: Owner::Other { _keeper: keeper, kind } }.into_region(len)
    }

    pub fn address(&self) -> u64 {
        self.buffer.at(self.offset).expose_provenance() as u64
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self.buffer.owner, Owner::Other { kind: Kind::Pinned, .. })
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self.buffer.owner, Owner::Other { kind: Kind::ReadOnly, .. })
    }

    /// What tells its buffer from others, and the regions in that, or 0 if it is not ours.
    pub fn buffer_and_holders(&self) -> (usize, usize) {
        let is_ours = self.is_pinned() || matches!(self.buffer.owner, Owner::Own(..));
        (
            Arc::as_ptr(&self.buffer).addr(),
            if is_ours { Arc::strong_count(&self.buffer) } else { 0 },
        )
    }

    pub fn adjoins(&self, next: &Self) -> bool {
        Arc::ptr_eq(&self.buffer, &next.buffer) && self.offset + self.len == next.offset
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is inside the buffer, initialised, and frozen.
        unsafe { std::slice::from_raw_parts(self.buffer.at(self.offset), self.len) }
    }

    pub fn part(&self, start: usize, len: usize) -> Self {
        assert!(start <= self.len && len <= self.len - start);
        Self { buffer: self.buffer.clone(), offset: self.offset + start, len }
    }

    /// All `regions` as one, if they lie end to end in one buffer.
    pub fn joined<'a>(regions: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        Some(Self {
            len: Self::adjoining(regions.clone())?.len(),
            ..regions.clone().next()?.clone()
        })
    }

    /// The bytes of all `regions` as one slice, if they lie end to end in one buffer.
    pub fn adjoining<'a>(mut regions: impl Iterator<Item = &'a Self>) -> Option<&'a [u8]> {
        let first = regions.next()?;
        let len = regions.try_fold(first.len, |len, next| {
            (Arc::ptr_eq(&first.buffer, &next.buffer) && next.offset == first.offset + len)
                .then_some(len + next.len)
        })?;
        // SAFETY: every byte of the range is in one of the frozen regions, which outlive the slice.
        Some(unsafe { std::slice::from_raw_parts(first.buffer.at(first.offset), len) })
    }
}

/// Bytes that only their holder can reach.
pub(crate) struct RegionMut(Region);

impl RegionMut {
    /// The first `len` bytes of `storage`, which goes back to `home` after its last use.
    pub(crate) fn new(mut storage: Storage, len: usize, home: Weak<Pool>) -> Self {
        assert!(len <= storage.capacity());
        Self(Buffer { start: storage.start(), owner: Owner::Own(storage, home) }.into_region(len))
    }

    /// # Safety
    /// The `len` bytes at `start` are initialised, and ours alone for as long as `keeper` lives.
    pub unsafe fn pinned(start: *mut u8, len: usize, keeper: impl Send + Sync + 'static) -> Self {
        Self(
            Buffer { start, owner: Owner::Other { _keeper: Arc::new(keeper), kind: Kind::Pinned } }
                .into_region(len),
        )
    }

    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    pub fn address(&self) -> u64 {
        self.0.address()
    }

    pub fn is_pinned(&self) -> bool {
        self.0.is_pinned()
    }

    /// Zeroed bytes that belong to no pool.
    pub fn zeroed(len: usize) -> Result<Self> {
        Ok(Self::new(Storage::zeroed(len)?, len, Weak::new()))
    }

    /// The same, from memory that goes back to the system when it is dropped.
    pub fn lasting(len: usize) -> Result<Self> {
        Ok(Self::new(Storage::lasting(len)?, len, Weak::new()))
    }

    /// Takes the first `len` bytes away.
    pub fn split_off_front(&mut self, len: usize) -> Self {
        let front = Self(self.0.part(0, len));
        (self.0.offset, self.0.len) = (self.0.offset + len, self.0.len - len);
        front
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the range is inside the buffer, initialised, and this value's alone.
        unsafe { std::slice::from_raw_parts_mut(self.0.buffer.at(self.0.offset), self.0.len) }
    }

    pub fn freeze(self) -> Region {
        self.0
    }
}

/// One buffer cut into equal slots, which different threads fill to make a dense batch.
pub(crate) struct Block {
    whole: RegionMut,
    slot_len: usize,
    taken: Box<[AtomicBool]>,
}

impl Block {
    pub fn new(whole: RegionMut, slots: usize) -> Self {
        Self {
            slot_len: whole.0.len / slots,
            whole,
            taken: (0..slots).map(|_| AtomicBool::new(false)).collect(),
        }
    }

    /// The slot at `index`, if it is `len` bytes long and nobody has had it.
    pub fn take(&self, index: usize, len: usize) -> Option<RegionMut> {
        let free = len == self.slot_len && !self.taken[index].swap(true, Ordering::Relaxed);
        free.then(|| RegionMut(self.whole.0.part(index * len, len)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_is_given_out_once_and_only_neighbours_adjoin() {
        let block = Block::new(RegionMut::zeroed(6).unwrap(), 3);
        assert!(block.take(0, 3).is_none());
        let slots = [0, 1, 2].map(|index| {
            let mut slot = block.take(index, 2).unwrap();
            slot.bytes_mut().fill(index as u8);
            slot.freeze()
        });
        assert!(block.take(1, 2).is_none());
        assert_eq!(slots[0].bytes().as_ptr().addr() % 64, 0);
        assert_eq!(Region::adjoining(slots.iter()).unwrap(), [0, 0, 1, 1, 2, 2]);
        assert!(Region::adjoining([&slots[0], &slots[2]].into_iter()).is_none());
    }
}

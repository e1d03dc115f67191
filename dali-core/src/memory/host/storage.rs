//! Where host buffers come from.
#![allow(unsafe_code)]

use memmap2::MmapMut;

use crate::{Error, ErrorKind, Result};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;
const SMALLEST_MAPPED: usize = 64 << 10;

/// Initialised bytes, with room to align their start. They stay in place when this moves.
pub(crate) enum Storage {
    Heap(Vec<u8>),
    Mapped(MmapMut),
}

impl Storage {
    pub const EMPTY: Self = Self::Heap(Vec::new());

    pub fn zeroed(capacity: usize) -> Result<Self> {
        // Aligning by hand lets the allocator hand out untouched zero pages.
        let bytes =
            capacity.checked_add(ALIGNMENT).and_then(|len| bytemuck::try_zeroed_vec(len).ok());
        bytes.inspect(|bytes| ask_for_huge_pages(bytes)).map(Self::Heap).ok_or_else(|| {
            Error::new(ErrorKind::Memory, format!("out of memory for {capacity} bytes"))
        })
    }

    /// For a pool. What it frees goes back to the system, where on the heap it would leave a hole.
    pub fn lasting(capacity: usize) -> Result<Self> {
        if capacity >= SMALLEST_MAPPED
            && let Some(len) = capacity.checked_add(ALIGNMENT)
            && let Ok(bytes) = MmapMut::map_anon(len)
        {
            ask_for_huge_pages(&bytes);
            return Ok(Self::Mapped(bytes));
        }
        Self::zeroed(capacity)
    }

    pub fn capacity(&self) -> usize {
        match self {
            Self::Heap(bytes) => bytes.len().saturating_sub(ALIGNMENT),
            Self::Mapped(bytes) => bytes.len() - ALIGNMENT,
        }
    }

    /// The first aligned byte.
    pub fn start(&mut self) -> *mut u8 {
        let base = match self {
            Self::Heap(bytes) => bytes.as_mut_ptr(),
            Self::Mapped(bytes) => bytes.as_mut_ptr(),
        };
        base.wrapping_add(base.addr().wrapping_neg() % ALIGNMENT)
    }
}

/// Large buffers then take fewer page faults and misses of the TLB.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(bytes: &[u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    if bytes.len() >= 2 * HUGE_PAGE {
        let whole = &bytes[bytes.as_ptr().addr().wrapping_neg() % HUGE_PAGE..];
        // SAFETY: the range is ours, and the advice changes no content. A refusal is harmless.
        unsafe {
            libc::madvise(
                whole.as_ptr().cast_mut().cast(),
                whole.len() / HUGE_PAGE * HUGE_PAGE,
                libc::MADV_HUGEPAGE,
            )
        };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages(_: &[u8]) {}

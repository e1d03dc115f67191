//! What memory needs from the operating system: lazy pages, and addresses the host cannot touch.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::{Deref, Range};
use std::sync::OnceLock;
use std::{mem, ptr};

fn map(len: usize, protection: c_int) -> Option<*mut c_void> {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new anonymous mapping, placed by the kernel, disturbs no other memory.
    let start = unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, -1, 0) };
    (start != libc::MAP_FAILED).then_some(start)
}

/// Zeroed integers that take no memory until they are written.
pub(crate) struct Pages<T: Into<u32> = u8> {
    start: *mut T,
    len: usize,
}

// SAFETY: `Pages` owns its mapping, which belongs to no thread.
unsafe impl<T: Into<u32>> Send for Pages<T> {}
// SAFETY: all `Pages` live in the driver, and are reached only with its lock held.
unsafe impl<T: Into<u32>> Sync for Pages<T> {}

impl<T: Into<u32>> Pages<T> {
    pub fn new(len: usize) -> Option<Self> {
        let start = map(len.checked_mul(size_of::<T>())?, libc::PROT_READ | libc::PROT_WRITE)?;
        Some(Self { start: start.cast(), len })
    }
}

impl<T: Into<u32>> Deref for Pages<T> {
    // Cells, since the program writes to pinned memory behind our back.
    type Target = [Cell<T>];

    fn deref(&self) -> &Self::Target {
        // SAFETY: the mapping is `len` zeroed integers, and lives as long as `self`.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.len) }
    }
}

impl<T: Into<u32>> Drop for Pages<T> {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no borrow of it outlives `self`.
        unsafe { libc::munmap(self.start.cast(), self.len * size_of::<T>()) };
    }
}

/// Zeroes a part of some [`Pages`]. Whole pages go back to the system, which takes no time for those
/// that were never written.
pub(crate) fn clear(cells: &[Cell<u8>]) {
    /// A multiple of every system's page.
    const SPAN: usize = 64 << 10;
    let (head, rest) = cells.split_at(cells.len().min(cells.as_ptr().addr().wrapping_neg() % SPAN));
    let (whole, tail) = rest.split_at(rest.len() / SPAN * SPAN);
    [head, tail].into_iter().for_each(|edge| edge.iter().for_each(|cell| cell.set(0)));
    // SAFETY: the range is in a private anonymous mapping, which reads as zeros afterwards.
    unsafe { libc::madvise(whole.as_ptr().cast_mut().cast(), whole.len(), libc::MADV_DONTNEED) };
}

static DEVICE_ADDRESSES: OnceLock<Range<u64>> = OnceLock::new();
static PREVIOUS_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

/// The range that device pointers come from. The host faults on all of it.
pub(crate) fn device_addresses() -> &'static Range<u64> {
    DEVICE_ADDRESSES.get_or_init(|| {
        install_handler();
        let mut sizes = (30..=44).rev().map(|bits| 1usize << bits);
        sizes
            .find_map(|len| map(len, libc::PROT_NONE).map(|at| at as u64..at as u64 + len as u64))
            .unwrap_or(0..0)
    })
}

fn install_handler() {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the type that SA_SIGINFO asks for.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGSEGV, ptr::null(), &mut action);
        PREVIOUS_HANDLER.get_or_init(|| action);
        action.sa_sigaction = explain_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
    }
}

/// Names the fault and steps aside: the access repeats, and meets the previous handler.
extern "C" fn explain_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    const MESSAGE: &str = "dali-cuda-sim: host access to device memory\n";
    // SAFETY: the kernel passes a valid `info`; `write` and `sigaction` are safe in a handler.
    unsafe {
        let address = (*info).si_addr() as u64;
        if DEVICE_ADDRESSES.get().is_some_and(|range| range.contains(&address)) {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        }
        if let Some(previous) = PREVIOUS_HANDLER.get() {
            libc::sigaction(signal, previous, ptr::null_mut());
        }
    }
}

//! A queue's work, which is held back so that all its tables go up in one copy.
#![allow(unsafe_code)]

use super::driver::{self, Context, Function, Route, Stream};
use super::{Resources, timing};
use crate::Result;
use crate::memory::{DeviceRegion, RegionMut};

/// Kernels read tables with their widest accesses.
const TABLE_ALIGNMENT: usize = 16;
const LEAST_SPARE_BYTES: usize = 16 << 10;

pub(super) enum Command {
    Copy(Route, usize),
    Fill {
        address: u64,
        byte: u8,
        len: usize,
    },
    /// Says that a range holds nothing of use from here on.
    Forget {
        address: u64,
        len: usize,
    },
    Launch {
        function: Function,
        shape: [u32; 3],
        arguments: [u64; 2],
    },
}

/// Tables on the host, and their place on the GPU.
struct Page {
    staged: RegionMut,
    target: DeviceRegion,
    used: usize,
}

#[derive(Default)]
pub(super) struct Commands {
    waiting: Vec<Command>,
    pages: Vec<Page>,
    /// The pages before this one have been sent.
    unsent: usize,
    /// Whether the stream may be at work.
    pub is_running: bool,
}

impl Commands {
    pub fn push(&mut self, command: Command) {
        self.waiting.push(command);
    }

    /// The address on the GPU of a table of `len` bytes, and the bytes to fill.
    pub fn table(&mut self, len: usize, resources: &Resources) -> Result<(u64, &mut [u8])> {
        let has_room = |page: &Page| len <= page.target.len().saturating_sub(page.used);
        let place = match self.pages[self.unsent..].iter().position(has_room) {
            Some(place) => self.unsent + place,
            None => self.add_page(len, resources)?,
        };
        let Page { staged, target, used } = &mut self.pages[place];
        let start = *used;
        *used = (start + len).next_multiple_of(TABLE_ALIGNMENT);
        Ok((target.address() + start as u64, &mut staged.bytes_mut()[start..start + len]))
    }

    /// The room to spare grows with what has been asked for, so a batch of any size needs few pages.
    fn add_page(&mut self, len: usize, resources: &Resources) -> Result<usize> {
        let page = |len| {
            let staged = resources.pinned.host_region(len)?;
            Ok(Page { staged, target: resources.pool.device_region(len)?, used: 0 })
        };
        let so_far: usize = self.pages.iter().map(|page| page.used).sum();
        let spare = (len.saturating_add(so_far) / 4).max(LEAST_SPARE_BYTES);
        let made: Result<Page> = page(len.saturating_add(spare)).or_else(|_| page(len));
        self.pages.push(made?);
        Ok(self.pages.len() - 1)
    }

    /// Hands the tables, and then the work, to the driver.
    ///
    /// # Safety
    /// All memory that the commands touch lasts, as `self` does, until the stream is done.
    pub unsafe fn submit(&mut self, context: Context, stream: Stream) -> Result<()> {
        let upload = |page: &Page| {
            let route = Route::Upload { from: page.staged.address(), to: page.target.address() };
            Command::Copy(route, page.used.min(page.target.len()))
        };
        let first = std::mem::replace(&mut self.unsent, self.pages.len());
        for command in self.pages[first..].iter().map(upload).chain(self.waiting.drain(..)) {
            self.is_running = true;
            // SAFETY: the caller's promise.
            unsafe { command.issue(context, stream) }?;
        }
        Ok(())
    }
}

impl Command {
    /// # Safety
    /// As for [`Commands::submit`].
    unsafe fn issue(self, context: Context, stream: Stream) -> Result<()> {
        // SAFETY: the caller's promise. A kernel's parameters were checked against its PTX.
        unsafe {
            match self {
                Self::Copy(route, len) => context.copy(route, len, stream),
                Self::Fill { address, byte, len } => context.fill(address, byte, len, stream),
                Self::Forget { address, len } => {
                    driver::mark_uninitialised_in_turn(context, address, len, stream)
                }
                Self::Launch { function, shape, arguments } => {
                    let launch = || context.launch(function, shape, &arguments, stream);
                    timing::around(context, stream, launch)
                }
            }
        }
    }
}

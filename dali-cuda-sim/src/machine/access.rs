//! Loads, stores and atomics: alignment, and the way to each state space.

use super::races::Touch;
use super::{Frame, GlobalMemory, LaneResult, SharedMemory, each_lane, first_lane};
use crate::error::{Error, Result, ensure, error};
use crate::kernel::{Mask, Place, Register, Space, Update, WARP};

pub(super) struct Spaces<'a> {
    pub global: GlobalMemory<'a>,
    pub shared: SharedMemory,
    pub arguments: &'a [u8],
    /// The sectors of global memory that loads and stores have asked for.
    pub sectors: u64,
}

/// Calls the instance of a method for the bytes of an element and of the whole access.
macro_rules! by_size {
    ($self:ident.$method:ident $arguments:tt, $element_bytes:expr, $count:expr) => {
        by_size!($self.$method $arguments, ($element_bytes, $element_bytes * $count);
            1 1, 1 2, 1 4, 2 2, 2 4, 2 8, 4 4, 4 8, 4 16, 8 8, 8 16)
    };
    ($self:ident.$method:ident $arguments:tt, $sizes:expr; $($element:literal $whole:literal),*) => {
        match $sizes {
            $(($element, $whole) => $self.$method::<$element, $whole> $arguments,)*
            sizes => unreachable!("decoding admits no access of {sizes:?} bytes"),
        }
    };
}

impl Spaces<'_> {
    pub fn load(
        &mut self,
        frame: &mut Frame,
        lanes: Mask,
        from: &Place,
        to: &[Register],
    ) -> LaneResult {
        self.sectors += sectors(frame, lanes, from);
        by_size!(self.load_sized(frame, lanes, from, to), from.element_bytes, to.len())
    }

    pub fn store(
        &mut self,
        frame: &mut Frame,
        lanes: Mask,
        to: &Place,
        from: &[Register],
    ) -> LaneResult {
        self.sectors += sectors(frame, lanes, to);
        by_size!(self.store_sized(frame, lanes, to, from), to.element_bytes, from.len())
    }

    pub fn atomic(
        &mut self,
        frame: &mut Frame,
        lanes: Mask,
        at: &Place,
        result: Register,
        operands: [Register; 2],
        update: &Update,
    ) -> LaneResult {
        for lane in each_lane(lanes) {
            let [a, b] = operands.map(|operand| frame.registers[operand][lane]);
            let (address, thread) = (address(frame, at, lane), frame.first_thread + lane);
            let change = |old| update(old, a, b);
            let old = match at.element_bytes {
                2 => self.update::<2>(at.space, address, thread, change),
                4 => self.update::<4>(at.space, address, thread, change),
                8 => self.update::<8>(at.space, address, thread, change),
                _ => Err(error!(LaunchFailed, "no atomic has this size")),
            };
            frame.registers[result][lane] =
                old.map_err(|error| blame(error, lane, "atomic", at.element_bytes, address))?;
        }
        Ok(())
    }

    fn load_sized<const ELEMENT: usize, const N: usize>(
        &mut self,
        frame: &mut Frame,
        lanes: Mask,
        from: &Place,
        results: &[Register],
    ) -> LaneResult {
        // Arguments and descriptors are read from one address by all lanes, and once is enough.
        let bases = &frame.registers[from.base];
        let first = first_lane(lanes);
        let uniform = matches!(from.space, Space::Global | Space::Param)
            && each_lane(lanes).all(|lane| bases[lane] == bases[first]);
        for lane in each_lane(if uniform { 1 << first } else { lanes }) {
            let address = address(frame, from, lane);
            let bytes = (self.read::<N>(from.space, address, frame, lane))
                .map_err(|error| blame(error, lane, "load", N, address))?;
            for (&result, element) in
                results[..N / ELEMENT].iter().zip(bytes.as_chunks::<ELEMENT>().0)
            {
                frame.registers[result][lane] = widen(*element);
            }
        }
        if uniform {
            for &result in results {
                frame.set(result, lanes, &[frame.registers[result][first]; WARP]);
            }
        }
        Ok(())
    }

    fn store_sized<const ELEMENT: usize, const N: usize>(
        &mut self,
        frame: &mut Frame,
        lanes: Mask,
        to: &Place,
        values: &[Register],
    ) -> LaneResult {
        for lane in each_lane(lanes) {
            let mut bytes = [0; N];
            for (&value, element) in
                values[..N / ELEMENT].iter().zip(bytes.as_chunks_mut::<ELEMENT>().0)
            {
                *element = narrow(frame.registers[value][lane]);
            }
            let address = address(frame, to, lane);
            (self.write(to.space, address, frame, lane, bytes))
                .map_err(|error| blame(error, lane, "store", N, address))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn read<const N: usize>(
        &mut self,
        space: Space,
        address: u64,
        frame: &mut Frame,
        lane: usize,
    ) -> Result<[u8; N]> {
        let (space, offset) = resolve::<N>(space, address)?;
        let bytes = match space {
            Space::Global | Space::Generic => return self.global.read(address, Touch::Read),
            Space::Shared => return self.shared.read(offset, frame.first_thread + lane),
            Space::Local => &*frame.local(lane),
            Space::Param => self.arguments,
        };
        let found = bytes.get(offset..).and_then(|rest| rest.first_chunk().copied());
        found
            .ok_or_else(|| error!(IllegalAddress, "out of bounds of local memory or the arguments"))
    }

    #[inline(always)]
    fn write<const N: usize>(
        &mut self,
        space: Space,
        address: u64,
        frame: &mut Frame,
        lane: usize,
        bytes: [u8; N],
    ) -> Result {
        match resolve::<N>(space, address)? {
            (Space::Global | Space::Generic, _) => self.global.write(address, bytes, Touch::Write),
            (Space::Shared, offset) => self.shared.write(offset, frame.first_thread + lane, bytes),
            (Space::Local, offset) => (frame.local(lane).get_mut(offset..offset + N))
                .map(|target| target.copy_from_slice(&bytes))
                .ok_or_else(|| error!(IllegalAddress, "out of bounds of local memory")),
            (Space::Param, _) => Err(error!(IllegalAddress, "the arguments are read-only")),
        }
    }

    /// Returns the old value.
    fn update<const N: usize>(
        &mut self,
        space: Space,
        address: u64,
        thread: usize,
        change: impl Fn(u64) -> u64,
    ) -> Result<u64> {
        let change = |old: [u8; N]| narrow(change(widen(old)));
        match resolve::<N>(space, address)? {
            (Space::Global, _) => {
                let old = self.global.read(address, Touch::Atomic)?;
                self.global.write(address, change(old), Touch::Atomic).map(|()| widen(old))
            }
            (Space::Shared, offset) => self.shared.update(offset, thread, change).map(widen),
            _ => Err(error!(IllegalAddress, "atomics need global or shared memory")),
        }
    }
}

/// The 32-byte sectors of global memory that one instruction of a warp touches.
fn sectors(frame: &Frame, lanes: Mask, place: &Place) -> u64 {
    let space = match place.space {
        Space::Generic => Space::of(address(frame, place, first_lane(lanes))),
        named => named,
    };
    if space != Space::Global {
        return 0;
    }
    let (mut seen, mut count) = ([0; WARP], 0);
    for sector in each_lane(lanes).map(|lane| address(frame, place, lane) / 32) {
        if !seen[..count].iter().rev().any(|&known| known == sector) {
            (seen[count], count) = (sector, count + 1);
        }
    }
    count as u64
}

#[inline(always)]
fn address(frame: &Frame, place: &Place, lane: usize) -> u64 {
    frame.registers[place.base][lane].wrapping_add(place.offset)
}

/// The space of an aligned address, and the offset there: spaces other than global have 32 bits.
#[inline(always)]
fn resolve<const N: usize>(space: Space, address: u64) -> Result<(Space, usize)> {
    ensure!(address.is_multiple_of(N as u64), MisalignedAddress, "misaligned");
    Ok((if space == Space::Generic { Space::of(address) } else { space }, address as u32 as usize))
}

#[inline(always)]
fn widen<const N: usize>(bytes: [u8; N]) -> u64 {
    let mut all = [0; 8];
    all[..N].copy_from_slice(&bytes);
    u64::from_le_bytes(all)
}

#[inline(always)]
fn narrow<const N: usize>(value: u64) -> [u8; N] {
    std::array::from_fn(|index| value.to_le_bytes()[index])
}

#[cold]
fn blame(error: Error, lane: usize, access: &str, bytes: usize, address: u64) -> (usize, Error) {
    (lane, error.within(format!("{bytes}-byte {access} at {address:#x}")))
}

//! What tests can ask of the simulator beyond the driver API.

use crate::device::DEVICE_COUNT;
use crate::driver::{ALLOCATIONS_TO_FAIL, Driver, Handle};
use crate::{machine, memory};

macro_rules! counts {
    ($($name:ident => $count:expr,)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u64 {
            $count
        }
    )*};
}

counts! {
    daliSimDeviceSyncCount => Driver::lock().counts.synchronisations,
    daliSimStreamSyncCount => Driver::lock().counts.stream_synchronisations,
    daliSimEventSyncCount => Driver::lock().counts.event_synchronisations,
    daliSimUploadCount => Driver::lock().counts.uploads,
    daliSimLaunchCount => Driver::lock().counts.launches,
    daliSimAllocationCount => Driver::lock().counts.allocations,
    daliSimInstructionCount => machine::thread_instructions(),
    daliSimSectorCount => machine::sectors(),
}

#[unsafe(no_mangle)]
extern "C" fn daliSimBytesInUse(device: i32) -> u64 {
    let device = usize::try_from(device).ok().filter(|&device| device < DEVICE_COUNT);
    device.map_or(0, memory::bytes_in_use)
}

#[unsafe(no_mangle)]
extern "C" fn daliSimFailAllocations(count: u32) {
    ALLOCATIONS_TO_FAIL.set(count);
}

export! {
    fn daliSimMarkUninitialised(driver, start: u64, len: u64) {
        driver.memory.mark_uninitialised(start, len)
    }

    fn daliSimMarkUninitialisedAsync(driver, start: u64, len: u64, stream: Handle) {
        driver.memory.check_range(start, len)?;
        let work = Box::new(move |memory: &memory::Memory| memory.mark_uninitialised(start, len));
        driver.submit(stream, None, work).map(drop)
    }
}

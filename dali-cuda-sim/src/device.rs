//! The simulated devices and their limits.

pub(crate) const DEVICE_COUNT: usize = 2;
pub(crate) const MEMORY_BYTES: u64 = 4 << 30;
pub(crate) const MAX_BLOCK_THREADS: u32 = 1024;
pub(crate) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(crate) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// The limit on static shared memory, and on all of it until a kernel opts in to more.
pub(crate) const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
pub(crate) const CONSTANT_BYTES: u32 = 64 << 10;
pub(crate) const MAX_PARAMETER_BYTES: u32 = 32764;

pub(crate) struct Model {
    pub name: &'static str,
    /// Ten times the compute capability, as in `sm_90`.
    pub architecture: u32,
    pub opt_in_shared_bytes: u32,
}

pub(crate) const MODELS: [Model; DEVICE_COUNT] = [
    Model { name: "dali-rs simulator sm_90", architecture: 90, opt_in_shared_bytes: 227 << 10 },
    Model { name: "dali-rs simulator sm_80", architecture: 80, opt_in_shared_bytes: 163 << 10 },
];

/// The value of a `CUdevice_attribute`.
pub(crate) fn attribute(device: usize, attribute: u32) -> Option<u32> {
    let model = &MODELS[device];
    Some(match attribute {
        1 => MAX_BLOCK_THREADS,
        2..=4 => MAX_BLOCK[attribute as usize - 2],
        5..=7 => MAX_GRID[attribute as usize - 5],
        8 => DEFAULT_SHARED_BYTES,
        9 => CONSTANT_BYTES,
        10 => 32,           // warp size
        12 | 82 => 65536,   // registers in a block, in a multiprocessor
        16 => 4,            // multiprocessors: few, so that grids sized by them are small
        18 | 83 | 115 => 0, // integrated, managed memory, memory pools
        19 | 41 | 102 => 1, // mapped host memory, unified addressing, virtual memory
        38 => 4 << 20,      // L2 cache
        39 => 2048,         // threads in a multiprocessor
        75 => model.architecture / 10,
        76 => model.architecture % 10,
        81 => model.opt_in_shared_bytes + 1024, // shared memory in a multiprocessor
        97 => model.opt_in_shared_bytes,
        106 => 32, // blocks in a multiprocessor
        _ => return None,
    })
}

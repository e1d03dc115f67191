//! Kernels, specialised and compiled on first use.

use std::collections::HashMap;
use std::ffi::CString;
use std::fmt::Display;
use std::sync::{Arc, Mutex};

use super::driver::Function;
use super::nvrtc::Nvrtc;
use super::{cache, device_error};
use crate::{Device, Result, lock};

const BATCH_HEADER: &str = include_str!("batch.cuh");

/// The CUDA C++ of a kernel, and the macros that specialise it. NVRTC compiles it on first use.
///
/// `BATCH_KERNEL(name, Descriptor) { ... }` defines it. The body runs in each block, with the
/// descriptor of the block's `sample` and the place `block` among that sample's blocks. It may use
/// `THREADS`, and the types `u8` to `u64` and `i8` to `i64`.
#[derive(Clone, Debug)]
pub struct Kernel {
    name: &'static str,
    sources: &'static [&'static str],
    options: Vec<String>,
}

/// A device's kernels. Each has a lock of its own, so different ones compile at the same time.
#[derive(Default)]
pub(super) struct Loaded(Mutex<HashMap<Key, Arc<Entry>>>);

/// A kernel's name, where its sources lie, and its options. Two users may choose one name.
type Key = (&'static str, [usize; 2], Vec<String>);

struct Entry {
    kernel: Kernel,
    function: Mutex<Option<Function>>,
}

impl Kernel {
    /// The threads in every block.
    pub const THREADS: usize = 256;

    /// The kernel `name` in `sources`, which are joined in their order.
    pub fn new(name: &'static str, sources: &'static [&'static str]) -> Self {
        // Only the multiply-adds that are written out are fused, as on the CPU.
        Self { name, sources, options: vec!["--std=c++17".into(), "--fmad=false".into()] }
            .define("THREADS", Self::THREADS)
    }

    /// Defines a macro.
    #[must_use]
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        self.options.push(format!("-D{name}={value}"));
        self
    }

    /// The kernel's name.
    #[doc(hidden)]
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its name and macros.
    #[doc(hidden)]
    pub fn describe(&self) -> String {
        format!("{} {}", self.name, self.options.join(" "))
    }

    /// Compiles a cubin for an architecture such as 90, and gives the assembler's report of
    /// registers and spills.
    #[doc(hidden)]
    pub fn assembler_report(&self, architecture: u32) -> Result<String> {
        let options =
            [format!("--gpu-architecture=sm_{architecture}"), "--ptxas-options=-v".into()];
        Ok(Nvrtc::of(Device::current()?)?
            .compile(self.name, &self.source(), &[&self.options[..], &options].concat(), true)?
            .1)
    }

    /// The compiled kernel, checked to take `arguments` 64-bit parameters.
    pub(super) fn function(self, device: Device, arguments: usize) -> Result<Function> {
        let place = [self.sources.as_ptr() as usize, self.sources.len()];
        let mut loaded = lock(&device.state().functions.0);
        let entry = loaded.entry((self.name, place, self.options.clone()));
        let entry = entry
            .or_insert_with(|| Arc::new(Entry { kernel: self, function: Mutex::default() }))
            .clone();
        drop(loaded);
        let mut function = lock(&entry.function);
        function.map_or_else(|| Ok(*function.insert(entry.kernel.load(device, arguments)?)), Ok)
    }

    fn load(&self, device: Device, arguments: usize) -> Result<Function> {
        let nvrtc = Nvrtc::of(device)?;
        let known = nvrtc.target(device)?;
        let image = |target: String, cubin| {
            let source = self.source();
            let options = [&self.options[..], &[format!("--gpu-architecture={target}")]].concat();
            let key = format!("{:?} {options:?} {source}", nvrtc.version);
            cache::get_or_compile(&key, || {
                Ok(nvrtc.compile(self.name, &source, &options, cubin)?.0)
            })
        };
        let (context, entry) = (device.context()?, CString::new(self.name).unwrap_or_default());
        let ptx = image(format!("compute_{known}"), false)?;
        self.check_parameters(&String::from_utf8_lossy(&ptx), arguments)?;
        // A driver refuses PTX from an NVRTC that is newer than itself, but may take its machine code.
        let function = context.load(&ptx, &entry)?.map_or_else(
            || context.load(&image(format!("sm_{known}"), true)?, &entry),
            |it| Ok(Some(it)),
        )?;
        function.ok_or_else(|| device_error("the driver is too old for this NVRTC; update it, or set DALI_NVRTC to an older one"))
    }

    /// The driver cannot tell when an argument has the wrong width.
    fn check_parameters(&self, ptx: &str, arguments: usize) -> Result<()> {
        let list = ptx
            .split_once(&format!(".entry {}(", self.name))
            .and_then(|(_, rest)| rest.split_once(')'))
            .unwrap_or_default()
            .0;
        let is_wide = |parameter: &str| {
            matches!(parameter.split_whitespace().nth(1), Some(".u64" | ".s64" | ".b64"))
        };
        if list.split(',').count() == arguments && list.split(',').all(is_wide) {
            return Ok(());
        }
        Err(device_error(format!(
            "the kernel {} is given {arguments} 64-bit arguments, but takes ({list})",
            self.name
        )))
    }

    fn source(&self) -> String {
        [&[BATCH_HEADER], self.sources].concat().concat()
    }
}

/// Every specialisation that has been asked for on `device`.
pub fn kernels_in_use(device: Device) -> Vec<Kernel> {
    lock(&device.state().functions.0).values().map(|entry| entry.kernel.clone()).collect()
}

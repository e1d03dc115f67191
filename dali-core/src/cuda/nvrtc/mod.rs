//! NVRTC, the run-time compiler. It is loaded here and not through cudarc, which takes one major
//! version and no path.
#![allow(unsafe_code)]

mod search;

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;

use super::{device_error, driver};
use crate::{Device, Result, lock};

type Program = *mut c_void;

pub(super) struct Nvrtc {
    library: Library,
    /// The compiler opens this by its bare name, which finds only what is on the path or loaded.
    builtins: Option<Library>,
    pub version: (u32, u32),
    /// Compute capabilities as `major * 10 + minor`, in rising order.
    architectures: Vec<u32>,
}

/// Calls an NVRTC function, giving the type of each argument, and returns its status as a `Result`.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr => $type:ty),*) => {
        // SAFETY: each use states the signature in nvrtc.h, and passes buffers of the sizes it asks.
        match unsafe { $library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name).map(|function| function($($argument),*)) } {
            Ok(0) => Ok(()),
            Ok(status) => Err(device_error(format!("{} failed with status {status}", $name))),
            Err(_) => Err(device_error(format!("the library has no {}", $name))),
        }
    };
}

impl Nvrtc {
    /// The compiler for `device`. A search that fails is made again the next time.
    pub fn of(device: Device) -> Result<&'static Self> {
        let mut found = lock(&device.state().compiler);
        found.map_or_else(|| Ok(*found.insert(search::find(device)?)), Ok)
    }

    /// The architecture to compile for.
    pub fn target(&self, device: Device) -> Result<u32> {
        search::target(self.version, &self.architectures, driver::version()?, device.capability())
    }

    fn has_builtins(&self) -> bool {
        self.builtins.is_some()
    }

    fn open(path: &Path) -> Result<Self> {
        // SAFETY: these are NVIDIA's libraries from the system's or the user's own folders.
        let load = |path: &Path| unsafe { Library::new(path) };
        let library = load(path).map_err(|error| {
            device_error(std::error::Error::source(&error).unwrap_or(&error).to_string())
        })?;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        call!(library, "nvrtcVersion", &mut major => *mut u32, &mut minor => *mut u32)?;
        if major < 12 {
            return Err(device_error(format!(
                "it is version {major}.{minor}, and 12 or later is needed"
            )));
        }
        call!(library, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int)?;
        let mut architectures = vec![0; count as usize];
        call!(library, "nvrtcGetSupportedArchs", architectures.as_mut_ptr() => *mut u32)?;
        let name = match cfg!(windows) {
            true => format!("nvrtc-builtins64_{major}{minor}.dll"),
            false => format!("libnvrtc-builtins.so.{major}.{minor}"),
        };
        // A bare name may have found a library that another package loaded from its own folder.
        let homes = [path.into()].into_iter().chain(real_path(&library));
        let mut places =
            homes.map(|home: PathBuf| home.with_file_name(&name)).chain([name.clone().into()]);
        let builtins = places.find_map(|place| load(&place).ok());
        Ok(Self { library, builtins, version: (major, minor), architectures })
    }

    /// Returns PTX that ends in a zero byte, or a cubin, and the compiler's log.
    pub fn compile(
        &self,
        name: &str,
        source: &str,
        options: &[String],
        cubin: bool,
    ) -> Result<(Vec<u8>, String)> {
        let text = |text: &str| {
            CString::new(text).map_err(|_| device_error("kernel text holds a zero byte"))
        };
        let (file, source) = (text(&format!("{name}.cu"))?, text(source)?);
        let options = options.iter().map(|option| text(option)).collect::<Result<Vec<_>>>()?;
        let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();

        let mut program: Program = null_mut();
        call!(self.library, "nvrtcCreateProgram", &mut program => *mut Program, source.as_ptr() => *const c_char,
            file.as_ptr() => *const c_char, 0 => c_int, null() => *const c_void, null() => *const c_void)?;
        let compiled = call!(self.library, "nvrtcCompileProgram", program => Program,
            options.len() as c_int => c_int, options.as_ptr() => *const *const c_char);
        let log = self.fetch(program, "ProgramLog").unwrap_or_default();
        let log =
            CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned();
        let image =
            compiled.and_then(|()| self.fetch(program, if cubin { "CUBIN" } else { "PTX" }));
        call!(self.library, "nvrtcDestroyProgram", &mut program => *mut Program)?;
        match image {
            Ok(image) => Ok((image, log)),
            Err(error) => {
                Err(device_error(format!("cannot compile the kernel {name}: {error}\n{log}")))
            }
        }
    }

    fn fetch(&self, program: Program, what: &str) -> Result<Vec<u8>> {
        let (getter, sizer, mut size) =
            (format!("nvrtcGet{what}"), format!("nvrtcGet{what}Size"), 0);
        call!(self.library, sizer.as_str(), program => Program, &mut size => *mut usize)?;
        let mut bytes = vec![0; size];
        call!(self.library, getter.as_str(), program => Program, bytes.as_mut_ptr() => *mut u8)?;
        Ok(bytes)
    }
}

/// The file that `library` was loaded from.
#[cfg(target_os = "linux")]
fn real_path(library: &Library) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: the symbol is only an address, zeros are a valid `Dl_info`, and the name that `dladdr`
    // gives lasts as long as the library.
    let name = unsafe {
        let (symbol, mut info) = (*library.get("nvrtcVersion").ok()?, std::mem::zeroed());
        let is_found = libc::dladdr(symbol, &mut info) != 0 && !info.dli_fname.is_null();
        is_found.then(|| CStr::from_ptr(info.dli_fname))?
    };
    std::fs::canonicalize(std::ffi::OsStr::from_bytes(name.to_bytes())).ok()
}

#[cfg(not(target_os = "linux"))]
fn real_path(_: &Library) -> Option<PathBuf> {
    None
}

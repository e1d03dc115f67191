//! NVRTC, the run-time compiler. It is loaded here and not through cudarc, which takes one major
//! version and no path.
#![allow(unsafe_code)]

use std::env;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

use super::device_error;
use crate::Result;

const NAMES: [&str; 2] = if cfg!(windows) {
    ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    ["libnvrtc.so.13", "libnvrtc.so.12"]
};

type Program = *mut c_void;

pub(super) struct Nvrtc {
    library: Library,
    /// The compiler opens this by its bare name, which finds only what is on the path or loaded.
    _builtins: Vec<Library>,
    pub version: (c_int, c_int),
    /// Compute capabilities as `major * 10 + minor`, in rising order.
    pub architectures: Vec<c_int>,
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
    pub fn get() -> Result<&'static Self> {
        static FOUND: LazyLock<Result<Nvrtc>> = LazyLock::new(Nvrtc::find);
        FOUND.as_ref().map_err(Clone::clone)
    }

    fn find() -> Result<Self> {
        if let Some(setting) =
            env::var_os("DALI_NVRTC").filter(|setting| !setting.is_empty()).map(PathBuf::from)
        {
            let path = NAMES
                .iter()
                .map(|name| setting.join(name))
                .find(|path| path.is_file())
                .unwrap_or(setting);
            return Self::open(&path).map_err(|error| {
                error.prefixed(format!("cannot use NVRTC from DALI_NVRTC, {}", path.display()))
            });
        }
        let folders = [PathBuf::new()].into_iter().chain(toolkit_folders()).chain(wheel_folders());
        folders.flat_map(|folder| NAMES.map(|name| folder.join(name))).find_map(|path| Self::open(&path).ok()).ok_or_else(|| {
            device_error(
                "NVRTC 12 or 13, which compiles the GPU kernels, was not found; install the CUDA toolkit, \
                 run `pip install nvidia-cuda-nvrtc-cu12`, or set DALI_NVRTC to the library's path",
            )
        })
    }

    fn open(path: &Path) -> Result<Self> {
        // SAFETY: these are NVIDIA's libraries from the system's or the user's own folders.
        let load = |path: &Path| unsafe { Library::new(path) };
        let library = load(path).map_err(|error| {
            device_error(std::error::Error::source(&error).unwrap_or(&error).to_string())
        })?;
        let (mut major, mut minor, mut count) = (0, 0, 0);
        call!(library, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int)?;
        if major < 12 {
            return Err(device_error(format!(
                "it is version {major}.{minor}, and 12 or later is needed"
            )));
        }
        call!(library, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int)?;
        let mut architectures = vec![0; count as usize];
        call!(library, "nvrtcGetSupportedArchs", architectures.as_mut_ptr() => *mut c_int)?;
        let builtins = [
            format!("libnvrtc-builtins.so.{major}.{minor}"),
            format!("nvrtc-builtins64_{major}{minor}.dll"),
        ];
        let _builtins =
            builtins.iter().filter_map(|name| load(&path.with_file_name(name)).ok()).collect();
        Ok(Self { library, _builtins, version: (major, minor), architectures })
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

fn from_environment<const N: usize>(names: [&str; N]) -> impl Iterator<Item = PathBuf> {
    names.into_iter().filter_map(env::var_os).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn toolkit_folders() -> impl Iterator<Item = PathBuf> {
    let roots = from_environment(["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"])
        .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots.flat_map(|root| ["lib64", "lib", "bin", "bin/x64"].map(|folder| root.join(folder)))
}

/// Where NVIDIA's wheels put the library, in each Python installation that is in sight.
fn wheel_folders() -> impl Iterator<Item = PathBuf> {
    let children = |folder: PathBuf| {
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let list = |name| {
        env::split_paths(&env::var_os(name).unwrap_or_default())
            .filter(|path| path.is_absolute())
            .collect::<Vec<_>>()
    };
    let prefixes = from_environment(["VIRTUAL_ENV", "CONDA_PREFIX"])
        .chain(list("PATH").into_iter().filter_map(|folder| Some(folder.parent()?.to_owned())))
        .chain(env::home_dir().map(|home| home.join(".local")))
        .chain(
            env::home_dir()
                .into_iter()
                .flat_map(move |home| children(home.join(".pyenv/versions"))),
        );
    let is_python = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3"))
    };
    let libraries = prefixes.flat_map(move |prefix| {
        children(prefix.join("lib")).filter(is_python).chain([prefix.join("Lib")])
    });
    let packages = libraries
        .flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name)));
    let folders = ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib", "nvidia/cuda_nvrtc/bin"];
    list("PYTHONPATH")
        .into_iter()
        .chain(packages)
        .flat_map(move |packages| folders.map(|folder| packages.join(folder)))
}

//! Finding an NVRTC that suits the driver and the card.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::Nvrtc;
use crate::cuda::{device_error, driver};
use crate::packages::package_folders;
use crate::{Device, Result, lock};

const NAMES: [&str; 2] = if cfg!(windows) {
    ["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    ["libnvrtc.so.13", "libnvrtc.so.12"]
};

pub(super) fn find(device: Device) -> Result<&'static Nvrtc> {
    let (driver, card) = (driver::version()?, device.capability());
    let setting = env::var_os("DALI_NVRTC").filter(|it| !it.is_empty()).map(PathBuf::from);
    let paths: Vec<PathBuf> = match &setting {
        Some(folder) if NAMES.iter().any(|name| folder.join(name).is_file()) => {
            libraries_in([folder.clone()]).collect()
        }
        Some(path) => vec![path.clone()],
        None => {
            let imported = wheel_folders(package_folders());
            let folders = toolkit_folders().chain(imported).chain(wheel_folders(other_packages()));
            NAMES.map(PathBuf::from).into_iter().chain(libraries_in(folders)).collect()
        }
    };
    let (mut refusals, mut without_builtins) = (BTreeMap::new(), None);
    for path in paths {
        match open(&path).map(|it| (it, target(it.version, &it.architectures, driver, card))) {
            Ok((nvrtc, Ok(_))) if nvrtc.has_builtins() => return Ok(nvrtc),
            Ok((nvrtc, Ok(_))) => _ = without_builtins.get_or_insert(nvrtc),
            // A bare name that the loader does not know is no news.
            Err(_) if setting.is_none() && path.is_relative() => {}
            Ok((_, Err(error))) | Err(error) => _ = refusals.insert(path, error),
        }
    }
    without_builtins.ok_or_else(|| {
        let causes = refusals.iter().map(|(path, error)| format!("{}: {error}", path.display()));
        let causes = causes.collect::<Vec<_>>().join("; ");
        let remedy = "install the CUDA toolkit, run `pip install nvidia-cuda-nvrtc-cu12`, or set \
                      DALI_NVRTC to the library's path";
        device_error(match (setting, refusals.is_empty()) {
            (Some(_), _) => format!("cannot use NVRTC from DALI_NVRTC, {causes}"),
            (None, true) => {
                format!("NVRTC 12 or 13, which compiles the GPU kernels, was not found; {remedy}")
            }
            (None, false) => format!("no NVRTC here suits {device:?} ({causes}); {remedy}"),
        })
    })
}

/// The architecture for which an NVRTC of this `version` compiles for the `card`, if the result runs.
pub(super) fn target(
    version: (u32, u32),
    architectures: &[u32],
    driver: (u32, u32),
    card: (u32, u32),
) -> Result<u32> {
    let ((major, minor), own) = (version, card.0 * 10 + card.1);
    let known = architectures.iter().copied().filter(|&known| known <= own).max();
    let (driver_name, card_name) =
        (format!("{}.{}", driver.0, driver.1), format!("{}.{}", card.0, card.1));
    let cause = match known {
        _ if major > driver.0 => {
            format!("is too new for the driver, which is for CUDA {driver_name}")
        }
        None => format!("no longer compiles for compute capability {card_name}"),
        // Such a driver takes only machine code, which suits only one generation of cards.
        Some(known) if version > driver && known / 10 != card.0 => {
            format!(
                "has no machine code for compute capability {card_name}, and the driver, for CUDA {driver_name}, needs that"
            )
        }
        Some(known) => return Ok(known),
    };
    Err(device_error(format!("NVRTC {major}.{minor} {cause}")))
}

/// A library is never unloaded, so each is opened once.
fn open(path: &Path) -> Result<&'static Nvrtc> {
    static OPEN: Mutex<BTreeMap<PathBuf, &'static Nvrtc>> = Mutex::new(BTreeMap::new());
    let mut open = lock(&OPEN);
    match open.get(path) {
        Some(nvrtc) => Ok(nvrtc),
        None => Ok(open.entry(path.into()).or_insert(Box::leak(Box::new(Nvrtc::open(path)?)))),
    }
}

fn libraries_in(folders: impl IntoIterator<Item = PathBuf>) -> impl Iterator<Item = PathBuf> {
    let paths = folders.into_iter().flat_map(|folder| NAMES.map(|name| folder.join(name)));
    paths.filter(|path| path.is_file())
}

fn from_environment<const N: usize>(names: [&str; N]) -> impl Iterator<Item = PathBuf> {
    names.into_iter().filter_map(env::var_os).map(PathBuf::from).filter(|path| path.is_absolute())
}

fn toolkit_folders() -> impl Iterator<Item = PathBuf> {
    let roots = from_environment(["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"])
        .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots.flat_map(|root| ["lib64", "lib", "bin", "bin/x64"].map(|folder| root.join(folder)))
}

/// Where NVIDIA's wheels put the library.
fn wheel_folders(packages: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    let folders = ["nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib", "nvidia/cuda_nvrtc/bin"];
    let absolute = packages.into_iter().filter(|path| path.is_absolute());
    absolute.flat_map(move |packages| folders.map(|folder| packages.join(folder)))
}

/// The folders of packages in each Python installation that is in sight.
fn other_packages() -> Vec<PathBuf> {
    let children = |folder: PathBuf| {
        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let list = |name| env::split_paths(&env::var_os(name).unwrap_or_default()).collect::<Vec<_>>();
    let pyenv = env::home_dir().into_iter().flat_map(|home| children(home.join(".pyenv/versions")));
    let prefixes = from_environment(["VIRTUAL_ENV", "CONDA_PREFIX"])
        .chain(list("PATH").into_iter().filter_map(|folder| Some(folder.parent()?.to_owned())))
        .chain(env::home_dir().map(|home| home.join(".local")))
        .chain(pyenv);
    let is_python = |path: &PathBuf| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3"))
    };
    let libraries = prefixes.flat_map(move |prefix| {
        children(prefix.join("lib")).filter(is_python).chain([prefix.join("Lib")])
    });
    let packages = libraries
        .flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name)));
    list("PYTHONPATH").into_iter().chain(packages).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_must_suit_both_the_driver_and_the_card() {
        let (twelve, thirteen) =
            (((12, 4), &[70, 75, 80, 86, 90]), ((13, 0), &[75, 80, 86, 90, 120]));
        for ((version, architectures), driver, card, outcome) in [
            (thirteen, (13, 0), (8, 7), "86"),
            (thirteen, (12, 9), (8, 0), "too new for the driver, which is for CUDA 12.9"),
            (thirteen, (13, 0), (7, 0), "no longer compiles for compute capability 7.0"),
            (twelve, (13, 0), (7, 0), "70"),
            (twelve, (12, 2), (9, 0), "90"),
            (twelve, (12, 8), (12, 0), "90"),
            (twelve, (12, 2), (10, 0), "no machine code for compute capability 10.0"),
        ] {
            let found = target(version, architectures, driver, card);
            let found = found.map_or_else(|error| error.to_string(), |known| known.to_string());
            assert!(found.contains(outcome), "{found}");
        }
    }
}

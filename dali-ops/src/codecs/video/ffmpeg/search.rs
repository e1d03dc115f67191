//! Where FFmpeg's libraries may be.

use std::env;
use std::path::{Path, PathBuf};

use dali_core::__internal::package_folders;

use super::layout::{LAYOUTS, Layout};

/// Each needs only those before it.
const NAMES: [&str; 4] = ["avutil", "swscale", "avcodec", "avformat"];

/// Sets of files to try, the best first.
pub(super) fn candidates() -> impl Iterator<Item = (&'static Layout, [PathBuf; 4])> {
    let in_packages = |names: &[&str]| -> Vec<_> {
        let packages = package_folders();
        names.iter().flat_map(|name| packages.iter().map(move |it| Some(it.join(name)))).collect()
    };
    // `None` leaves the search to the system's loader.
    let folders: Vec<Option<PathBuf>> = match env::var_os("DALI_FFMPEG").filter(|it| !it.is_empty())
    {
        Some(folder) => vec![Some(folder.into())],
        None => {
            let conda = if cfg!(windows) { "Library/bin" } else { "lib" };
            let conda = env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join(conda));
            let homebrew = ["/opt/homebrew/lib", "/usr/local/lib"].map(PathBuf::from);
            let usual =
                conda.into_iter().chain(homebrew.into_iter().filter(|_| cfg!(target_os = "macos")));
            let opencv = in_packages(&["opencv_python_headless.libs", "opencv_python.libs"]);
            [in_packages(&["av.libs", "av/.dylibs"]), vec![None], usual.map(Some).collect(), opencv]
                .concat()
        }
    };
    folders.into_iter().flat_map(|folder| {
        let entries = folder.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        LAYOUTS.iter().filter_map(move |layout| {
            let find = |(name, major): (&str, u32)| match folder {
                Some(_) => files.iter().find(|file| is_library(file, name, major)).cloned(),
                None if cfg!(windows) => Some(format!("{name}-{major}.dll").into()),
                None if cfg!(target_os = "macos") => {
                    Some(format!("lib{name}.{major}.dylib").into())
                }
                None => Some(format!("lib{name}.so.{major}").into()),
            };
            let paths: Option<Vec<PathBuf>> =
                NAMES.into_iter().zip(layout.majors).map(find).collect();
            Some((layout, paths?.try_into().ok()?))
        })
    })
}

/// Wheels put a hash in a library's name, as in `libavutil-cba138de.so.60.26.103`.
fn is_library(file: &Path, name: &str, major: u32) -> bool {
    let file = file.file_name().unwrap_or_default().to_string_lossy();
    let parts: Vec<&str> = file.strip_prefix("lib").unwrap_or(&file).split(['.', '-']).collect();
    let version = parts.iter().filter(|part| part.len() <= 2).find_map(|part| part.parse().ok());
    parts[0] == name
        && version == Some(major)
        && parts.iter().any(|it| ["so", "dylib", "dll"].contains(it))
}

#[test]
fn libraries_are_known_by_their_names_on_each_system() {
    let is_ours = |file: &str| is_library(file.as_ref(), "avutil", 60);
    let good = "libavutil.so.60 libavutil-12345678.so.60.26.103 libavutil.60.8.100.dylib avutil-60-9a3c.dll";
    assert!(good.split(' ').all(is_ours));
    let bad = "libavutil.so libavutil.so.59.60.100 libavutils.so.60 avutil-60.def libavcodec.so.60";
    assert!(!bad.split(' ').any(is_ours));
}

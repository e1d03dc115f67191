//! Compiled kernels on disk. A file appears whole by a rename, and is checked when read, so any
//! number of processes can share the folder. A cache that cannot be used only costs time.

use std::hash::{BuildHasher, DefaultHasher, Hasher, RandomState};
use std::path::PathBuf;
use std::{env, fs};

use crate::Result;

/// The result of `compile`, from the disk if an earlier call had the same `key`.
pub(super) fn get_or_compile(
    key: &str,
    compile: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let Some(folder) = folder() else { return compile() };
    let path = folder.join(format!("{:016x}", hash(&[key.as_bytes()])));
    let checksum = |image: &[u8]| hash(&[key.as_bytes(), image]).to_le_bytes();
    let stored = fs::read(&path).unwrap_or_default();
    if let Some((_, image)) =
        stored.split_first_chunk().filter(|(sum, image)| **sum == checksum(image))
    {
        return Ok(image.to_vec());
    }
    let image = compile()?;
    // Process numbers repeat across containers that share a folder.
    let partial =
        path.with_extension(format!("{:016x}", RandomState::new().hash_one(std::process::id())));
    let written = fs::create_dir_all(folder)
        .and_then(|()| fs::write(&partial, [&checksum(&image)[..], &image].concat()));
    if written.and_then(|()| fs::rename(&partial, &path)).is_err() {
        _ = fs::remove_file(partial);
    }
    Ok(image)
}

fn folder() -> Option<PathBuf> {
    let setting = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared = || {
        setting("XDG_CACHE_HOME")
            .or_else(|| setting("LOCALAPPDATA"))
            .or_else(|| Some(env::home_dir()?.join(".cache")))
    };
    setting("DALI_CACHE_DIR").or_else(|| Some(shared()?.join("dali-rs")))
}

fn hash(parts: &[&[u8]]) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.iter().for_each(|part| hasher.write(part));
    hasher.finish()
}

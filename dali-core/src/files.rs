//! Text as people save it, and files that appear whole.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::{Error, Result, lock};

/// Reads UTF-8 or UTF-16, with or without a byte order mark. A line that is neither is read as
/// Windows-1252, which spreadsheets write.
pub fn read_text(path: &Path) -> Result<String> {
    text_of(path, File::open(path).map_err(|error| Error::io("read", path, error))?)
}

/// As [`read_text`], from the open `file` at `path`.
pub fn text_of(path: &Path, mut file: impl Read) -> Result<String> {
    let mut read = || {
        let mut bytes = Vec::new();
        // A device of zeros would never end, and a large binary file would be read in vain.
        (&mut file).take(1024).read_to_end(&mut bytes)?;
        if bytes.windows(4).any(|bytes| bytes == [0; 4]) || bytes.starts_with(b"PK\x03\x04") {
            return Err(io::Error::other("it is not a text file; save it as text or CSV"));
        }
        file.read_to_end(&mut bytes).map(|_| decode(bytes))
    };
    read().map_err(|error| Error::io("read", path, error))
}

fn decode(bytes: Vec<u8>) -> String {
    let wide = match bytes[..] {
        [0xFF, 0xFE, ..] | [1..=0xFF, 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, 1..=0xFF, ..] => Some(UTF_16BE),
        _ => None,
    };
    if let Some(encoding) = wide {
        return encoding.decode_with_bom_removal(&bytes).0.into_owned();
    }
    let mut text = String::from_utf8(bytes).unwrap_or_else(|error| {
        let lines = error.as_bytes().split_inclusive(|byte| b"\r\n".contains(byte));
        lines
            .map(|line| {
                str::from_utf8(line)
                    .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(line).0, Cow::from)
            })
            .collect()
    });
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    text
}

/// Replaces the file at `path`. Whenever the process or the machine stops, it is the old file or
/// the new one.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    // A link keeps pointing at the file, and a device such as /dev/stdout is not replaced.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    if target.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, bytes).map_err(|error| Error::io("write", path, error));
    }
    sweep(target.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref()));
    let partial =
        target.with_file_name(format!(".dali-{:016x}.partial", RandomState::new().hash_one(path)));
    let write = || {
        let mut file = File::create_new(&partial)?;
        // The lock tells a sweep that the writer is alive. Not every file system has locks.
        _ = file.try_lock();
        file.write_all(bytes)?;
        file.sync_all()?;
        fs::rename(&partial, &target)
    };
    // Another process's sweep may come between making the file and locking it.
    let again = |error: io::Error| {
        if error.kind() == io::ErrorKind::NotFound { write() } else { Err(error) }
    };
    write().or_else(again).map_err(|error| {
        _ = fs::remove_file(&partial);
        Error::io("write", path, error)
    })
}

/// Removes the partial files that killed processes have left, once for each folder.
fn sweep(folder: &Path) {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !lock(&SWEPT).insert(folder.into()) {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_partial =
            name.to_str().is_some_and(|it| it.starts_with(".dali-") && it.ends_with(".partial"));
        let open = || File::options().write(true).open(entry.path());
        if is_partial
            && entry.file_type().is_ok_and(|it| it.is_file())
            && open().is_ok_and(|it| it.try_lock().is_ok())
        {
            _ = fs::remove_file(entry.path());
        }
    }
}

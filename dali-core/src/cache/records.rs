//! The index of a cache's folder: a file of records, which processes append to under its lock.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use twox_hash::XxHash3_64;

use super::{Key, Note};

const SIZE: u64 = size_of::<Record>() as u64;

/// An entry, or with a `len` of 0 a stamp. Numbers are little-endian.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Record {
    pub key: Key,
    /// What a stamp stands for.
    pub content: Key,
    pub place: Place,
    own_checksum: u64,
}

/// Where an entry's bytes are.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Place {
    pub segment: u64,
    pub offset: u64,
    pub len: u64,
    pub checksum: u64,
    pub note: Note,
}

impl Record {
    pub fn new(key: Key, content: Key, place: Place) -> Self {
        let record = Self { key, content, place, own_checksum: 0 };
        Self { own_checksum: XxHash3_64::oneshot(bytemuck::bytes_of(&record)), ..record }
    }

    fn is_whole(&self) -> bool {
        Self::new(self.key, self.content, self.place).own_checksum == self.own_checksum
    }
}

pub(super) struct IndexFile {
    file: File,
    read_to: u64,
}

impl IndexFile {
    /// Opens it for reading alone if it exists and cannot be written.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
        Ok(Self { file: file.or_else(|error| File::open(path).or(Err(error)))?, read_to: 0 })
    }

    /// Gives `learn` the records that are new.
    pub fn catch_up(&mut self, learn: &mut dyn FnMut(Record)) -> io::Result<()> {
        if self.file.metadata()?.len() < self.read_to + SIZE {
            return Ok(());
        }
        self.file.lock_shared()?;
        self.read_new(learn).and(self.file.unlock())
    }

    /// Catches up, and then appends the record of `decide` before any other process can.
    pub fn append(
        &mut self,
        learn: &mut dyn FnMut(Record),
        decide: impl FnOnce() -> Option<Record>,
    ) -> io::Result<bool> {
        self.file.lock()?;
        let appended = self.read_new(learn).and_then(|()| {
            let Some(record) = decide() else { return Ok(false) };
            // This replaces any part of a record that a writer was killed in.
            self.file.seek(SeekFrom::Start(self.read_to))?;
            self.file.write_all(bytemuck::bytes_of(&record))?;
            self.read_to += SIZE;
            learn(record);
            Ok(true)
        });
        self.file.unlock().and(appended)
    }

    fn read_new(&mut self, learn: &mut dyn FnMut(Record)) -> io::Result<()> {
        let end = self.file.metadata()?.len() / SIZE * SIZE;
        self.read_to = self.read_to.min(end);
        self.file.seek(SeekFrom::Start(self.read_to))?;
        let (mut reader, mut record) = (BufReader::new(&self.file), Record::zeroed());
        while self.read_to < end {
            reader.read_exact(bytemuck::bytes_of_mut(&mut record))?;
            self.read_to += SIZE;
            if record.is_whole() {
                learn(record);
            }
        }
        Ok(())
    }
}

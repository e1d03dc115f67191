//! What stands for the remote stores in a build without them.

use std::ops::Range;

use bytes::Bytes;
use dali_core::{Error, Result};

use super::options::{Pairs, Tuning};

pub(super) struct Remote;

fn refuse<T>(url: &str) -> Result<T> {
    Err(Error::argument(format!("reading {url} needs the cargo feature `remote` of dali-ops")))
}

impl Remote {
    pub fn new(_: &Tuning, _: Pairs) -> Result<Self> {
        Ok(Self)
    }

    pub fn len(&self, url: &str) -> Result<u64> {
        refuse(url)
    }

    pub fn expect_len(&self, _: &str, len: u64) -> u64 {
        len
    }

    pub fn read(&self, url: &str, _: Range<u64>) -> Result<Bytes> {
        refuse(url)
    }

    pub fn read_whole(&self, url: &str) -> Result<Bytes> {
        refuse(url)
    }

    pub fn read_once(&self, url: &str) -> Result<Bytes> {
        refuse(url)
    }

    pub fn read_if_any(&self, url: &str) -> Result<Option<Bytes>> {
        refuse(url)
    }

    pub fn write(&self, url: &str, _: Vec<u8>) -> Result<()> {
        refuse(url)
    }

    pub fn list(&self, url: &str, _: bool) -> Result<Vec<String>> {
        refuse(url)
    }

    pub fn has_any_under(&self, url: &str) -> Result<bool> {
        refuse(url)
    }
}

//! Names for the axes of a sample.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use crate::{Error, Result};

const CAPACITY: usize = 15;

/// One character for each axis, such as `HWC`, or empty for no names. It derefs to `str`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    names: [u8; CAPACITY],
    len: u8,
}

impl Layout {
    /// No names.
    pub const NONE: Self = Self { names: [0; CAPACITY], len: 0 };

    /// Takes up to 15 printable ASCII characters.
    pub fn new(names: &str) -> Result<Self> {
        if names.len() > CAPACITY || !names.bytes().all(|name| name.is_ascii_graphic()) {
            return Err(Error::argument(format!(
                "layout {names:?} must be at most {CAPACITY} printable ASCII characters, one for each axis"
            )));
        }
        let mut layout = Self { len: names.len() as u8, ..Self::NONE };
        layout.names[..names.len()].copy_from_slice(names.as_bytes());
        Ok(layout)
    }

    /// This layout with one more axis, called `name`, at `axis`.
    pub fn inserting(self, axis: usize, name: char) -> Result<Self> {
        let (before, after) = self.split_at(axis.min(self.len()));
        Self::new(&format!("{before}{name}{after}"))
    }

    pub(crate) fn check_rank(self, rank: usize) -> Result<()> {
        if self.len == 0 || usize::from(self.len) == rank {
            return Ok(());
        }
        Err(Error::input(format!("layout {self} names {} axes, but the data has {rank}", self.len)))
    }
}

impl Deref for Layout {
    type Target = str;

    fn deref(&self) -> &str {
        std::str::from_utf8(&self.names[..usize::from(self.len)]).expect("layouts are ASCII")
    }
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(names: &str) -> Result<Self> {
        Self::new(names)
    }
}

impl PartialEq<&str> for Layout {
    fn eq(&self, other: &&str) -> bool {
        &**self == *other
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

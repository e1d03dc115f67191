//! The wire format of Protocol Buffers. Values borrow from the message, so an image is not copied.

use dali_core::{Error, Result};

use super::damaged;

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Integer(u64),
    /// A string, a message, or packed numbers.
    Bytes(&'a [u8]),
    Fixed32(&'a [u8]),
    Fixed64,
}

fn malformed() -> Error {
    damaged("it is not a valid Protocol Buffers message of the expected type")
}

/// Calls `visit` with the number and value of each field.
pub(super) fn for_each_field<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(u64, Value<'a>) -> Result<()>,
) -> Result<()> {
    while !message.is_empty() {
        let (number, value) = field(&mut message).ok_or_else(malformed)?;
        visit(number, value)?;
    }
    Ok(())
}

fn field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, Value<'a>)> {
    let tag = varint(bytes).filter(|tag| tag >> 3 != 0)?;
    let value = match tag & 7 {
        0 => Value::Integer(varint(bytes)?),
        1 => bytes.split_off(..8).map(|_| Value::Fixed64)?,
        2 => {
            let len = varint(bytes)?.try_into().ok()?;
            Value::Bytes(bytes.split_off(..len)?)
        }
        5 => Value::Fixed32(bytes.split_off(..4)?),
        _ => return None,
    };
    Some((tag >> 3, value))
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

impl<'a> Value<'a> {
    pub fn integer(self) -> Result<i64> {
        if let Self::Integer(value) = self { Ok(value as i64) } else { Err(malformed()) }
    }

    pub fn bytes(self) -> Result<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(malformed()) }
    }

    /// Appends one entry of a repeated `int64` field, packed or not.
    pub fn append_integers(self, values: &mut Vec<i64>) -> Result<()> {
        let Self::Bytes(mut packed) = self else {
            return self.integer().map(|value| values.push(value));
        };
        while !packed.is_empty() {
            values.push(varint(&mut packed).ok_or_else(malformed)? as i64);
        }
        Ok(())
    }

    /// Appends one entry of a repeated `float` field, packed or not.
    pub fn append_floats(self, values: &mut Vec<f32>) -> Result<()> {
        let (Self::Bytes(bytes) | Self::Fixed32(bytes)) = self else { return Err(malformed()) };
        let (floats, []) = bytes.as_chunks() else { return Err(malformed()) };
        values.extend(floats.iter().copied().map(f32::from_le_bytes));
        Ok(())
    }
}

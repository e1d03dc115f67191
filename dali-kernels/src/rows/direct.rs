//! Memory that filters read and write without a separate conversion.

/// Elements to read: bytes, or the type that the filter computes in.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a, A> {
    Bytes(&'a [u8]),
    Reals(&'a [A]),
}

/// Elements to write.
pub(crate) enum Sink<'a, A> {
    Bytes(&'a mut [u8]),
    Reals(&'a mut [A]),
}

impl<'a, A: bytemuck::Pod> Source<'a, A> {
    /// The bytes of `len` elements from `start` on, or of as many as there are.
    pub fn bytes_of(self, start: usize, len: usize) -> &'a [u8] {
        let (bytes, size) = match self {
            Self::Bytes(bytes) => (bytes, 1),
            Self::Reals(reals) => (bytemuck::cast_slice(reals), size_of::<A>()),
        };
        &bytes[bytes.len().min(start * size)..bytes.len().min((start + len) * size)]
    }

    pub fn skip(self, count: usize) -> Self {
        match self {
            Self::Bytes(bytes) => Self::Bytes(&bytes[count..]),
            Self::Reals(reals) => Self::Reals(&reals[count..]),
        }
    }
}

impl<A> Sink<'_, A> {
    pub fn part(&mut self, start: usize, len: usize) -> Sink<'_, A> {
        match self {
            Self::Bytes(bytes) => Sink::Bytes(&mut bytes[start..][..len]),
            Self::Reals(reals) => Sink::Reals(&mut reals[start..][..len]),
        }
    }

    pub fn split_at(self, middle: usize) -> (Self, Self) {
        match self {
            Self::Bytes(bytes) => {
                let (first, second) = bytes.split_at_mut(middle);
                (Self::Bytes(first), Self::Bytes(second))
            }
            Self::Reals(reals) => {
                let (first, second) = reals.split_at_mut(middle);
                (Self::Reals(first), Self::Reals(second))
            }
        }
    }
}

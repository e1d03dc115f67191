//! One-hot encoding.

mod gpu;

use bytemuck::Pod;
use dali_core::{DType, Element, with_element};

use crate::{View, ViewMut};
pub use gpu::launch;

/// The encoding of one sample, whose output is `[outer, classes, inner]` for labels `[outer, inner]`.
#[derive(Clone, Copy, Debug)]
pub struct OneHot {
    /// The extent of the new axis.
    pub classes: usize,
    /// The elements after the new axis.
    pub inner: usize,
    /// The value at a label's class.
    pub on: f64,
    /// The value elsewhere.
    pub off: f64,
    /// A label that turns no class on.
    pub ignored: Option<i64>,
}

/// A label that is no class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BadLabel {
    /// Its place among the sample's elements.
    pub index: usize,
    /// Its value.
    pub value: f64,
}

impl OneHot {
    /// Encodes `labels` into `output`, or stops at the first bad one.
    pub fn run(&self, labels: View<'_>, output: ViewMut<'_>) -> Result<(), BadLabel> {
        let (on, off) = (stored(self.on, output.dtype), stored(self.off, output.dtype));
        match output.dtype.size() {
            1 => self.scatter::<u8>(labels, on, off, output.bytes),
            2 => self.scatter::<u16>(labels, on, off, output.bytes),
            4 => self.scatter::<u32>(labels, on, off, output.bytes),
            _ => self.scatter::<u64>(labels, on, off, output.bytes),
        }
    }

    fn scatter<W: Pod>(
        &self,
        labels: View<'_>,
        on: [u8; 8],
        off: [u8; 8],
        output: &mut [u8],
    ) -> Result<(), BadLabel> {
        let word = |bytes: [u8; 8]| bytemuck::pod_read_unaligned::<W>(&bytes[..size_of::<W>()]);
        let (on, output) = (word(on), bytemuck::cast_slice_mut::<u8, W>(output));
        if off == [0; 8] {
            bytemuck::fill_zeroes(output);
        } else {
            output.fill(word(off));
        }
        let ignored = self.ignored.map(|label| label as f64);
        let mut mark = |index: usize, value: f64| {
            let class = value as usize;
            if Some(value) == ignored {
                return Ok(());
            }
            if class as f64 != value || class >= self.classes {
                return Err(BadLabel { index, value });
            }
            output[(index / self.inner * self.classes + class) * self.inner + index % self.inner] =
                on;
            Ok(())
        };
        with_element!(labels.dtype, T => {
            let labels: &[T] = bytemuck::checked::cast_slice(labels.bytes);
            labels.iter().enumerate().try_for_each(|(index, &label)| mark(index, Element::to_f64(label)))
        })
    }
}

/// The bytes of `value` as a `dtype`, then zeros.
fn stored(value: f64, dtype: DType) -> [u8; 8] {
    let mut bytes = [0; 8];
    with_element!(dtype, T => {
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&<T as Element>::from_f64(value)));
    });
    bytes
}

//! Conversion between element types. Halves round away from zero, and values saturate.

mod gpu;

use dali_core::__internal::past_half_ties;
use dali_core::{DType, Element, f16, with_element};
use half::slice::HalfFloatSliceExt;

use crate::rows::{Sink, Source, copy_row};
use crate::simd::{Real, dispatch};
use crate::{Isa, View, ViewMut};

pub use gpu::launch;

/// Elements converted at a time, so that they stay in the first-level cache.
const CHUNK: usize = 1024;

/// Converts `input` into `output`, which has as many elements.
pub fn cast(isa: Isa, input: View<'_>, output: ViewMut<'_>) {
    match (input.dtype, output.dtype) {
        (from, to) if from == to => output.bytes.copy_from_slice(input.bytes),
        // No real type holds every 64-bit integer.
        (DType::I64, DType::U64) => map(input, output, |value: i64| value.max(0) as u64),
        (DType::U64, DType::I64) => {
            map(input, output, |value: u64| value.min(i64::MAX as u64) as i64)
        }
        (DType::U8, DType::U64) => map(input, output, |value: u8| u64::from(value)),
        (DType::I32, DType::I64) => map(input, output, |value: i32| i64::from(value)),
        (DType::I64, DType::F32) => map(input, output, |value: i64| value as f32),
        (DType::U64, DType::F32) => map(input, output, |value: u64| value as f32),
        (from, _) if f32::holds(from) => cast_through::<f32>(isa, input, output),
        _ => cast_through::<f64>(isa, input, output),
    }
}

fn cast_through<A: Real>(isa: Isa, input: View<'_>, mut output: ViewMut<'_>) {
    if input.dtype == A::DTYPE {
        return narrow::<A>(isa, bytemuck::cast_slice(input.bytes), output);
    }
    if output.dtype == A::DTYPE {
        return widen::<A>(isa, input, bytemuck::cast_slice_mut(output.bytes));
    }
    let mut chunk = [A::default(); CHUNK];
    for start in (0..input.len()).step_by(CHUNK) {
        let reals = &mut chunk[..CHUNK.min(input.len() - start)];
        widen(isa, input.part(start, reals.len()), reals);
        narrow(isa, reals, output.part(start, reals.len()));
    }
}

/// Converts elements of any type to reals.
pub(crate) fn widen<A: Real>(isa: Isa, input: View<'_>, reals: &mut [A]) {
    let output = ViewMut::new(A::DTYPE, bytemuck::cast_slice_mut(reals));
    match input.dtype {
        DType::Bool => map(input, output, |byte: u8| A::from(byte != 0)),
        DType::U8 => copy_row(isa, Source::Bytes(input.bytes), Sink::Reals(reals)),
        DType::F16 if A::DTYPE == DType::F32 => {
            bytemuck::cast_slice::<u8, f16>(input.bytes)
                .convert_to_f32_slice(bytemuck::cast_slice_mut(reals));
        }
        dtype => {
            with_element!(dtype, T => map(input, output, |value: T| A::from_f64(Element::to_f64(value))))
        }
    }
}

/// Converts reals to elements of any type.
pub(crate) fn narrow<A: Real>(isa: Isa, reals: &[A], output: ViewMut<'_>) {
    let input = View { dtype: A::DTYPE, bytes: bytemuck::cast_slice(reals) };
    match output.dtype {
        DType::Bool => map(input, output, |real: A| u8::from(bool::from_f64(real.to_f64()))),
        DType::U8 => copy_row(isa, Source::Reals(reals), Sink::Bytes(output.bytes)),
        DType::F16 if A::DTYPE == DType::F32 => {
            to_halves(bytemuck::cast_slice(reals), bytemuck::cast_slice_mut(output.bytes))
        }
        dtype => with_element!(dtype, T => {
            dispatch!(isa, _simd => map(input, output, #[inline(always)] |real: A| <T as Element>::from_f64(real.to_f64())));
        }),
    }
}

/// The bytes of `values` as elements of `dtype`.
pub(crate) fn to_bytes(isa: Isa, values: &[f64], dtype: DType) -> Vec<u8> {
    let mut words = vec![0u64; values.len()];
    let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..values.len() * dtype.size()];
    narrow(isa, values, ViewMut::new(dtype, bytes));
    bytes.to_vec()
}

fn to_halves(singles: &[f32], halves: &mut [f16]) {
    let mut untied = [0.0; 256];
    for (singles, halves) in singles.chunks(untied.len()).zip(halves.chunks_mut(untied.len())) {
        untied.iter_mut().zip(singles).for_each(|(to, &from)| *to = past_half_ties(from));
        halves.convert_from_f32_slice(&untied[..halves.len()]);
    }
}

#[inline(always)]
fn map<I: Element, O: Element>(input: View<'_>, output: ViewMut<'_>, convert: impl Fn(I) -> O) {
    let from: &[I] = bytemuck::checked::cast_slice(input.bytes);
    for (to, &from) in bytemuck::checked::cast_slice_mut::<u8, O>(output.bytes).iter_mut().zip(from)
    {
        *to = convert(from);
    }
}

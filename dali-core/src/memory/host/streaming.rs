//! A copy for memory that nothing reads soon.
#![allow(unsafe_code)]

/// Copies `input` into `output`, which is as long, without first reading the lines that it replaces.
#[cfg(target_arch = "x86_64")]
pub(crate) fn copy_past_caches(input: &[u8], output: &mut [u8]) {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    const LINE: usize = 64;
    let head = (output.as_ptr().addr().wrapping_neg() % LINE).min(output.len());
    output[..head].copy_from_slice(&input[..head]);
    let (from, from_tail) = input[head..].as_chunks::<LINE>();
    let (to, to_tail) = output[head..].as_chunks_mut::<LINE>();
    to_tail.copy_from_slice(from_tail);
    // SAFETY: every x86-64 has SSE2. Each access is inside its line, the output's lines are
    // aligned, and the fence comes before any other access to them.
    unsafe {
        for (from, to) in from.iter().zip(to) {
            for at in [0, 16, 32, 48] {
                let vector = _mm_loadu_si128(from.as_ptr().add(at).cast());
                _mm_stream_si128(to.as_mut_ptr().add(at).cast(), vector);
            }
        }
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn copy_past_caches(input: &[u8], output: &mut [u8]) {
    output.copy_from_slice(input);
}

#[cfg(test)]
mod tests {
    #[test]
    fn copies_any_length_to_any_address_and_nothing_else() {
        let input: Vec<u8> = (1..=200).collect();
        for (start, len) in (0..64).flat_map(|start| (0..=200).map(move |len| (start, len))) {
            let (mut output, mut expected) = ([0; 300], [0; 300]);
            super::copy_past_caches(&input[..len], &mut output[start..][..len]);
            expected[start..][..len].copy_from_slice(&input[..len]);
            assert_eq!(output, expected, "{len} bytes at {start}");
        }
    }
}

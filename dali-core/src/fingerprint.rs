//! Hashes that checkpoints store, and which so must never change.

use crate::Dataset;

const LONGEST_VALUE: usize = 60;

/// A long value as its start and its hash.
pub(crate) fn shortened(value: String) -> String {
    match value.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => {
            format!("{}... (hash {:016x})", &value[..end], fnv(FNV_START, value.as_bytes()))
        }
        None => value,
    }
}

pub(crate) fn fingerprint(dataset: &dyn Dataset) -> String {
    if let Some(summary) = dataset.summary() {
        return format!("{:016x}", fnv(FNV_START, &summary));
    }
    let (mut hash, mut bytes) = (FNV_START, Vec::new());
    for index in 0..dataset.sample_count() {
        bytes.clear();
        dataset.identify(index, &mut bytes);
        hash = fnv(fnv(hash, &bytes), &(bytes.len() as u32).to_le_bytes());
    }
    format!("{hash:016x}")
}

const FNV_START: u64 = 0xCBF2_9CE4_8422_2325;

/// FNV-1a. The standard library's hash may change with its version.
fn fnv(hash: u64, bytes: &[u8]) -> u64 {
    bytes.iter().fold(hash, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3))
}

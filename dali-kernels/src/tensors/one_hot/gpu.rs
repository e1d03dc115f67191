#![allow(unsafe_code)]

use dali_core::{Batch, Error, Queue, Result, Tensor};

use super::{BadLabel, OneHot, stored};
use crate::gpu::{blocks, c_type, c_word, descriptors, kernel};

descriptors! {
    struct Sample {
        labels: u64,
        to: u64,
        len: u64,
        extents: [u64; 3],
        on: u64,
        off: u64,
        ignored: i64,
        error_record: u64,
        error_tag: u64,
    }
}

/// Queues [`OneHot::run`] for a batch on the GPU. When the work is done, `refuse` explains the first
/// bad label, given the sample that has it.
pub fn launch(
    queue: &mut Queue,
    encodings: &[OneHot],
    labels: &Batch,
    output: &Batch,
    refuse: impl FnOnce(BadLabel, &Tensor) -> Error + Send + 'static,
) -> Result<()> {
    let error_record = queue.error_record(labels, move |labels, index| {
        match (index as usize, labels.cpu().and_then(|labels| labels.to_f64_vec())) {
            (index, Ok(values)) => refuse(BadLabel { index, value: values[index] }, labels),
            (_, Err(error)) => error,
        }
    })?;
    let dtype = output.dtype();
    let describe = |(index, encoding): (usize, &OneHot)| {
        let (labels, to) = (&labels[index], &output[index]);
        assert_eq!(labels.len() * encoding.classes, to.len());
        let sample = Sample {
            labels: labels.address(),
            to: to.address(),
            len: to.len() as u64,
            extents: [0, encoding.classes as u64, encoding.inner as u64],
            on: u64::from_le_bytes(stored(encoding.on, dtype)),
            off: u64::from_le_bytes(stored(encoding.off, dtype)),
            ignored: encoding.ignored.unwrap_or(i64::MIN),
            error_record,
            error_tag: Queue::error_tag(index),
        };
        (sample, blocks(to.len(), 16 / dtype.size()))
    };
    let kernel = kernel!("one_hot" in "one_hot.cu")
        .define("IN", c_type(labels.dtype()))
        .define("WORD", c_word(dtype.size()));
    // SAFETY: the output has `classes` elements for each label, and no label is used as an index.
    unsafe { queue.launch(kernel, 0, encodings.iter().enumerate().map(describe)) }
}

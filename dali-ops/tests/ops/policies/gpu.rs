//! Batches in which every primitive occurs.

use dali_test_utils::compare_cpu_with_gpu;

use super::*;

#[test]
fn policies_have_the_cpu_s_bits() {
    let images = |samples, channels| {
        [random_batch(1)
            .samples(samples)
            .shape([16..=19, 17..=20, channels..=channels])
            .layout("HWC")
            .values(20..=220)
            .make::<u8>()]
    };
    compare_cpu_with_gpu(RandAugment::new().num_ops(3).magnitude(20), &images(24, 3))
        .max_error(0)
        .assert();
    compare_cpu_with_gpu(TrivialAugment::new().fill_value(9), &images(40, 1)).max_error(0).assert();
}

#[test]
fn bytes_are_mixed_and_erased_as_on_the_cpu() {
    let images = random_batch(2).shape([2..=2, 3..=3, 9..=9, 13..=13]).layout("FCHW").make::<u8>();
    let inputs = [images, random_batch(3).shape([5..=5]).make::<f32>()];
    compare_cpu_with_gpu(MixUp::new(), &inputs).max_error(0).assert();
    compare_cpu_with_gpu(CutMix::new().alpha(9), &inputs).max_error(0).assert();
    for erase in [RandomErasing::new().noise(true), RandomErasing::new().fill_value([4, 5, 6])] {
        compare_cpu_with_gpu(erase.probability(1), &inputs[..1]).max_error(0).assert();
    }
}

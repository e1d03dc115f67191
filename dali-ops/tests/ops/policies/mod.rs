mod drawn;
#[cfg(feature = "gpu-tests")]
mod gpu;
mod mixing;

use super::*;
use crate::registry::SAMPLES;

fn copies(sample: &Tensor, count: usize) -> Batch {
    Batch::new(vec![sample.clone(); count]).unwrap()
}

pub fn uses(seed: u64) -> Vec<Use> {
    let batch = || random_batch(seed).samples(SAMPLES);
    let images = &batch().shape([1..=12, 1..=14, 3..=3]).layout("HWC").make::<u8>();
    let planes = &batch().shape([3..=3, 9..=9, 11..=11]).layout("CHW").make::<f32>();
    let labels = &batch().shape([1..=1]).values(0..=6).make::<i32>();
    vec![
        Use::new(AutoAugment::new().policy(AutoAugmentPolicy::Svhn).seed(seed), &[images]),
        Use::new(CutMix::new().num_classes(7).seed(seed), &[planes, labels]),
        Use::new(MixUp::new().num_classes(7).alpha(2), &[planes, labels]),
        Use::new(RandAugment::new().fill_value([1, 2, 3]).seed(seed), &[images]),
        Use::new(RandomErasing::new().noise(true).probability(0.8), &[planes]),
        Use::new(RandomErasing::new().fill_value([1, 2, 3]).probability(0.8), &[images]),
        Use::new(TrivialAugment::new().seed(seed), &[images]),
    ]
}

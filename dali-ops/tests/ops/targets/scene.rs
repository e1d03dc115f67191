//! Rectangles, drawn and described in every way that a joint transform takes.

use dali_ops::ndarray::{Array2, Array3, s};

use super::*;

pub const ALL: [Target; 6] = [
    Target::Image,
    Target::Mask,
    Target::InstanceMasks,
    Target::Boxes,
    Target::Labels,
    Target::InstanceKeypoints,
];

/// Up to four boxes, each in its own quarter of a square.
pub struct Scene {
    side: usize,
    boxes: Vec<[usize; 4]>,
}

impl Scene {
    /// A batch for each of `ALL`.
    pub fn batches(seed: u64, samples: usize, side: usize) -> Vec<Batch> {
        let (mut random, half) = (Xoshiro256PlusPlus::seed_from_u64(seed), side / 2);
        let mut draw = |sample: usize| {
            let in_quarter = |quarter: usize| {
                let [left, top] = [quarter % 2, quarter / 2]
                    .map(|it| it * half + random.random_range(0..half / 2));
                let [right, bottom] =
                    [left, top].map(|start| start + random.random_range(half / 3..=half / 2));
                [left, top, right, bottom]
            };
            Self { side, boxes: (0..4 - sample % 5).map(in_quarter).collect() }.tensors()
        };
        let samples: Vec<_> = (0..samples).map(&mut draw).collect();
        (0..ALL.len())
            .map(|input| Batch::new(samples.iter().map(|it| it[input].clone())).unwrap())
            .collect()
    }

    fn tensors(&self) -> [Tensor; 6] {
        let (side, count) = (self.side, self.boxes.len());
        let (mut mask, mut instances) =
            (Array2::zeros((side, side)), Array3::from_elem((count, side, side), false));
        for (place, &[left, top, right, bottom]) in self.boxes.iter().enumerate() {
            mask.slice_mut(s![top..bottom, left..right]).fill(place as i32 + 1);
            instances.slice_mut(s![place, top..bottom, left..right]).fill(true);
        }
        let image: Vec<u8> =
            mask.iter().flat_map(|&label| [40 * label as u8, 9, label as u8]).collect();
        let edges: Vec<f32> = self.boxes.iter().flatten().map(|&edge| edge as f32).collect();
        let centre = |it: &[f32]| [(it[0] + it[2]) / 2.0, (it[1] + it[3]) / 2.0, 2.0];
        [
            Tensor::new(&[side, side, 3], &image),
            Tensor::new(&[side, side], mask.as_slice().unwrap()),
            Tensor::new(&[count, side, side], instances.as_slice().unwrap()),
            Tensor::new(&[count, 4], &edges),
            Tensor::new(&[count], &(1..=count as i64).collect::<Vec<_>>()),
            Tensor::new(&[count, 1, 3], &edges.chunks(4).flat_map(centre).collect::<Vec<_>>()),
        ]
        .map(Result::unwrap)
    }
}

pub fn random_step(turns: bool) -> JointTransform {
    let step = pixels(&ALL).size(80).random_area([0.5, 1.0]).scale([0.8, 1.1]);
    let step = step
        .horizontal_flip(0.5)
        .vertical_flip(0.5)
        .translate_x([-0.3, 0.3])
        .translate_y([-0.2, 0.2]);
    if turns { step.angle([-180, 180]).shear_x([-10, 10]).shear_y([-10, 10]) } else { step }
}

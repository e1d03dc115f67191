use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Random, Result, Rule, Sample, declare};
use dali_kernels::color::{PixelMap, Stage, Tone};
use dali_kernels::geometry::warp::{Mapping, Warp};

use super::drawing::{Augmenting, Drawing, policy_arguments};
use super::primitives::{Enhancement, Primitive, STANDARD, on_bytes};
use crate::color::adjust_gamma::tabulated;

/// The magnitude at which a change has its whole range.
const FULL: f64 = 10.0;

declare! {
    /// RandAugment, as in timm: some of 15 changes in turn, each with a probability, at a noisy magnitude.
    ///
    /// timm's `rand-m9-mstd0.5-inc1` is `magnitude` 9, `magnitude_std` 0.5 and `increasing`. It takes `uint8` images of
    /// 1 or 3 channels. All frames of a sequence share one draw.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let images = Batch::from(Tensor::new(&[8, 8, 3], &[90u8; 192])?);
    /// let policy = TimmRandAugment::new().magnitude(9).magnitude_std(0.5).increasing(true).fill_value(128);
    /// assert_eq!(policy.run_with(&mut Generator::new(7), &images)?[0].shape(), [8, 8, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct TimmRandAugment: Operator("timm_rand_augment", inputs: 1..=1) -> Node {
        /// How many changes are drawn: timm's `n`.
        num_ops: i64 = 2 => Rule::new("from 0 to 100", |count| (0.0..=100.0).contains(&count)),
        /// The magnitude, where 10 is the whole range: `m`.
        magnitude: Arg<f32> = 10.0 => Rule::NON_NEGATIVE,
        /// The standard deviation of each change's magnitude: `mstd`. Above 100, it is uniform up to `magnitude`.
        magnitude_std: f32 = 0.0 => Rule::new("0 or more", |std| std >= 0.0),
        /// The largest magnitude after that noise: `mmax`.
        magnitude_max: f32 = 10.0 => Rule::NON_NEGATIVE,
        /// Makes every change grow with the magnitude: `inc`.
        increasing: bool = false,
        /// The probability that a drawn change is made: `p`.
        probability: Arg<f32> = 0.5 => Rule::UNIT,
    }
    with policy_arguments
}

impl TimmRandAugment {
    /// A change's share of its whole range.
    fn level(&self, magnitude: f64, random: &mut Random) -> f64 {
        let (first, second) = (random.unit(), random.unit());
        let normal =
            (-2.0 * libm::log(1.0 - first)).sqrt() * libm::cos(std::f64::consts::TAU * second);
        let noisy = match f64::from(self.magnitude_std) {
            std if std > 100.0 => magnitude * first,
            std => magnitude + std * normal,
        };
        noisy.clamp(0.0, self.magnitude_max.into()) / FULL
    }

    fn stage(&self, change: usize, level: f64, sign: f64, warp: &Warp) -> Result<Option<Stage>> {
        use Primitive::*;
        let ([_, height, width], signed) = (warp.input.size.map(|it| it as f64), sign * level);
        let factor =
            if self.increasing { (1.0 + 0.9 * signed).max(0.1) } else { 0.1 + 1.8 * level };
        // What is left of a range of `most` steps.
        let left = |most: f64| {
            let steps = (level * most).floor().min(most);
            if self.increasing { most - steps } else { steps }
        };
        let shifted = |across: f64, down: f64| {
            let rows = [[1.0, 0.0, 0.45 * signed * across], [0.0, 1.0, 0.45 * signed * down]];
            Some(Stage::Warp(Warp { mapping: Mapping::Affine(rows), ..warp.clone() }))
        };
        let shared = [AutoContrast, Equalize, Invert, Rotate, ShearX, ShearY];
        Ok(match change {
            0..6 => shared[change].stage(signed, &STANDARD, warp),
            6 => shifted(width, 0.0),
            7 => shifted(0.0, height),
            8 => Some(on_bytes(PixelMap::highest_bits(left(4.0) as u32))),
            9 => Some(on_bytes(PixelMap::Tone(Tone::inverting(255.0, left(256.0))))),
            10 => {
                let added = (110.0 * level).floor().min(128.0) as f32;
                Some(on_bytes(tabulated(|it| if it < 128.0 { it + added } else { it })?))
            }
            11 => Enhancement::Saturation.stage(factor, warp.input),
            12 => Enhancement::Contrast.stage(factor, warp.input),
            13 => Enhancement::Brightness.stage(factor, warp.input),
            _ => Sharpness.stage((factor - 1.0) / 0.9, &STANDARD, warp),
        })
    }
}

impl Planner for TimmRandAugment {
    type Execution = Augmenting;

    fn check(&self) -> Result<()> {
        Drawing::check(self.interp_type)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Stage>>> {
        let mut drawing = Drawing::new(sample, self.interp_type, &self.fill_value)?;
        let (magnitude, probability) = (self.magnitude.get(sample)?, self.probability.get(sample)?);
        for _ in 0..self.num_ops {
            let random = &mut drawing.random;
            let (change, is_made) = (random.below(15), random.unit() < probability.into());
            let (level, sign) =
                (self.level(magnitude.into(), random), [1.0, -1.0][random.below(2)]);
            if is_made {
                drawing.stages.extend(self.stage(change, level, sign, &drawing.warp)?);
            }
        }
        Ok(drawing.plan())
    }
}

//! What RandAugment, TrivialAugment and AutoAugment share: the image, and the stages drawn for it.

use dali_core::__internal::{Execution, Facts};
use dali_core::{DType, Error, GpuBatch, Plan, Queue, Random, Result, Sample, Tensor, TensorMut};
use dali_kernels::Cpu;
use dali_kernels::color::{PixelMap, Stage, launch_augmentations};
use dali_kernels::geometry::warp::{Border, Mapping, Warp};

use super::primitives::{Primitive, Ranges, on_bytes};
use crate::Interp;
use crate::color::{expect_bytes, flat_grid};
use crate::geometry::axes::SpatialAxes;
use crate::geometry::warping::{interpolation, pixel_fill};

/// Adds the arguments of the geometric primitives, and the seed, to a declaration.
macro_rules! policy_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The filter of shears and rotations: `nn`, `linear` or `cubic`.
            interp_type: crate::Interp = crate::Interp::Nearest,
            /// What shears, translations and rotations uncover: one value, or one for each channel.
            fill_value: Vec<f32> = 0 => dali_core::Rule::new("from 0 to 255", |level| (0.0..=255.0).contains(&level)),
            /// Replaces the pipeline's seed.
            seed: dali_core::Seed,
        });
    };
}
pub(super) use policy_arguments;

/// Runs the stages that a policy has drawn.
pub struct Augmenting;

impl Execution for Augmenting {
    type Details = Vec<Stage>;

    const FACTS: Facts = Facts::KEEPS_TYPE;

    fn execute(stages: Vec<Stage>, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let (cpu, input) = (Cpu::new(sample.limits())?, sample.input(0).bytes()?);
        dali_kernels::color::augment(&cpu, &stages, input, (&mut outputs[0]).into())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Vec<Stage>>) -> Result<()> {
        launch_augmentations(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

pub(super) struct Drawing<'a> {
    pub random: Random,
    input: &'a Tensor,
    /// All of a warp but its mapping.
    pub warp: Warp,
    pub stages: Vec<Stage>,
}

impl<'a> Drawing<'a> {
    pub fn check(interp_type: Interp) -> Result<()> {
        interpolation(interp_type).map(drop)
    }

    pub fn new(sample: &Sample<'a>, interp_type: Interp, fill_value: &[f32]) -> Result<Self> {
        let input = sample.input(0);
        expect_bytes(input)?;
        let (grid, axes) = (flat_grid(input)?, SpatialAxes::of_image(input)?);
        let is_planar = axes.layout.contains('C') && !axes.layout.ends_with('C');
        if is_planar || !matches!(grid.channels, 1 | 3) {
            return Err(Error::input(format!(
                "the image must have 1 or 3 channels, and those last, but has shape {:?} and layout {}",
                input.shape(),
                axes.layout
            )));
        }
        let warp = Warp {
            input: grid,
            size: grid.size,
            mapping: Mapping::Affine([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]),
            interpolation: interpolation(interp_type)?,
            border: Border::Constant,
            fill: pixel_fill(fill_value, &axes)?,
        };
        warp.check()?;
        Ok(Self { random: sample.random()?, input, warp, stages: Vec::new() })
    }

    /// Adds a primitive at a magnitude from 0 to 1, in a random direction.
    pub fn add(&mut self, primitive: Primitive, magnitude: f64, ranges: &Ranges) {
        let strength = if self.random.below(2) == 0 { magnitude } else { -magnitude };
        self.stages.extend(primitive.stage(strength, ranges, &self.warp));
    }

    pub fn plan(mut self) -> Plan<Vec<Stage>> {
        if self.stages.is_empty() {
            self.stages.push(on_bytes(PixelMap::highest_bits(8)));
        }
        Plan::new(self.stages).output(DType::U8, self.input.shape(), self.input.layout())
    }
}

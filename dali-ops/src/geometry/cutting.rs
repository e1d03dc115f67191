//! What `crop` and `slice` have in common: a window that may reach outside its input.

use dali_core::__internal::{Deferred, Execution, Facts};
use dali_core::{DType, GpuBatch, Layout, Plan, Queue, Result, Sample, Tensor, TensorMut};
use dali_kernels::geometry::window::{self, Assembly, Region};
use dali_kernels::{Cpu, View};
use smallvec::SmallVec;

use super::assembling::{Canvas, converted_type};
use super::crop_window::Interval;
use super::windowed;

/// Adds the arguments for a window's outside and type, and a method that plans with them.
macro_rules! cut_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// What to do with a window that reaches outside the input.
            out_of_bounds_policy: crate::OutOfBounds = crate::OutOfBounds::Error,
            /// Under the `pad` policy, the output's value outside the input: one value, or one for
            /// each channel.
            fill_values: Vec<f32> = 0.0 => dali_core::Rule::ANY,
            /// Under the `pad` policy, what lies outside the input.
            border_mode: crate::WarpBorder = crate::WarpBorder::Constant,
            /// The output's type. If absent, it is the input's.
            dtype: Option<dali_core::DType>,
        });

        impl $type {
            fn cut(&self, sample: &Sample<'_>, window: &[Interval], layout: dali_core::Layout) -> Result<Plan<Cut>> {
                let pads = self.out_of_bounds_policy == crate::OutOfBounds::Pad;
                let outside = if pads { (self.border_mode, &self.fill_values[..]) } else { (crate::WarpBorder::Constant, &[][..]) };
                Cut::plan(sample, window, layout, outside, self.dtype)
            }
        }
    };
}
pub(super) use cut_arguments;

/// The window of one sample.
pub struct Cut {
    canvas: Assembly,
    start: SmallVec<[i64; 5]>,
    /// Whether the canvas has all its copies, which may read anywhere in the input.
    is_complete: bool,
}

impl Cut {
    pub(super) fn plan(
        sample: &Sample<'_>,
        window: &[Interval],
        layout: Layout,
        (border, fill): (crate::WarpBorder, &[f32]),
        dtype: Option<DType>,
    ) -> Result<Plan<Self>> {
        let dtype = converted_type(sample.input(0).dtype(), dtype)?;
        let shape: SmallVec<[usize; 5]> = window.iter().map(|axis| axis.len).collect();
        let mut canvas =
            Canvas { dtype, shape: &shape, layout }.filled(sample, "fill_values", fill)?;
        let start: SmallVec<[i64; 5]> = window.iter().map(|axis| axis.start).collect();
        let is_complete = !border.for_kernels().is_constant();
        if is_complete {
            canvas.bordered_window(0, sample.input(0).shape(), &start, border.for_kernels())?;
        }
        Ok(Plan::new(Self { canvas, start, is_complete }).output(dtype, &shape, layout))
    }

    pub(super) fn assembly(mut self, input: &[usize]) -> Assembly {
        if !self.is_complete {
            self.canvas.window(0, input, &self.start);
        }
        self.canvas
    }

    pub(super) fn run(mut self, sample: &Sample<'_>, output: &mut TensorMut) -> Result<()> {
        let (input, cpu) = (sample.input(0), Cpu::new(sample.limits())?);
        let (from, to) = self.canvas.overlap(input.shape(), &self.start);
        if Deferred::of(input).is_none()
            || self.is_complete
            || to.iter().any(|range| range.is_empty())
        {
            let input = windowed::whole(input, sample)?;
            return self.assembly(input.shape()).run(&cpu, &[(&input).try_into()?], output.into());
        }
        windowed::in_bands(
            input,
            [from[0].clone(), from[1].clone()],
            sample,
            &mut |rows, bytes| {
                let shape = [rows.len(), from[1].len(), input.shape()[2]];
                let read = Region::from_iter([0..shape[0], 0..shape[1], from[2].clone()]);
                let mut written = to.clone();
                written[0] = to[0].start + rows.start..to[0].start + rows.end;
                let mut band = Assembly::new(self.canvas.shape());
                band.copy(0, &shape, &read, &written);
                band.run(&cpu, &[View { dtype: DType::U8, bytes }], (&mut *output).into())
            },
        )?;
        self.canvas.fill_around(&to);
        self.canvas.run(&cpu, &[], output.into())
    }
}

impl Execution for Cut {
    type Details = Self;

    const FACTS: Facts = Facts { accepts: Some(windowed::WINDOW), ..Facts::KEEPS_TYPE };

    fn execute(cut: Self, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        cut.run(sample, &mut outputs[0])
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Self>) -> Result<()> {
        let (mut cuts, input) = (batch.details, &batch.inputs[0]);
        let read = |(cut, image): (&Self, &Tensor)| {
            let (from, _) = cut.canvas.overlap(image.shape(), &cut.start);
            (!cut.is_complete && from.iter().all(|range| !range.is_empty()))
                .then(|| [from[0].clone(), from[1].clone()])
        };
        let windows = windowed::gpu::is_deferred(input)
            .then(|| cuts.iter().zip(input).map(read).collect::<Option<Vec<_>>>());
        let input = &match windows.flatten() {
            Some(windows) => {
                for (cut, window) in cuts.iter_mut().zip(&windows) {
                    cut.start
                        .iter_mut()
                        .zip(window)
                        .for_each(|(start, made)| *start -= made.start as i64);
                }
                windowed::gpu::make(queue, input, windows)?
            }
            None => windowed::gpu::whole(queue, input)?,
        };
        let whole = |(cut, from): (Self, &Tensor)| cut.assembly(from.shape());
        let plans: Vec<_> = cuts.into_iter().zip(input).map(whole).collect();
        let plans: Vec<_> = plans.iter().collect();
        window::launch(queue, &plans, &|index, _| &input[index], &batch.outputs[0])
    }

    fn reads_on_host(input: usize) -> bool {
        input > 0
    }
}

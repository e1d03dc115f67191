use dali_core::__internal::{Analysis, Deferred, Facts};
use dali_core::{
    Arg, DType, Error, GpuBatch, GpuOperator, Layout, Node, Operator, Plan, Queue, Result, Rule,
    Sample, Tensor, TensorMut, declare,
};
use dali_kernels::geometry::normalize::{self, Channel, CropAxis, Normalization};
use dali_kernels::{Cpu, View};
use smallvec::SmallVec;

use super::axes::not_an_image;
use super::crop_window::{Interval, OutOfBounds, crop_arguments};
use super::windowed;

declare! {
    /// Crops, mirrors, normalises and reorders the axes of images, volumes and sequences, in one pass.
    ///
    /// The output is `scale * (input - mean) / std + shift`. The layout names `H` and `W`, and may
    /// name `F`, `D` and `C`; without one, it is `HW`, `HWC`, `DHWC` or `FDHWC` by rank.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 2, 2], &[10u8, 20, 30, 40])?.with_layout("HWC")?);
    /// let planes = CropMirrorNormalize::new().mirror(true).mean([10, 20]).std(10).run(&image)?;
    /// assert_eq!(planes.layout(), "CHW");
    /// assert_eq!(planes[0].as_slice::<f32>()?, [2.0, 0.0, 2.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CropMirrorNormalize: Operator("crop_mirror_normalize", inputs: 1..=1) -> Node {
        /// Flips left and right, after cropping.
        mirror: Arg<bool> = false,
        /// The mean: one value, or one for each channel.
        mean: Arg<Vec<f32>> = 0.0,
        /// The standard deviation: one value, or one for each channel.
        std: Arg<Vec<f32>> = 1.0 => Rule::new("other than 0", |std| std != 0.0),
        /// First divides an integer input by its type's largest value, so that `mean` and `std` are torchvision's.
        unit_range: bool = false,
        /// The factor of the normalised value.
        scale: f32 = 1.0,
        /// What is added last.
        shift: f32 = 0.0,
        /// The output's type. Integers round to nearest and saturate.
        dtype: DType = DType::F32,
        /// The order of the output's axes: a permutation of the input's layout, or empty to keep it.
        output_layout: String = "CHW",
        /// Adds channels up to a power of two.
        pad_output: bool = false,
        /// What to do with a window that is larger than the input.
        out_of_bounds_policy: OutOfBounds = OutOfBounds::Error,
        /// Under the `pad` policy, the output's value outside the input and in added channels: one
        /// value, or one for each channel. Under the others, added channels are 0.
        fill_values: Vec<f32> = 0.0 => Rule::ANY,
    } with crop_arguments
}

impl Operator for CropMirrorNormalize {
    type Details = Normalization;

    fn check(&self) -> Result<()> {
        Layout::new(&self.output_layout)?;
        if self.dtype == DType::Bool {
            return Err(Error::argument("`dtype` must be a numeric type, but is bool"));
        }
        self.crop_window().check()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Normalization>> {
        let input = sample.input(0);
        let (shape, layout) = (input.shape(), input_layout(input)?);
        let output_layout = self.permuted(layout)?;
        let names = layout.as_bytes();
        let place = |name: u8| names.iter().position(|&known| known == name);
        let cropped = [place(b'D').or(place(b'F')), place(b'H'), place(b'W')];
        let window = self.crop_window().resolve(
            sample,
            cropped.map(|axis| Some(shape[axis?])),
            Some(self.out_of_bounds_policy),
        )?;
        let mirror = self.mirror.get(sample)?;
        let input_channels = place(b'C').map_or(1, |axis| shape[axis]);
        let channels = if self.pad_output && input_channels > 0 {
            input_channels.next_power_of_two()
        } else {
            input_channels
        };

        let crop_axis = |axis: usize| {
            let whole = Interval {
                start: 0,
                len: if names[axis] == b'C' { channels } else { shape[axis] },
            };
            let Interval { start, len } = cropped
                .iter()
                .position(|&cropped| cropped == Some(axis))
                .map_or(whole, |at| window[at]);
            let (input_len, input_stride) = (shape[axis], shape[axis + 1..].iter().product());
            CropAxis { len, start, flip: mirror && names[axis] == b'W', input_len, input_stride }
        };
        let axes: SmallVec<[CropAxis; 5]> =
            output_layout.bytes().filter_map(place).map(crop_axis).collect();
        let output_shape: SmallVec<[usize; 5]> = axes.iter().map(|axis| axis.len).collect();
        let channels =
            self.channels(sample, input_channels, channels, output_shape.contains(&0))?;
        let normalization = Normalization { axes, channel_axis: output_layout.find('C'), channels };
        Ok(Plan::new(normalization).output(self.dtype, &output_shape, output_layout))
    }

    fn execute(
        &self,
        normalization: Normalization,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let (input, cpu) = (sample.input(0), Cpu::new(sample.limits())?);
        let Some((window, rest)) = Deferred::of(input)
            .filter(|_| self.keeps_rows())
            .and_then(|_| split_off_window(&normalization))
        else {
            return normalization.run(
                &cpu,
                (&windowed::whole(input, sample)?).try_into()?,
                (&mut outputs[0]).into(),
            );
        };
        windowed::in_bands(input, window, sample, &mut |rows, bytes| {
            rest.run_band(&cpu, rows, View { dtype: DType::U8, bytes }, (&mut outputs[0]).into())
        })
    }
}

impl GpuOperator for CropMirrorNormalize {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Normalization>) -> Result<()> {
        let (input, output) = (&batch.inputs[0], &batch.outputs[0]);
        let split = (windowed::gpu::is_deferred(input) && self.keeps_rows()).then(|| {
            batch.details.iter().map(split_off_window).collect::<Option<(Vec<_>, Vec<_>)>>()
        });
        let (input, plans) = match split.flatten() {
            Some((windows, rest)) => (windowed::gpu::make(queue, input, windows)?, rest),
            None => (windowed::gpu::whole(queue, input)?, batch.details),
        };
        normalize::launch(queue, &plans, &input, output)
    }
}

impl Analysis for CropMirrorNormalize {
    const FACTS: Facts = Facts { accepts: Some(windowed::WINDOW), ..Facts::NONE };
}

impl CropMirrorNormalize {
    fn keeps_rows(&self) -> bool {
        matches!(&*self.output_layout, "CHW" | "HWC" | "")
    }

    fn permuted(&self, layout: Layout) -> Result<Layout> {
        match self.output_layout.as_str() {
            "" => Ok(layout),
            wanted
                if wanted.len() == layout.len()
                    && layout.bytes().all(|name| wanted.as_bytes().contains(&name)) =>
            {
                Layout::new(wanted)
            }
            wanted => Err(Error::argument(format!(
                "`output_layout` is {wanted}, which is not an order of the input's axes, {layout}"
            ))),
        }
    }

    fn channels(
        &self,
        sample: &Sample<'_>,
        input: usize,
        output: usize,
        is_empty: bool,
    ) -> Result<SmallVec<[Channel; 4]>> {
        // An empty sample may claim any number of channels.
        let needed = if is_empty { output.min(4) } else { output };
        sample
            .limits()
            .sample_bytes(DType::F32, &[needed, size_of::<Channel>() / size_of::<f32>()])?;
        let (means, stds) = (self.mean.get(sample)?, self.std.get(sample)?);
        let fills = if self.out_of_bounds_policy == OutOfBounds::Pad {
            &self.fill_values[..]
        } else {
            &[0.0]
        };
        for (name, count) in
            [("mean", means.len()), ("std", stds.len()), ("fill_values", fills.len())]
        {
            if count != 1 && count != input && count != output {
                return Err(Error::argument(format!(
                    "`{name}` has {count} values, but the sample has {input} channels"
                )));
            }
        }
        let pick = |values: &[f32], channel: usize| {
            if let [only] = values { Some(*only) } else { values.get(channel).copied() }
        };
        let unit =
            if self.unit_range { crate::color::white(sample.input(0).dtype()) as f32 } else { 1.0 };
        let channel = |channel| {
            let std = pick(&stds, channel).unwrap_or(1.0);
            let factor = self.scale / (std * unit);
            if !factor.is_finite() {
                return Err(Error::argument(format!(
                    "`scale` {:?} over `std` {std:?} is too large for float32",
                    self.scale
                )));
            }
            let (mean, fill) =
                (pick(&means, channel).unwrap_or(0.0) * unit, pick(fills, channel).unwrap_or(0.0));
            Ok(Channel { mean, factor, shift: self.shift, fill })
        };
        (0..needed).map(channel).collect()
    }
}

/// The window of an image, if it is inside and not empty, and the work that is left to do on it.
fn split_off_window(normalization: &Normalization) -> Option<(windowed::Window, Normalization)> {
    let mut rest = normalization.clone();
    let height = usize::from(rest.channel_axis == Some(0));
    let [rows, columns] = rest.axes.get_disjoint_mut([height, height + 1]).ok()?;
    rows.input_stride = columns.len.checked_mul(columns.input_stride)?;
    let [rows, columns] = [rows, columns].map(|axis| {
        let start = usize::try_from(std::mem::take(&mut axis.start)).ok()?;
        let end = start + axis.len;
        (axis.len > 0 && end <= std::mem::replace(&mut axis.input_len, axis.len))
            .then_some(start..end)
    });
    Some(([rows?, columns?], rest))
}

pub(crate) fn input_layout(input: &Tensor) -> Result<Layout> {
    let layout = input.layout();
    let names = layout.as_bytes();
    let known_once =
        |(axis, name): (usize, &u8)| b"FDHWC".contains(name) && !names[..axis].contains(name);
    match input.rank() {
        rank @ 2..=5 if names.is_empty() => Layout::new(["HW", "HWC", "DHWC", "FDHWC"][rank - 2]),
        _ if names.contains(&b'H')
            && names.contains(&b'W')
            && names.iter().enumerate().all(known_once) =>
        {
            Ok(layout)
        }
        _ => Err(not_an_image(input)),
    }
}

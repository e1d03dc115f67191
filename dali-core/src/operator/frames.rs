//! Per-frame arguments. A sample that has one is planned and run frame by frame.

use smallvec::SmallVec;

use super::sample_kernel::{AnyDetails, Steps};
use super::{FrameArguments, Plan, Sample, Tensors};
use crate::data::Header;
use crate::{Error, Layout, Result, Tensor, TensorMut};

/// The inputs and then the arguments of each frame of one sample.
pub(super) struct Frames(pub Vec<Vec<Tensor>>);

impl Frames {
    /// `None` if the sample has no per-frame argument.
    pub fn of(operator: &dyn Steps, sample: &Sample<'_>) -> Result<Option<Self>> {
        let first = sample.arguments.iter().position(|argument| argument.has_frames());
        let Some(first) = first.filter(|_| operator.facts().frames != FrameArguments::Plain) else {
            return Ok(None);
        };
        let name = |slot: usize| {
            let declaration = operator.declaration();
            let arguments = declaration.schema().arguments.iter().zip(declaration.fields());
            arguments
                .filter(|(_, field)| field.is_bound())
                .nth(slot)
                .map_or("", |(argument, _)| argument.name)
        };
        let all = || sample.inputs.iter().chain(sample.arguments);
        let count = match sample.inputs.first() {
            Some(input) if input.has_frames() => input.shape()[0],
            // A transform, for one, is the same in every frame until such an argument makes it differ.
            input
                if input.is_none_or(|input| input.layout().is_empty())
                    && operator.facts().frames == FrameArguments::MakeFrames =>
            {
                all()
                    .filter(|tensor| tensor.has_frames())
                    .map(|tensor| tensor.shape()[0])
                    .max()
                    .unwrap_or(0)
            }
            input => {
                let input = input.map_or("missing".into(), |input| input.header.to_string());
                return Err(Error::in_argument(
                    name(first),
                    format!(
                        "has a value for each frame, but the input is {input}, with no leading F axis"
                    ),
                ));
            }
        };
        for (place, tensor) in all().enumerate().filter(|(_, tensor)| tensor.has_frames()) {
            let own = tensor.shape()[0];
            if count == 0 || (own != count && own != 1) {
                let what = place
                    .checked_sub(sample.inputs.len())
                    .map_or(format!("input {place}"), |slot| format!("`{}`", name(slot)));
                return Err(Error::argument(format!(
                    "{what} has {own} frames, but the sequence has {count}, and needs at least one"
                )));
            }
        }
        sample.limits().sample_bytes(crate::DType::U8, &[count, size_of::<Tensor>()])?;
        let of_frame = |tensor: &Tensor, frame: usize| {
            if tensor.has_frames() {
                tensor.frame(frame % tensor.shape()[0])
            } else {
                tensor.clone()
            }
        };
        Ok(Some(Self(
            (0..count).map(|frame| all().map(|tensor| of_frame(tensor, frame)).collect()).collect(),
        )))
    }

    /// Calls `work` on one frame as a sample of its own.
    fn with_frame<T>(
        &self,
        frame: usize,
        sample: &Sample<'_>,
        work: impl FnOnce(&Sample<'_>) -> Result<T>,
    ) -> Result<T> {
        let read: SmallVec<[&Tensor; 8]> = self.0[frame].iter().collect();
        let (inputs, arguments) = read.split_at(sample.inputs.len());
        let key = sample.key.map(|key| key.of_frame(frame));
        work(&Sample { inputs, arguments, key, ..*sample })
            .map_err(|error| error.prefixed(format!("frame {frame}")))
    }

    /// Each frame's details, and the outputs of the whole sequence.
    pub fn plan(&self, operator: &dyn Steps, sample: &Sample<'_>) -> Result<Plan<Vec<AnyDetails>>> {
        let plans = (0..self.0.len())
            .map(|frame| self.with_frame(frame, sample, |frame| operator.plan(frame)));
        let plans = plans.collect::<Result<Vec<_>>>()?;
        if !plans[0].views.is_empty() {
            return Err(Error::argument("this operator takes no per-frame arguments"));
        }
        if let Some(odd) = plans.iter().position(|plan| plan.outputs != plans[0].outputs) {
            let [own, first] = [odd, 0].map(|frame| {
                plans[frame].outputs.iter().map(Header::to_string).collect::<Vec<_>>().join(", ")
            });
            return Err(Error::argument(format!(
                "the per-frame arguments give frame {odd} the output {own}, but frame 0 {first}"
            )));
        }
        let stacked = |frame: &Header| {
            let names = if frame.layout.is_empty() {
                "*".repeat(frame.shape.len())
            } else {
                frame.layout.to_string()
            };
            Ok(Header::new(
                frame.dtype,
                &[&[plans.len()], &frame.shape[..]].concat(),
                Layout::new(&format!("F{names}"))?,
            ))
        };
        let outputs = plans[0].outputs.iter().map(stacked).collect::<Result<_>>()?;
        Ok(Plan { outputs, ..Plan::new(plans.into_iter().map(|plan| plan.details).collect()) })
    }

    pub fn process(&self, operator: &dyn Steps, sample: &Sample<'_>) -> Result<Tensors> {
        let plan = self.plan(operator, sample)?;
        let mut outputs = sample.allocate_all(plan.outputs)?;
        for (frame, details) in plan.details.into_iter().enumerate() {
            let parts =
                outputs.iter().map(|output| sample.scratch(output.dtype(), &output.shape()[1..]));
            let mut parts = parts.collect::<Result<Vec<_>>>()?;
            self.with_frame(frame, sample, |frame| operator.execute(details, frame, &mut parts))?;
            for (output, part) in outputs.iter_mut().zip(&mut parts) {
                let part = part.bytes_mut();
                output.bytes_mut()[frame * part.len()..][..part.len()].copy_from_slice(part);
            }
        }
        Ok(outputs.into_iter().map(TensorMut::freeze).collect())
    }
}

//! Operators that make and combine the matrices of affine maps.

mod combine;
mod crop;
mod rotation;
mod scale;
mod shear;
mod translation;

pub use combine::CombineTransforms;
pub use crop::CropTransform;
use dali_core::__internal::{Execution, Facts, FrameArguments};
use dali_core::{Arg, DType, Error, Layout, Plan, Result, Sample, Tensor, TensorMut};

use super::affine::{Affine, widened};

pub use rotation::RotationTransform;
pub use scale::ScaleTransform;
pub use shear::ShearTransform;
pub use translation::TranslationTransform;

const MOST_DIMS: usize = 6;

/// Adds the argument that all of them have.
macro_rules! order_argument {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// Applies this map before the input's, not after it.
            reverse_order: bool = false,
        });
    };
}
use order_argument;

/// Writes the entries that planning has worked out.
pub struct WritingMatrix;

impl Execution for WritingMatrix {
    type Details = Vec<f32>;

    const FACTS: Facts = Facts { frames: FrameArguments::MakeFrames, ..Facts::UPLOADS };

    fn execute(entries: Vec<f32>, _: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        outputs[0].as_mut_slice()?.copy_from_slice(&entries);
        Ok(())
    }
}

/// The dimensions of the map in `input`, and its number of frames if it is a sequence.
fn describe(input: &Tensor) -> Result<(usize, Option<usize>)> {
    match *input.shape() {
        [dims @ 1..=MOST_DIMS, columns] if columns == dims + 1 => Ok((dims, None)),
        [frames, dims @ 1..=MOST_DIMS, columns] if columns == dims + 1 => Ok((dims, Some(frames))),
        _ => Err(Error::input(format!(
            "expected an affine matrix of n rows and n + 1 columns, for n up to {MOST_DIMS}, or frames of them, but the shape is {:?}",
            input.shape()
        ))),
    }
}

/// The dimensions of the first input's map, if there is one.
fn input_dims(sample: &Sample<'_>) -> Result<Option<usize>> {
    sample.inputs().first().map(|input| Ok(describe(input)?.0)).transpose()
}

/// The dimensions that the argument `name` implies with `count` values.
fn implied_dims(name: &str, count: usize) -> Result<usize> {
    match count {
        1..=MOST_DIMS => Ok(count),
        _ => Err(Error::argument(format!(
            "`{name}` has {count} values, but must have 1 to {MOST_DIMS}"
        ))),
    }
}

/// An argument with one value, or one for each dimension.
fn per_dim(argument: &Arg<Vec<f32>>, sample: &Sample<'_>, dims: usize) -> Result<Vec<f64>> {
    match &argument.optional(sample)?.unwrap_or(vec![0.0])[..] {
        &[only] => Ok(vec![only.into(); dims]),
        values if values.len() == dims => Ok(widened(values)),
        values => Err(Error::argument(format!(
            "`{}` has {} values, but the map has {dims} dimensions",
            argument.name(),
            values.len()
        ))),
    }
}

/// Applies the inputs' maps and then `own`, or all of them in the reverse order.
fn plan_chain(sample: &Sample<'_>, own: Option<Affine>, reverse: bool) -> Result<Plan<Vec<f32>>> {
    let dims = match &own {
        Some(own) => own.dims(),
        None => describe(sample.input(0))?.0,
    };
    let (mut sequence, mut inputs) = (None::<(usize, Layout)>, Vec::new());
    for (index, input) in sample.inputs().iter().enumerate() {
        let (input_dims, frames) = describe(input)?;
        if input_dims != dims {
            return Err(Error::input(format!(
                "input {index} is a map of {input_dims} dimensions, but is combined with one of {dims}"
            )));
        }
        if let Some(frames) = frames {
            let (expected, _) = *sequence.get_or_insert((frames, input.layout()));
            if frames != expected {
                return Err(Error::input(format!(
                    "input {index} has {frames} frames, but an earlier one has {expected}"
                )));
            }
        }
        inputs.push(input.to_f64_vec()?);
    }
    let (len, mut entries) = (dims * (dims + 1), Vec::new());
    for frame in 0..sequence.map_or(1, |(frames, _)| frames) {
        let read = |values: &Vec<f64>| {
            Affine::from_rows(dims, &values[frame * len % values.len()..][..len])
        };
        let maps = inputs.iter().map(read).chain(own.clone());
        let product =
            maps.reduce(|done, next| if reverse { next.then(&done) } else { done.then(&next) });
        entries.extend(product.iter().flat_map(Affine::entries).map(|entry| entry as f32));
    }
    if !entries.iter().all(|entry| entry.is_finite()) {
        return Err(Error::input("the combined matrix is not finite in float32"));
    }
    Ok(match sequence {
        Some((frames, layout)) => {
            Plan::new(entries).output(DType::F32, &[frames, dims, dims + 1], layout)
        }
        None => Plan::new(entries).output(DType::F32, &[dims, dims + 1], Layout::NONE),
    })
}

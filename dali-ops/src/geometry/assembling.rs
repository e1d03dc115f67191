//! What the operators that only move and fill elements have in common.

use dali_core::__internal::{Execution, Facts};
use dali_core::{
    DType, Element, Error, GpuBatch, Layout, Queue, Result, Sample, TensorMut, with_element,
};
use dali_kernels::Cpu;
use dali_kernels::geometry::window::{self, Assembly};

/// Assembles the output from the first input.
pub struct Assembling;

impl Execution for Assembling {
    type Details = Assembly;

    const FACTS: Facts = Facts::KEEPS_TYPE;

    fn execute(assembly: Assembly, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let cpu = Cpu::new(sample.limits())?;
        assembly.run(&cpu, &[sample.input(0).try_into()?], (&mut outputs[0]).into())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Assembly>) -> Result<()> {
        let (plans, input): (Vec<_>, _) = (batch.details.iter().collect(), &batch.inputs[0]);
        window::launch(queue, &plans, &|index, _| &input[index], &batch.outputs[0])
    }
}

/// An output, before anything is put into it.
pub(crate) struct Canvas<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    pub layout: Layout,
}

impl Canvas<'_> {
    /// Its assembly, with the fill that the argument `name` gives. No value means 0.
    pub fn filled(&self, sample: &Sample<'_>, name: &str, values: &[f32]) -> Result<Assembly> {
        sample.limits().sample_bytes(self.dtype, self.shape)?;
        let channel_axis = self.layout.find('C');
        let channels = channel_axis.map_or(1, |axis| self.shape[axis]);
        match values.len() {
            0 => Ok(Assembly::new(self.shape)),
            count if count == 1 || count == channels => {
                let fill = values.iter().map(|&value| storable(name, value, self.dtype));
                Ok(Assembly::new(self.shape).with_fill(fill.collect::<Result<_>>()?, channel_axis))
            }
            count => Err(Error::argument(format!(
                "`{name}` has {count} values, but the output, of shape {:?} and layout {:?}, has {channels} on an axis C",
                self.shape, self.layout
            ))),
        }
    }
}

/// For an integer type, the value without its fraction, if the type has that.
pub(crate) fn storable(name: &str, value: f32, dtype: DType) -> Result<f64> {
    let whole = f64::from(value).trunc();
    // The largest values of wide types reach here rounded to single precision.
    let stored = with_element!(dtype, T => Element::to_f64(<T as Element>::from_f64(whole))) as f32;
    match dtype.is_float() {
        true => Ok(value.into()),
        false if f64::from(stored) == whole => Ok(whole),
        false => Err(Error::argument(format!("`{name}` is {value}, which {dtype} cannot hold"))),
    }
}

/// The output's type, if a conversion on the way can give it.
pub(super) fn converted_type(input: DType, requested: Option<DType>) -> Result<DType> {
    match (input, requested.unwrap_or(input)) {
        (DType::I64, DType::U64) | (DType::U64, DType::I64) => {
            Err(Error::argument("`dtype` cannot change the sign of 64-bit integers; use `cast`"))
        }
        (_, dtype) => Ok(dtype),
    }
}

/// The axes that `axes` or `axis_names` lists, if either is given. The names go first.
pub(super) fn listed_axes(
    axes: Option<&[i64]>,
    names: Option<&str>,
    rank: usize,
    layout: Layout,
) -> Result<Option<Vec<usize>>> {
    let resolve = |&axis: &i64| crate::tensors::resolve_axis(axis, rank, rank).ok();
    let (name, found): (_, Option<Vec<usize>>) = match (names, axes) {
        (Some(names), _) if !names.is_empty() => {
            ("axis_names", names.chars().map(|name| layout.find(name)).collect())
        }
        (_, Some(axes @ [_, ..])) => ("axes", axes.iter().map(resolve).collect()),
        _ => return Ok(None),
    };
    match found {
        Some(axes) if (0..axes.len()).all(|place| !axes[..place].contains(&axes[place])) => {
            Ok(Some(axes))
        }
        _ => Err(Error::argument(format!(
            "`{name}` must give different axes among the {rank} of layout {layout:?}"
        ))),
    }
}

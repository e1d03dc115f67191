use dali_core::__internal::{Planner, Viewing};
use dali_core::{Arg, DType, Error, Layout, Node, Plan, Result, Sample, declare};

macro_rules! shape_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        declare!(@fields $rest $type $head {
            $($fields)*
            /// The new shape, which a second input may give too. One negative extent takes what is left.
            shape: Arg<Vec<i64>>,
            /// The same as multiples of the input's extents.
            rel_shape: Arg<Vec<f32>>,
            /// For each new axis, the input's axis whose extent it takes, or -1 for 1.
            src_dims: Arg<Vec<i64>>,
            /// The new layout. If absent, the input's stays if the rank does.
            layout: Option<String>,
        });

        impl $type {
            fn new_shape(&self) -> NewShape<'_> {
                NewShape { shape: &self.shape, relative: &self.rel_shape, sources: &self.src_dims, layout: self.layout.as_deref() }
            }
        }
    };
}

declare! {
    /// Gives the same elements another shape or layout. It copies nothing.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let flat = Tensor::new(&[6], &[0u8; 6])?;
    /// assert_eq!(Reshape::new().shape([2, -1]).layout("HW").run(flat)?[0].shape(), [2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Reshape: Operator("reshape", inputs: 1..=2) -> Node {} with shape_arguments
}

declare! {
    /// Reads the same bytes as another type, and reshapes them. It copies nothing.
    ///
    /// With no new shape, the last axis changes to fit.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let bytes = 1.5f32.to_ne_bytes();
    /// assert_eq!(Reinterpret::new().dtype(DType::F32).run(&bytes)?[0].as_slice::<f32>()?, [1.5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Reinterpret: Operator("reinterpret", inputs: 1..=2) -> Node {
        /// The output's type. If absent, it is the input's.
        dtype: Option<DType>,
    } with shape_arguments
}

impl Planner for Reshape {
    type Execution = Viewing;

    fn check(&self) -> Result<()> {
        self.new_shape().check()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        self.new_shape().plan(sample, sample.input(0).dtype())
    }
}

impl Planner for Reinterpret {
    type Execution = Viewing;

    fn check(&self) -> Result<()> {
        self.new_shape().check()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        self.new_shape().plan(sample, self.dtype.unwrap_or(sample.input(0).dtype()))
    }
}

struct NewShape<'a> {
    shape: &'a Arg<Vec<i64>>,
    relative: &'a Arg<Vec<f32>>,
    sources: &'a Arg<Vec<i64>>,
    layout: Option<&'a str>,
}

impl NewShape<'_> {
    fn check(&self) -> Result<()> {
        if self.shape.is_set() && (self.relative.is_set() || self.sources.is_set()) {
            return Err(Error::argument(
                "`shape` cannot be used together with `rel_shape` or `src_dims`",
            ));
        }
        self.layout.map_or(Ok(()), |layout| Layout::new(layout).map(drop))
    }

    fn plan(&self, sample: &Sample<'_>, dtype: DType) -> Result<Plan<()>> {
        let input = sample.input(0);
        if dtype == DType::Bool && input.dtype() != DType::Bool {
            return Err(Error::argument(
                "`dtype` cannot be bool, which not every byte is; use `cast`",
            ));
        }
        let (bytes, mut wanted) = (input.len() * input.dtype().size(), self.extents(sample)?);
        let is_given = wanted.is_some();
        let wanted = wanted
            .get_or_insert_with(|| input.shape().iter().map(|&extent| extent as i64).collect());
        if let Some(last) = wanted.last_mut().filter(|_| !is_given) {
            *last = *last * input.dtype().size() as i64 / dtype.size() as i64;
        }
        let known = wanted
            .iter()
            .filter(|&&extent| extent >= 0)
            .try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent as usize));
        let rest = known.and_then(|known| bytes.checked_div(known)).unwrap_or(0);
        let shape: Vec<usize> =
            wanted.iter().map(|&extent| usize::try_from(extent).unwrap_or(rest)).collect();
        let free = wanted.iter().filter(|&&extent| extent < 0).count();
        if free > 1 || known.map(|known| known * if free == 1 { rest } else { 1 }) != Some(bytes) {
            let (from, own) = (input.shape(), input.dtype());
            return Err(Error::argument(format!(
                "{own}{from:?} does not fill the `shape` {wanted:?} of {dtype}, in which one extent may be negative"
            )));
        }
        let layout = match self.layout {
            Some(layout) if layout.is_empty() || layout.len() == shape.len() => {
                Layout::new(layout)?
            }
            Some(layout) => {
                return Err(Error::argument(format!(
                    "`layout` {layout} does not fit the shape {shape:?}"
                )));
            }
            None if shape.len() == input.rank() => input.layout(),
            None => Layout::NONE,
        };
        Ok(Plan::new(()).view(dtype, &shape, layout, 0))
    }

    fn extents(&self, sample: &Sample<'_>) -> Result<Option<Vec<i64>>> {
        let input = sample.input(0).shape();
        let relative = self.relative.optional(sample)?;
        let sources = self.sources.optional(sample)?;
        if let Some(given) = sample.inputs().get(1) {
            if self.shape.is_set()
                || relative.is_some()
                || sources.is_some()
                || given.dtype().is_float()
                || given.rank() > 1
            {
                return Err(Error::argument(
                    "the second input is the shape: a list of integers, in place of `shape`, `rel_shape` and `src_dims`",
                ));
            }
            return Ok(Some(given.to_f64_vec()?.into_iter().map(|extent| extent as i64).collect()));
        }
        let source = |&axis: &i64| match usize::try_from(axis).ok().and_then(|axis| input.get(axis))
        {
            Some(&extent) => Ok(extent),
            None if axis == -1 => Ok(1),
            None => Err(Error::argument(format!(
                "`src_dims` has {axis}, but the sample has {} axes",
                input.len()
            ))),
        };
        let picked = sources
            .map(|sources| sources.iter().map(source).collect::<Result<Vec<_>>>())
            .transpose()?;
        let Some(relative) = relative else {
            return Ok(picked
                .map(|picked| picked.into_iter().map(|extent| extent as i64).collect())
                .or(self.shape.optional(sample)?));
        };
        let scaled =
            |(axis, &factor): (usize, &f32)| match picked.as_deref().unwrap_or(input).get(axis) {
                _ if factor < 0.0 => Some(-1),
                extent => Some((*extent? as f64 * f64::from(factor)).round() as i64),
            };
        let shape: Option<Vec<i64>> = relative.iter().enumerate().map(scaled).collect();
        let shape =
            shape.filter(|shape| picked.as_ref().is_none_or(|picked| picked.len() == shape.len()));
        shape.map(Some).ok_or_else(|| {
            Error::argument(format!(
                "`rel_shape` {relative:?} does not fit the axes {:?}",
                picked.as_deref().unwrap_or(input)
            ))
        })
    }
}

//! The reductions. Sums are taken in 64 bits, whatever the output's type.

use dali_core::__internal::Planner;
use dali_core::{DType, Node, Op, Plan, Result, Rule, Sample, declare};

use super::reducing::{Along, Kind, Reducing};

macro_rules! axes_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        declare!(@fields $rest $type $head {
            /// The axes to reduce, counted from the end if negative. With no list, all are.
            axes: Option<Vec<i64>>,
            /// The same by their names.
            axis_names: Option<String>,
            /// Keeps the reduced axes, with extent 1.
            keep_dims: bool = false,
            $($fields)*
        });
    };
}

macro_rules! reduction {
    ($type:ident, $describe:expr) => {
        impl $type {
            fn describe(&self) -> (Kind, Along, Option<DType>) {
                let describe: fn(&Self) -> (Kind, Option<DType>) = $describe;
                let (kind, dtype) = describe(self);
                let (axes, names) = (self.axes.clone(), self.axis_names.clone());
                (kind, Along { axes, names, keep_dims: self.keep_dims }, dtype)
            }
        }

        impl Planner for $type {
            type Execution = Reducing;

            fn check(&self) -> Result<()> {
                self.describe().1.check()
            }

            fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Reducing>> {
                let (kind, along, dtype) = self.describe();
                Reducing::plan(kind, &along, dtype, sample)
            }
        }
    };
}

impl Sum {
    pub(crate) fn along(along: &Along) -> Self {
        Self {
            axes: along.axes.clone(),
            axis_names: along.names.clone(),
            keep_dims: along.keep_dims,
            dtype: None,
        }
    }
}

/// What `operator` computes, if it is a reduction.
pub(crate) fn describe(operator: &Op) -> Option<(Kind, Along, Option<DType>)> {
    macro_rules! first_of {
        ($($type:ident),*) => { None$(.or_else(|| operator.downcast().map($type::describe)))* };
    }
    first_of!(Sum, Min, Max, Mean, MeanSquare, Rms, Variance, StdDev)
}

declare! {
    /// Sums along axes.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let values = Tensor::new(&[2, 2], &[1u8, 7, 5, 5])?;
    /// assert_eq!(Sum::new().axes(1).run(values)?[0].as_slice::<u64>()?, [8, 10]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Sum: Operator("reductions.sum", inputs: 1..=1) -> Node {
        /// The output's type, if not a 64-bit integer for integers and `float32` or wider for floats.
        dtype: Option<DType>,
    } with axes_arguments
}
reduction!(Sum, |it| (Kind::Sum, it.dtype));

declare! {
    /// Takes the least value along axes, or NaN if there is one.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let values = Tensor::new(&[2, 2], &[1u8, 7, 5, 5])?;
    /// assert_eq!(Min::new().axes(1).run(values)?[0].as_slice::<u8>()?, [1, 5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Min: Operator("reductions.min", inputs: 1..=1) -> Node {} with axes_arguments
}
reduction!(Min, |_it| (Kind::Min, None));

declare! {
    /// Takes the greatest value along axes, or NaN if there is one.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let values = Tensor::new(&[2, 2], &[1u8, 7, 5, 5])?;
    /// assert_eq!(Max::new().axes(0).run(values)?[0].as_slice::<u8>()?, [5, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Max: Operator("reductions.max", inputs: 1..=1) -> Node {} with axes_arguments
}
reduction!(Max, |_it| (Kind::Max, None));

declare! {
    /// Takes the mean along axes. That of no values is NaN.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let values = Tensor::new(&[2, 2], &[1u8, 7, 5, 5])?;
    /// assert_eq!(Mean::new().run(values)?.to_scalars::<f32>()?, [4.5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Mean: Operator("reductions.mean", inputs: 1..=1) -> Node {
        /// The output's type, if not `float32`, or `float64` for such input. Integers round and saturate.
        dtype: Option<DType>,
    } with axes_arguments
}
reduction!(Mean, |it| (Kind::Mean, it.dtype));

declare! {
    /// Takes the mean of the squares along axes.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let values = Tensor::new(&[2, 2], &[1u8, 7, 5, 5])?;
    /// assert_eq!(MeanSquare::new().run(values)?.to_scalars::<f32>()?, [25.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct MeanSquare: Operator("reductions.mean_square", inputs: 1..=1) -> Node {
        /// The output's type, if not `float32`, or `float64` for such input. Integers round and saturate.
        dtype: Option<DType>,
    } with axes_arguments
}
reduction!(MeanSquare, |it| (Kind::MeanSquare, it.dtype));

declare! {
    /// Takes the root of the mean of the squares along axes.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let values = Tensor::new(&[2, 2], &[1u8, 7, 5, 5])?;
    /// assert_eq!(Rms::new().run(values)?.to_scalars::<f32>()?, [5.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Rms: Operator("reductions.rms", inputs: 1..=1) -> Node {
        /// The output's type, if not `float32`, or `float64` for such input. Integers round and saturate.
        dtype: Option<DType>,
    } with axes_arguments
}
reduction!(Rms, |it| (Kind::Rms, it.dtype));

declare! {
    /// Takes the variance along axes. The second input is the mean: one value, or one for each result.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let values = Tensor::new(&[2, 2], &[1u8, 7, 5, 5])?;
    /// assert_eq!(Variance::new().axes(1).run([values, Tensor::scalar(4.0f32)])?[0].as_slice::<f32>()?, [9.0, 1.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Variance: Operator("reductions.variance", inputs: 2..=2) -> Node {
        /// The sum of squares is divided by the number of values less this.
        ddof: i64 = 0 => Rule::NON_NEGATIVE,
    } with axes_arguments
}
reduction!(Variance, |it| (Kind::Variance { ddof: it.ddof }, None));

declare! {
    /// Takes the standard deviation along axes. The second input is the mean: one value, or one for each result.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let values = Tensor::new(&[2, 2], &[1u8, 7, 5, 5])?;
    /// assert_eq!(StdDev::new().axes(1).run([values, Tensor::scalar(4.0f32)])?[0].as_slice::<f32>()?, [3.0, 1.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct StdDev: Operator("reductions.std_dev", inputs: 2..=2) -> Node {
        /// The sum of squares is divided by the number of values less this.
        ddof: i64 = 0 => Rule::NON_NEGATIVE,
    } with axes_arguments
}
reduction!(StdDev, |it| (Kind::StdDev { ddof: it.ddof }, None));

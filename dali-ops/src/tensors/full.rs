//! Operators that fill a shape with one value.

use dali_core::__internal::{Execution, Facts, FrameArguments, Planner};
use dali_core::{
    Arg, DType, Error, Layout, Node, Plan, Result, Rule, Sample, Tensor, TensorMut, declare,
    with_element,
};
use dali_kernels::tensors::cast::cast;
use dali_kernels::{Isa, ViewMut};

declare! {
    /// Repeats its input up to `shape`, as NumPy broadcasts.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// assert_eq!(Full::new().shape(3).run(&Batch::from_scalars([7])?)?[0].as_slice::<i32>()?, [7; 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Full: Operator("full", inputs: 1..=1) -> Node {
        /// The output's shape. If absent, it is the input's.
        shape: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
    }
}

declare! {
    /// Repeats its second input up to the shape of the first, in the type of the first.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let like = Batch::from(Tensor::new(&[2], &[0u8; 2])?);
    /// assert_eq!(FullLike::new().run([&like, &Batch::from_scalars([7])?])?[0].bytes()?, [7; 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct FullLike: Operator("full_like", inputs: 2..=2) -> Node {}
}

impl Planner for Full {
    type Execution = Filling;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Tensor>> {
        let value = sample.input(0);
        plan(value, value.dtype(), &given(&self.shape, sample)?.unwrap_or(value.shape().into()))
    }
}

impl Planner for FullLike {
    type Execution = Filling;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Tensor>> {
        plan(sample.input(1), sample.input(0).dtype(), sample.input(0).shape())
    }
}

macro_rules! constants {
    ($($(#[doc = $doc:literal])* $type:ident($name:literal), $(#[doc = $like_doc:literal])* $like:ident($like_name:literal) = $value:literal;)+) => {$(
        declare! {
            $(#[doc = $doc])*
            pub struct $type: Operator($name, inputs: 0..=0) -> Node {
                /// The output's shape. If absent, it is a scalar.
                shape: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
                /// The output's type.
                dtype: DType = DType::I32,
            }
        }

        declare! {
            $(#[doc = $like_doc])*
            pub struct $like: Operator($like_name, inputs: 1..=1) -> Node {
                /// The output's type. If absent, it is the input's.
                dtype: Option<DType>,
            }
        }

        impl Planner for $type {
            type Execution = Filling;

            fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Tensor>> {
                plan(&Tensor::scalar($value), self.dtype, &given(&self.shape, sample)?.unwrap_or_default())
            }
        }

        impl Planner for $like {
            type Execution = Filling;

            fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Tensor>> {
                let like = sample.input(0);
                plan(&Tensor::scalar($value), self.dtype.unwrap_or(like.dtype()), like.shape())
            }
        }
    )+};
}

constants! {
    /// Gives zeros.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// assert_eq!(Zeros::new().shape(2).generate(&mut Generator::new(0), 1)?[0].as_slice::<i32>()?, [0; 2]);
    /// # Ok::<(), Error>(())
    /// ```
    Zeros("zeros"),
    /// Gives zeros in the shape of its input.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// assert_eq!(ZerosLike::new().run(&Batch::from_scalars([7u8])?)?.to_scalars::<u8>()?, [0]);
    /// # Ok::<(), Error>(())
    /// ```
    ZerosLike("zeros_like") = 0;
    /// Gives ones.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// assert_eq!(Ones::new().shape(2).generate(&mut Generator::new(0), 1)?[0].as_slice::<i32>()?, [1; 2]);
    /// # Ok::<(), Error>(())
    /// ```
    Ones("ones"),
    /// Gives ones in the shape of its input.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// assert_eq!(OnesLike::new().run(&Batch::from_scalars([7u8])?)?.to_scalars::<u8>()?, [1]);
    /// # Ok::<(), Error>(())
    /// ```
    OnesLike("ones_like") = 1;
}

fn given(shape: &Arg<Vec<i64>>, sample: &Sample<'_>) -> Result<Option<Vec<usize>>> {
    Ok(shape.optional(sample)?.map(|shape| shape.into_iter().map(|it| it as usize).collect()))
}

fn plan(value: &Tensor, dtype: DType, shape: &[usize]) -> Result<Plan<Tensor>> {
    let own = &value.shape()[value.shape().iter().take_while(|&&extent| extent == 1).count()..];
    let mut pairs = own.iter().rev().zip(shape.iter().rev());
    if own.len() > shape.len() || pairs.any(|(&own, &wanted)| own != 1 && own != wanted) {
        let own = value.shape();
        return Err(Error::input(format!(
            "a value of shape {own:?} cannot be repeated to {shape:?}"
        )));
    }
    // Words keep the bytes aligned for any type.
    let mut words = vec![0u64; (value.len() * dtype.size()).div_ceil(8)];
    let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..value.len() * dtype.size()];
    cast(Isa::selected()?, value.try_into()?, ViewMut::new(dtype, bytes));
    Ok(Plan::new(Tensor::from_bytes(dtype, own, bytes)?).output(dtype, shape, Layout::NONE))
}

/// Repeats a value of the output's type.
pub struct Filling;

impl Execution for Filling {
    type Details = Tensor;

    const FACTS: Facts = Facts { frames: FrameArguments::Plain, ..Facts::UPLOADS };

    fn execute(value: Tensor, _: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let output = &mut outputs[0];
        if output.shape().contains(&0) {
            return Ok(());
        }
        with_element!(value.dtype(), T => match value.as_slice::<T>()? {
            [only] => output.as_mut_slice::<T>()?.fill(*only),
            _ => output.view_mut::<T>()?.assign(&value.view::<T>()?),
        });
        Ok(())
    }
}

use dali_core::__internal::Planner;
use dali_core::{DType, Error, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::Isa;
use dali_kernels::color::{PixelMap, Step, Table};

use super::per_pixel::{self, PerPixel};

declare! {
    /// Replaces each integer by the value of its key, or by `default_value` if it is no key.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let mask = Batch::from(Tensor::new(&[3], &[7u8, 26, 3])?);
    /// let classes = LookupTable::new().keys([7, 26]).values([0, 1]).default_value(255).dtype(DType::U8);
    /// assert_eq!(classes.run(&mask)?[0].as_slice::<u8>()?, [0, 1, 255]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct LookupTable: Operator("lookup_table", inputs: 1..=1) -> Node {
        /// The integers that have a value. Of equal keys, the last counts.
        keys: Option<Vec<i64>> => Rule::new("from 0 to 65535", |key| (0.0..=65535.0).contains(&key)),
        /// A value for each key.
        values: Option<Vec<f32>>,
        /// The value of all other integers.
        default_value: f32 = 0.0 => Rule::ANY,
        /// The output's type.
        dtype: DType = DType::F32,
    }
}

impl Planner for LookupTable {
    type Execution = PerPixel;

    fn check(&self) -> Result<()> {
        let (keys, values) =
            (self.keys.as_ref().map_or(0, Vec::len), self.values.as_ref().map_or(0, Vec::len));
        if keys != values {
            return Err(Error::argument(format!(
                "`keys` has {keys} entries, but `values` has {values}"
            )));
        }
        if !self.default_value.is_finite() && !self.dtype.is_float() {
            return Err(Error::argument(format!(
                "`default_value` must fit {}, but is {}",
                self.dtype, self.default_value
            )));
        }
        Ok(())
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let input = sample.input(0);
        if input.dtype().is_float() {
            return Err(Error::input(format!(
                "the data must be integers, but is {}",
                input.dtype()
            )));
        }
        let reachable = |&(&key, _): &(&i64, &f32)| key < 256 || input.dtype().size() > 1;
        let pairs = self.keys.iter().flatten().zip(self.values.iter().flatten()).filter(reachable);
        let highest = pairs.clone().map(|(&key, _)| key as usize).fold(255, usize::max);
        let mut entries = vec![self.default_value; highest + 2];
        pairs.for_each(|(&key, &value)| entries[key as usize] = value);
        let map = PixelMap::Table(Table::new(Isa::selected()?, &entries, self.dtype));
        Ok(per_pixel::plan(map, self.dtype, input, input.layout()))
    }
}

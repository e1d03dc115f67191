//! Operators that tell about a sample, or show it.

use std::fmt::Write;

use dali_core::__internal::{Facts, Planner, write_atomically};
use dali_core::{DType, Error, Node, Plan, Result, Sample, Tensor, choices, declare};

use crate::computed::{Computed, list};

choices! {
    /// What is known of a sample beside its values.
    pub enum Property {
        /// The path of the file that it came from, if any.
        SourceInfo = "source_info",
        /// The names of its axes.
        Layout = "layout",
    }
}

declare! {
    /// Gives a property of each sample, as the `uint8` bytes of its text.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 1], &[0u8])?.with_layout("HW")?);
    /// assert_eq!(GetProperty::new().key(Property::Layout).run(&image)?[0].bytes()?, b"HW");
    /// # Ok::<(), Error>(())
    /// ```
    pub struct GetProperty: Operator("get_property", inputs: 1..=1) -> Node {
        /// The property.
        key: Property = Property::SourceInfo,
    }
}

impl Planner for GetProperty {
    type Execution = Computed;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let (layout, path) = (sample.input(0).layout(), sample.input(0).origin().path());
        Computed::plan([list(match self.key {
            Property::Layout => layout.as_bytes(),
            Property::SourceInfo => path.map_or(&[], |path| path.as_os_str().as_encoded_bytes()),
        })?])
    }
}

declare! {
    /// Passes on `uint8` images in layout `HWC`, and writes each to the working directory as
    /// `PLACE-SUFFIX-0.ppm`, by its place in the batch. An image of one channel is a `.pgm`.
    ///
    /// ```no_run
    /// # use dali_ops::prelude::*;
    /// DumpImage::new().suffix("raw").run(Tensor::new(&[1, 1, 3], &[255u8, 0, 0])?)?;
    /// assert_eq!(std::fs::read_to_string("0-raw-0.ppm")?, "P3\n1 1\n255\n255 0 0 \n");
    /// # Ok::<(), Error>(())
    /// ```
    pub struct DumpImage: Operator("dump_image", inputs: 1..=1) -> Node {
        /// What tells its files from those of another such operator.
        suffix: String = "",
        /// The images' layout, which must be `HWC`.
        input_layout: String = "HWC",
    }
}

impl Planner for DumpImage {
    type Execution = Computed;

    fn check(&self) -> Result<()> {
        match () {
            () if self.input_layout != "HWC" => Err(Error::argument("`input_layout` must be HWC")),
            () if self.suffix.contains(['/', '\\']) => {
                Err(Error::argument("`suffix` cannot name a folder"))
            }
            () => Ok(()),
        }
    }

    fn facts(&self) -> Facts {
        Facts { uploads: true, ..Facts::KEEPS_TYPE }
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let image = sample.input(0);
        let (DType::U8, &[height, width, channels @ (1 | 3)]) = (image.dtype(), image.shape())
        else {
            let (dtype, shape) = (image.dtype(), image.shape());
            return Err(Error::input(format!(
                "expected uint8 with 1 or 3 channels, but the sample is {dtype}{shape:?}"
            )));
        };
        let (kind, extension) = if channels == 1 { (2, "pgm") } else { (3, "ppm") };
        let mut text = format!("P{kind}\n{width} {height}\n255\n");
        for row in image.bytes()?.chunks((width * channels).max(1)) {
            row.iter().for_each(|value| _ = write!(text, "{value} "));
            text.push('\n');
        }
        let name = format!("{}-{}-0.{extension}", sample.index(), self.suffix);
        write_atomically(name.as_ref(), text.as_bytes())?;
        Computed::plan([image.clone()])
    }
}

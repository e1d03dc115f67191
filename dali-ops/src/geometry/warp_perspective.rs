use dali_core::__internal::Planner;
use dali_core::ndarray::{Array2, array};
use dali_core::{Arg, Node, Plan, Result, Rule, Sample, choices, declare};
use dali_kernels::geometry::warp::{Border, Mapping, Warp};

use super::affine::invert;
use super::image_axes;
use super::warping::{Interpolating, Warping, matrix_entries, no_inverse};
use crate::Interp;

choices! {
    /// What a warp or a pad finds outside its input.
    pub enum WarpBorder {
        /// The fill value.
        Constant = "constant",
        /// `aaa|abcd|ddd`
        Replicate = "replicate",
        /// `cba|abcd|dcb`
        Reflect = "reflect",
        /// `dcb|abcd|cba`
        Reflect101 = "reflect_101",
        /// `bcd|abcd|abc`
        Wrap = "wrap",
        /// As `constant`, but a linear filter fades into it faster, as torchvision's does on tensors.
        Faded = "faded",
    }
}

impl WarpBorder {
    pub(crate) fn for_kernels(self) -> Border {
        match self {
            Self::Constant => Border::Constant,
            Self::Replicate => Border::Clamp,
            Self::Reflect => Border::Reflect,
            Self::Reflect101 => Border::Reflect101,
            Self::Wrap => Border::Wrap,
            Self::Faded => Border::Faded,
        }
    }
}

choices! {
    /// Where the point `(0, 0)` is.
    pub enum PixelOrigin {
        /// At the outer corner of the first pixel.
        Corner = "corner",
        /// At the centre of the first pixel, as in OpenCV.
        Center = "center",
    }
}

declare! {
    /// Applies a projective map to images and sequences of them.
    ///
    /// With `(u, v, w) = matrix * (x, y, 1)`, the output at `(x, y)` is the input at `(u / w, v / w)`.
    /// It takes the 2-D layouts of `resize`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 2], &[10u8, 20])?);
    /// let halve = WarpPerspective::new().matrix([1, 0, 0, 0, 1, 0, 0, 0, 2]).interp_type(Interp::Nearest);
    /// assert_eq!(halve.size([1, 5]).run(&image)?[0].as_slice::<u8>()?, [10, 10, 20, 20, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct WarpPerspective: Operator("warp_perspective", inputs: 1..=2) -> Node {
        /// 3 rows of 3 values. It may come as a second input instead.
        matrix: Arg<Vec<f32>>,
        /// Whether the matrix takes the output to the input. If not, it is inverted first.
        inverse_map: bool = true,
        /// The output's `[height, width]`, rounded to whole pixels. If absent, it is the input's.
        size: Arg<Vec<f32>> => Rule::POSITIVE,
        /// The filter: `nn`, `linear` or `cubic`. None of them is antialiased.
        interp_type: Interp = Interp::Linear,
        /// What lies outside the input.
        border_mode: WarpBorder = WarpBorder::Constant,
        /// The constant border: one value, or one for each channel.
        fill_value: Vec<f32> = 0.0 => Rule::ANY,
        /// Where the matrix has its origin.
        pixel_origin: PixelOrigin = PixelOrigin::Corner,
    }
}

impl WarpPerspective {
    fn warping(&self) -> Warping<'_> {
        let border = self.border_mode.for_kernels();
        let (size, fill) = (&self.size, Some(&self.fill_value[..]));
        Warping { size, interp_type: self.interp_type, border, fill, dtype: None }
    }
}

impl Planner for WarpPerspective {
    type Execution = Interpolating;

    fn check(&self) -> Result<()> {
        self.warping().check()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Warp>> {
        let (axes, _) = image_axes(sample.input(0))?;
        let entries =
            matrix_entries(&self.matrix, sample.inputs().get(1).copied(), sample, [3, 3])?;
        let matrix = Array2::from_shape_fn((3, 3), |(row, column)| entries[3 * row + column]);
        let inverse = invert(matrix.clone()).ok_or_else(no_inverse)?;
        let mut matrix = if self.inverse_map { matrix } else { inverse };
        if self.pixel_origin == PixelOrigin::Center {
            let shift = |by| array![[1.0, 0.0, by], [0.0, 1.0, by], [0.0, 0.0, 1.0]];
            matrix = shift(0.5).dot(&matrix).dot(&shift(-0.5));
        }
        let rows = [0, 1, 2].map(|row| [0, 1, 2].map(|column| matrix[[row, column]]));
        let size = self.warping().size(sample, &axes)?;
        let size = size.as_deref().unwrap_or(axes.extents());
        self.warping().plan(sample, &axes, size, Mapping::Perspective(rows))
    }
}

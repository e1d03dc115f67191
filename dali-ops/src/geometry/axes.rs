//! Which axes of a sample are spatial.

use std::ops::Range;

use dali_core::{Error, Layout, Result, Tensor};
use dali_kernels::Grid;
use smallvec::SmallVec;

/// A value for each spatial axis, outermost first.
pub(crate) type PerAxis<T> = SmallVec<[T; 3]>;

/// The spatial axes of a sample: those between leading frames or channels and trailing channels.
pub(crate) struct SpatialAxes<'a> {
    pub layout: Layout,
    shape: &'a [usize],
    range: Range<usize>,
}

impl<'a> SpatialAxes<'a> {
    /// With no layout, every axis is spatial.
    pub fn of(input: &'a Tensor) -> Result<Self> {
        Self::new(input.shape(), input.layout())
    }

    /// For operators that need a height and a width. With no layout, the rank suggests one.
    pub fn of_image(input: &'a Tensor) -> Result<Self> {
        let layout = match (input.layout().is_empty(), input.rank()) {
            (true, 2) => Layout::new("HW")?,
            (true, 3) => Layout::new("HWC")?,
            (true, 4) => Layout::new("FHWC")?,
            (true, 5) => Layout::new("FDHWC")?,
            _ => input.layout(),
        };
        match Self::new(input.shape(), layout) {
            Ok(axes) if matches!(layout.get(axes.range.clone()), Some("HW" | "DHW")) => Ok(axes),
            _ => Err(not_an_image(input)),
        }
    }

    /// One to three axes of any meaning.
    pub fn among(input: &'a Tensor, range: Range<usize>) -> Self {
        Self { layout: input.layout(), shape: input.shape(), range }
    }

    fn new(shape: &'a [usize], layout: Layout) -> Result<Self> {
        let start = layout.len() - layout.trim_start_matches(['F', 'C']).len();
        let end = shape.len() - usize::from(start < layout.len() && layout.ends_with('C'));
        let axes = Self { layout, shape, range: start..end };
        if layout.get(start..end).is_some_and(|names| names.contains(['F', 'C'])) {
            return Err(Error::input(format!(
                "in layout {layout}, frames must come first, and channels first or last"
            )));
        }
        if !(1..=3).contains(&axes.count()) {
            return Err(Error::input(format!("{}, but there must be 1 to 3", axes.describe())));
        }
        Ok(axes)
    }

    pub fn count(&self) -> usize {
        self.range.len()
    }

    pub fn extents(&self) -> &'a [usize] {
        &self.shape[self.range.clone()]
    }

    /// The sample's shape with other spatial extents.
    pub fn shape_with(&self, extents: impl IntoIterator<Item = usize>) -> SmallVec<[usize; 5]> {
        let mut shape = SmallVec::from_slice(self.shape);
        shape[self.range.clone()].iter_mut().zip(extents).for_each(|(old, new)| *old = new);
        shape
    }

    pub fn grid(&self) -> Grid {
        Grid {
            volumes: self.shape[..self.range.start].iter().product(),
            size: as_three(self.extents().iter().copied(), 1),
            channels: self.shape[self.range.end..].iter().product(),
        }
    }

    /// Spreads an argument that has one value for all axes, or one for each.
    pub fn spread<T: Copy>(&self, name: &str, values: &[T]) -> Result<PerAxis<T>> {
        match (values, self.count()) {
            ([value], count) => Ok(SmallVec::from_elem(*value, count)),
            (_, count) if values.len() == count => Ok(SmallVec::from_slice(values)),
            (_, count) => {
                let allowed = if count == 1 { "1".into() } else { format!("1 or {count}") };
                Err(Error::argument(format!(
                    "`{name}` has {} values, but {}; pass {allowed}",
                    values.len(),
                    self.describe()
                )))
            }
        }
    }

    fn describe(&self) -> String {
        let axes = if self.count() == 1 {
            "1 spatial axis".into()
        } else {
            format!("{} spatial axes", self.count())
        };
        if self.layout.is_empty() {
            format!("a sample with no layout has {axes}")
        } else {
            format!("layout {} has {axes}", self.layout)
        }
    }
}

pub(crate) fn not_an_image(input: &Tensor) -> Error {
    let layout = if input.layout().is_empty() {
        "no layout".into()
    } else {
        format!("layout {}", input.layout())
    };
    Error::input(format!(
        "expected an image or a volume, with a layout such as HWC, CHW, FHWC or DHWC, but the sample has shape {:?} and {layout}",
        input.shape()
    ))
}

/// Values for depth, height and width, with `absent` for the outer axes that have none.
pub(crate) fn as_three<T: Clone>(values: impl DoubleEndedIterator<Item = T>, absent: T) -> [T; 3] {
    let mut three = [absent.clone(), absent.clone(), absent];
    three.iter_mut().rev().zip(values.rev()).for_each(|(slot, value)| *slot = value);
    three
}

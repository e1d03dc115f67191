//! A window given by its start and its end or shape, in elements or in fractions of the extents.

use std::ops::Range;

use dali_core::{Arg, Error, Layout, Result, Sample};

/// Adds the arguments of a slice to a declaration, and a method that gathers them.
macro_rules! slice_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The axes that the lists refer to, counted from the end if negative.
            axes: dali_core::Arg<Vec<i64>>,
            /// The same by their names. If both are absent, it is `WH`.
            axis_names: Option<String>,
            /// The first index on each axis. If absent, it is 0.
            start: dali_core::Arg<Vec<i64>>,
            /// `start` as fractions of the extents.
            rel_start: dali_core::Arg<Vec<f32>>,
            /// The index after the last. If absent, it is the extent.
            end: dali_core::Arg<Vec<i64>>,
            /// `end` as fractions of the extents.
            rel_end: dali_core::Arg<Vec<f32>>,
            /// The window's extents, in place of `end`.
            shape: dali_core::Arg<Vec<i64>> => dali_core::Rule::NON_NEGATIVE,
            /// `shape` as fractions of the extents.
            rel_shape: dali_core::Arg<Vec<f32>> => dali_core::Rule::NON_NEGATIVE,
            /// Reads a float input with the start as fractions.
            normalized_anchor: bool = true,
            /// Reads a float input with the shape as fractions.
            normalized_shape: bool = true,
        });

        impl $type {
            fn slice_window(&self) -> crate::geometry::slice_window::SliceWindow<'_> {
                crate::geometry::slice_window::SliceWindow {
                    axes: &self.axes,
                    axis_names: self.axis_names.as_deref(),
                    absolute: [&self.start, &self.end, &self.shape],
                    relative: [&self.rel_start, &self.rel_end, &self.rel_shape],
                    normalized: [self.normalized_anchor, self.normalized_shape],
                }
            }
        }
    };
}
pub(crate) use slice_arguments;

/// The arguments of a slice. Arrays of three go start, end, shape.
pub(crate) struct SliceWindow<'a> {
    pub axes: &'a Arg<Vec<i64>>,
    pub axis_names: Option<&'a str>,
    pub absolute: [&'a Arg<Vec<i64>>; 3],
    pub relative: [&'a Arg<Vec<f32>>; 3],
    pub normalized: [bool; 2],
}

/// One value for each sliced axis, from an argument or an input.
struct Coordinates {
    name: String,
    values: Vec<f64>,
    is_relative: bool,
}

impl SliceWindow<'_> {
    /// The names of the given arguments among those at `places`.
    fn given(&self, places: Range<usize>) -> Vec<&str> {
        let absolute =
            self.absolute[places.clone()].iter().filter(|arg| arg.is_set()).map(|arg| arg.name());
        absolute
            .chain(self.relative[places].iter().filter(|arg| arg.is_set()).map(|arg| arg.name()))
            .collect()
    }

    pub fn check(&self) -> Result<()> {
        match [self.given(0..1), self.given(1..3)].iter().find(|names| names.len() > 1) {
            Some(names) => Err(Error::argument(format!(
                "`{}` and `{}` cannot be used together",
                names[0], names[1]
            ))),
            None => Ok(()),
        }
    }

    /// The window on each axis. It may reach outside.
    pub fn resolve(
        &self,
        sample: &Sample<'_>,
        extents: &[usize],
        layout: Layout,
    ) -> Result<Vec<Range<i64>>> {
        let (axes, [start, end, shape]) =
            (self.sliced_axes(sample, extents.len(), layout)?, self.coordinates(sample)?);
        if let Some(odd) = [&start, &end, &shape]
            .into_iter()
            .flatten()
            .find(|list| list.values.len() != axes.len())
        {
            return Err(Error::argument(format!(
                "{} has {} values, but {} axes are sliced",
                odd.name,
                odd.values.len(),
                axes.len()
            )));
        }
        let mut window: Vec<Range<i64>> = extents.iter().map(|&extent| 0..extent as i64).collect();
        for (place, axis) in axes.into_iter().enumerate() {
            let extent = extents[axis] as f64;
            // Each precision is the one in which DALI decides halves.
            let at = |list: &Option<Coordinates>| {
                list.as_ref().map(|list| match list.values[place] {
                    value if !list.is_relative => value,
                    share if sample.inputs().len() == 1 => f64::from(share as f32 * extent as f32),
                    share => share * extent,
                })
            };
            let first = at(&start).unwrap_or(0.0);
            let last = match (&start, &shape) {
                (Some(start), Some(shape))
                    if start.is_relative && shape.is_relative && shape.values[place] >= 0.0 =>
                {
                    first.max((start.values[place] + shape.values[place]) * extent)
                }
                _ => at(&end).or(at(&shape).map(|len| first + len)).unwrap_or(extent),
            };
            if !(first.is_finite() && last.is_finite() && first <= last) {
                return Err(Error::argument(format!(
                    "the slice on axis {axis} starts at {first} and ends at {last}"
                )));
            }
            window[axis] = first.round() as i64..last.round() as i64;
        }
        Ok(window)
    }

    fn sliced_axes(&self, sample: &Sample<'_>, rank: usize, layout: Layout) -> Result<Vec<usize>> {
        let (name, axes): (&str, Option<Vec<usize>>) =
            match (self.axis_names, self.axes.optional(sample)?) {
                (None, Some(axes)) => (
                    "axes",
                    axes.iter()
                        .map(|&axis| crate::tensors::resolve_axis(axis, rank, rank).ok())
                        .collect(),
                ),
                (names, _) => (
                    "axis_names",
                    names.unwrap_or("WH").chars().map(|name| layout.find(name)).collect(),
                ),
            };
        let are_distinct =
            |axes: &Vec<usize>| (0..axes.len()).all(|place| !axes[..place].contains(&axes[place]));
        axes.filter(are_distinct).ok_or_else(|| {
            Error::argument(format!(
                "`{name}` must give different axes among the {rank} of layout {layout:?}"
            ))
        })
    }

    fn coordinates(&self, sample: &Sample<'_>) -> Result<[Option<Coordinates>; 3]> {
        let from_argument = |place: usize| -> Result<Option<Coordinates>> {
            let (absolute, relative) = (self.absolute[place], self.relative[place]);
            let list = |name: &str, values, is_relative| Coordinates {
                name: format!("`{name}`"),
                values,
                is_relative,
            };
            let whole = absolute.optional(sample)?.map(|values| {
                list(absolute.name(), values.iter().map(|&value| value as f64).collect(), false)
            });
            Ok(whole.or(relative.optional(sample)?.map(|values| {
                list(relative.name(), values.iter().map(|&value| value.into()).collect(), true)
            })))
        };
        let from_input = |index: usize| -> Result<Option<Coordinates>> {
            let input = sample.input(index);
            let is_relative = input.dtype().is_float() && self.normalized[index - 1];
            Ok(Some(Coordinates {
                name: format!("input {index}"),
                values: input.to_f64_vec()?,
                is_relative,
            }))
        };
        match (sample.inputs().len(), self.given(0..3).first()) {
            (1, _) => Ok([from_argument(0)?, from_argument(1)?, from_argument(2)?]),
            (3, None) => Ok([from_input(1)?, None, from_input(2)?]),
            (_, Some(name)) => Err(Error::argument(format!(
                "`{name}` cannot be used with inputs for the start and the shape"
            ))),
            _ => Err(Error::argument("an input with the start needs another with the shape")),
        }
    }
}

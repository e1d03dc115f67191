pub(crate) mod decoder;
mod header;
mod region;

use std::ops::Range;
use std::path::{Path, PathBuf};

use dali_core::__internal::{Budget, Piece};
use dali_core::__macro_support::Value;
use dali_core::{
    Arg, DType, Dataset, Error, Node, Reader, Result, Rule, Sample, Sampling, Tensor, declare,
    sampling_arguments,
};
use header::Header;

use crate::OutOfBounds;
use crate::readers::arguments::storage_arguments;
use crate::readers::files::Files;
use crate::readers::folders::{Filters, Found, find_files, glob_set};
use crate::storage::{Storage, address};
use crate::tensors::resolve_axis;

declare! {
    /// Reads NumPy's `.npy` files, or a region of each. Arrays of either byte order and either
    /// memory order give the same samples, which have no layout.
    ///
    /// With `file_root` alone, it reads the files in that folder, and then those in its folders at
    /// any depth, in the order of their names.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let reader = NumpyReader::new().file_root("tests/records/numpy");
    /// for batch in reader.roi_axes(2).roi_start(1).roi_shape(2).batches(4)? {
    ///     assert_eq!(batch?.uniform_shape(), Some(&[3, 4, 2][..]));
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct NumpyReader: Reader("readers.numpy", inputs: 0..=0) -> Node {
        /// The folder to search, or the folder that `files` and `file_list` are relative to.
        file_root: Option<PathBuf>,
        /// A text file with a path on each line, in place of a search. Without `file_root`, the
        /// paths are relative to its folder.
        file_list: Option<PathBuf>,
        /// The files to read, in place of a search.
        files: Option<Vec<PathBuf>>,
        /// A glob pattern for the names of the files to take in a search.
        file_filter: String = "*.npy",
        /// The axes that the region's lists refer to, counted from the end if negative. If absent,
        /// they refer to all.
        roi_axes: Option<Vec<i64>>,
        /// The region's first index on each axis. If absent, it is 0.
        roi_start: Arg<Vec<i64>>,
        /// `roi_start` as fractions of the extents.
        rel_roi_start: Arg<Vec<f32>>,
        /// The index after the region's last. If absent, it is the extent.
        roi_end: Arg<Vec<i64>>,
        /// `roi_end` as fractions of the extents.
        rel_roi_end: Arg<Vec<f32>>,
        /// The region's extents, in place of `roi_end`.
        roi_shape: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// `roi_shape` as fractions of the extents.
        rel_roi_shape: Arg<Vec<f32>> => Rule::NON_NEGATIVE,
        /// What happens if the region reaches outside the array.
        out_of_bounds_policy: OutOfBounds = OutOfBounds::Error,
        /// The value of the outside, when it is padded.
        fill_value: f32 = 0.0 => Rule::ANY,
    } with sampling_arguments, storage_arguments
}

impl NumpyReader {
    /// The names of the lists that are given: those of the start, and those of the end.
    fn region_lists(&self) -> [Vec<&'static str>; 2] {
        fn given<T>(list: &Arg<T>) -> Option<&'static str> {
            list.is_set().then(|| list.name())
        }
        let starts = [given(&self.roi_start), given(&self.rel_roi_start)];
        let ends = [
            given(&self.roi_end),
            given(&self.rel_roi_end),
            given(&self.roi_shape),
            given(&self.rel_roi_shape),
        ];
        [&starts[..], &ends[..]].map(|lists| lists.iter().flatten().copied().collect())
    }

    fn region_axes(&self, rank: usize) -> Result<Vec<usize>> {
        match self.roi_axes.as_deref() {
            None | Some([]) => Ok((0..rank).collect()),
            Some(axes) => axes
                .iter()
                .map(|&axis| resolve_axis(axis, rank, rank).ok())
                .collect::<Option<Vec<_>>>()
                .filter(|axes| (0..axes.len()).all(|place| !axes[..place].contains(&axes[place])))
                .ok_or_else(|| {
                    Error::argument(format!("`roi_axes` must give different axes among {rank}"))
                }),
        }
    }

    fn region(&self, shape: &[usize], sample: &Sample<'_>) -> Result<Vec<Range<i64>>> {
        let mut region: Vec<Range<i64>> = shape.iter().map(|&extent| 0..extent as i64).collect();
        let axes = self.region_axes(shape.len())?;
        let [starts, ends, lens] =
            [&self.roi_start, &self.roi_end, &self.roi_shape].map(|it| for_axes(it, &axes, sample));
        let [rel_starts, rel_ends, rel_lens] =
            [&self.rel_roi_start, &self.rel_roi_end, &self.rel_roi_shape]
                .map(|it| for_axes(it, &axes, sample));
        let (starts, ends, lens, rel_starts, rel_ends, rel_lens) =
            (starts?, ends?, lens?, rel_starts?, rel_ends?, rel_lens?);
        for (place, axis) in axes.into_iter().enumerate() {
            let extent = region[axis].end;
            let index = |list: &Option<Vec<i64>>| list.as_ref().map(|list| list[place]);
            let fraction = |list: &Option<Vec<f32>>| list.as_ref().map(|list| list[place]);
            let scaled = |fraction: f32| match extent {
                // In `f32`, 0.9 of 5 is the 4.5 that the user means.
                ..=0xFF_FFFF => (fraction * extent as f32).round() as i64,
                _ => (f64::from(fraction) * extent as f64).round() as i64,
            };
            let rel_start = fraction(&rel_starts);
            let start = index(&starts).or(rel_start.map(scaled)).unwrap_or(0);
            let end = match (rel_start, fraction(&rel_lens)) {
                (Some(start), Some(len)) => {
                    ((f64::from(start) + f64::from(len)) * extent as f64).round() as i64
                }
                (_, rel_len) => (index(&lens).or(rel_len.map(scaled)))
                    .map(|len| start.saturating_add(len))
                    .or(index(&ends))
                    .or(fraction(&rel_ends).map(scaled))
                    .unwrap_or(extent),
            };
            let fail = |advice| {
                Error::argument(format!(
                    "the region goes from {start} to {end} on axis {axis} of {shape:?}; {advice}"
                ))
            };
            region[axis] = match self.out_of_bounds_policy {
                _ if start > end => return Err(fail("it must not end before it starts")),
                OutOfBounds::Error if start < 0 || end > extent => {
                    return Err(fail("`out_of_bounds_policy` can allow that"));
                }
                OutOfBounds::TrimToShape => start.clamp(0, extent)..end.clamp(0, extent),
                _ => start..end,
            };
        }
        Ok(region)
    }

    fn filters(&self) -> Result<Filters> {
        let files = glob_set("file_filter", std::slice::from_ref(&self.file_filter), false)?;
        Ok(Filters { files, classes: None })
    }

    fn search(&self, root: &Path, files: &mut Files) -> Result<()> {
        let mut nested = Vec::new();
        find_files(
            &files.storage.clone(),
            root,
            &self.filters()?,
            &mut |path, found| match found {
                Found::Filtered => {}
                _ if path.iter().count() == 1 => files.push(path),
                _ => nested.push(path.to_owned()),
            },
        )?;
        nested.iter().for_each(|path| files.push(path));
        if files.sample_count() > 0 {
            return Ok(());
        }
        let (root, filter) = (root.display(), &self.file_filter);
        Err(Error::input(format!("{root} has no file that matches `file_filter` ({filter})")))
    }
}

/// The list, if it is given, which must have a value for each of `axes`.
fn for_axes<T: Value>(
    list: &Arg<Vec<T>>,
    axes: &[usize],
    sample: &Sample<'_>,
) -> Result<Option<Vec<T>>> {
    match list.optional(sample)? {
        Some(values) if values.len() != axes.len() => Err(Error::argument(format!(
            "`{}` has {} values, but the region has {} axes",
            list.name(),
            values.len(),
            axes.len()
        ))),
        values => Ok(values),
    }
}

impl Reader for NumpyReader {
    fn check(&self) -> Result<()> {
        let lists = self.region_lists();
        let clash = lists.iter().find(|lists| lists.len() > 1);
        Err(Error::argument(match (&self.files, &self.file_list, clash) {
            (None, None, _) if self.file_root.is_none() => {
                "`file_root`, `file_list` or `files` is required".into()
            }
            (Some(_), Some(_), _) => "`files` and `file_list` cannot be used together".into(),
            (Some(files), ..) if files.is_empty() => "`files` is empty".into(),
            (.., Some(lists)) => {
                format!("`{}` and `{}` cannot be used together", lists[0], lists[1])
            }
            _ => return self.filters().map(drop),
        }))
    }

    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let beside_list = self.file_list.as_deref().map(address::parent);
        let root = self.file_root.as_deref().or(beside_list.as_deref()).unwrap_or(Path::new(""));
        let storage = Storage::new(&self.storage_options)?;
        let mut files = Files::new(&storage, root.into(), DType::I32, 0);
        match (&self.files, &self.file_list) {
            (Some(paths), _) => paths.iter().for_each(|path| files.push(path)),
            (_, Some(list)) => (storage.read_text(list)?.lines().map(str::trim))
                .filter(|line| !line.is_empty())
                .for_each(|line| files.push(line.as_ref())),
            _ => self.search(root, &mut files)?,
        }
        Ok(Box::new(Arrays { files, reader: Self { files: None, ..self.clone() } }))
    }
}

struct Arrays {
    files: Files,
    reader: NumpyReader,
}

impl Dataset for Arrays {
    fn sample_count(&self) -> usize {
        self.files.sample_count()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.files.path(index)
    }

    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        self.files.with_open(index, 0, sample, |source| {
            let header = Header::read(source)?;
            let region = self.reader.region(&header.shape, sample)?;
            Ok(vec![region::read(source, &header, &region, self.reader.fill_value, sample)?])
        })
    }

    fn budget(&self) -> Option<Budget> {
        self.files.budget()
    }

    fn fetch(&self, indices: &[usize]) -> Result<Piece> {
        self.files.fetch(indices)
    }

    fn identify(&self, index: usize, bytes: &mut Vec<u8>) {
        self.files.identify(index, bytes);
    }
}

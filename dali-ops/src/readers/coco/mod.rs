mod annotations;
mod dataset;
mod mask;

use std::path::{Path, PathBuf};

use dali_core::{
    Dataset, Error, Node, Reader, Result, Rule, Sampling, declare, sampling_arguments,
};
use dataset::Annotated;

use crate::arguments::not_both;
use crate::readers::arguments::storage_arguments;

declare! {
    /// Reads images with annotations in COCO's format, in the order of their ids.
    ///
    /// The outputs are each file's bytes, its `M` boxes as `float32[M, 4]`, and their labels as
    /// `int32[M]`; masks and ids follow on request. A box is `[x, y, width, height]` in pixels,
    /// unless `ltrb` or `ratio` says otherwise.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let reader = CocoReader::new()
    ///     .file_root("tests/records/coco")
    ///     .annotations_file("tests/records/coco/instances.json");
    /// for batch in reader.ltrb(true).batches(4)? {
    ///     let [files, boxes, labels] = batch?;
    ///     assert_eq!(boxes[0].as_slice::<f32>()?, [3.0, 2.0, 9.0, 19.0]);
    ///     assert_eq!(labels[0].as_slice::<i32>()?, [3]);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CocoReader: Reader("readers.coco", inputs: 0..=0) -> [Node; 3] {
        /// The folder of the images. Required.
        file_root: Option<PathBuf>,
        /// The JSON file of annotations. Required.
        annotations_file: Option<PathBuf>,
        /// The images to read and their order, by their names in the annotations. If absent, all are.
        images: Option<Vec<PathBuf>>,
        /// Gives boxes as `[left, top, right, bottom]`.
        ltrb: bool = false,
        /// Gives boxes and vertices relative to the image's size.
        ratio: bool = false,
        /// Leaves out the objects whose width or height is below this many pixels.
        size_threshold: f32 = 0.1 => Rule::NON_NEGATIVE,
        /// Leaves out the images that have no objects.
        skip_empty: bool = false,
        /// Takes the objects that are marked as crowds too.
        include_iscrowd: bool = true,
        /// Gives the categories' ids as labels, not their places in the list, counted from 1.
        avoid_class_remapping: bool = false,
        /// Adds two outputs: a row of `[object, first vertex, end vertex]` for each polygon, and a
        /// row of `[x, y]` for each vertex. An object with a run-length mask has no polygons.
        polygon_masks: bool = false,
        /// Adds an `int32` output in layout `HWC` with each pixel's label, or 0. Where objects
        /// overlap, the higher label wins.
        pixelwise_masks: bool = false,
        /// Adds a last output with the image's `int32` id, of shape `[1]`.
        image_ids: bool = false,
    } with sampling_arguments, storage_arguments
}

impl CocoReader {
    fn paths(&self) -> Result<(&Path, &Path)> {
        (self.file_root.as_deref().zip(self.annotations_file.as_deref()))
            .ok_or_else(|| Error::argument("`file_root` and `annotations_file` are required"))
    }
}

impl Reader for CocoReader {
    fn check(&self) -> Result<()> {
        not_both(["polygon_masks", "pixelwise_masks"], self.polygon_masks && self.pixelwise_masks)?;
        self.paths().map(drop)
    }

    fn output_count(&self) -> usize {
        let masks = 2 * usize::from(self.polygon_masks) + usize::from(self.pixelwise_masks);
        3 + masks + usize::from(self.image_ids)
    }

    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let (root, annotations) = self.paths()?;
        Ok(Box::new(Annotated::open(self, root, annotations)?))
    }
}

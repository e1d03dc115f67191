mod annotations;
mod dataset;
mod mask;
mod preprocessed;
mod values;

use std::path::{Path, PathBuf};

use dali_core::{
    Dataset, Error, Node, Reader, Result, Rule, Sampling, declare, sampling_arguments,
};
use dataset::Annotated;
use preprocessed::Folder;

use crate::arguments::not_both;
use crate::readers::arguments::storage_arguments;
use crate::storage::Storage;

declare! {
    /// Reads images with annotations in COCO's format, in the order of their ids.
    ///
    /// The outputs are each file's bytes, its `M` boxes as `float32[M, 4]`, and their labels as
    /// `int32[M]`; masks, keypoints and ids follow on request. A box is `[x, y, width, height]` in pixels,
    /// unless `ltrb` or `ratio` says otherwise. The class names are the categories', by label.
    ///
    /// If the annotations give the stored size of a JPEG that its EXIF data turns, the file comes with
    /// that orientation cleared, so that it decodes as it was annotated.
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
        /// The JSON file of annotations. Required, unless `preprocessed_annotations` is given.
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
        /// Adds a `uint8` output of shape `[M, height, width]`, which is 1 on each object's own pixels.
        instance_masks: bool = false,
        /// Adds a `float32` output of shape `[M, K, 3]`: `x`, `y` and the visibility, for as many keypoints as any
        /// object has. Those that are missing are all 0.
        keypoints: bool = false,
        /// Adds a last output with the image's `int32` id, of shape `[1]`.
        image_ids: bool = false,
        /// A folder of annotations that this reader or DALI's has saved, in place of `annotations_file`. It
        /// opens faster, and holds the choice of images and objects and the form of the boxes.
        preprocessed_annotations: Option<PathBuf>,
        /// Saves such a folder when the pipeline is built.
        save_preprocessed_annotations: bool = false,
        /// The folder to save to.
        save_preprocessed_annotations_dir: Option<PathBuf>,
    } with sampling_arguments, storage_arguments
}

impl CocoReader {
    fn saved(&self) -> Option<&Path> {
        self.preprocessed_annotations.as_deref().filter(|path| *path != Path::new(""))
    }

    fn paths(&self) -> Result<(&Path, &Path)> {
        (self.file_root.as_deref().zip(self.annotations_file.as_deref().or(self.saved())))
            .ok_or_else(|| Error::argument("`file_root` and `annotations_file` are required"))
    }
}

impl Reader for CocoReader {
    fn check(&self) -> Result<()> {
        not_both(["polygon_masks", "pixelwise_masks"], self.polygon_masks && self.pixelwise_masks)?;
        let of_parsing = [
            ("annotations_file", self.annotations_file.is_some()),
            ("images", self.images.is_some()),
            ("ltrb", self.ltrb),
            ("ratio", self.ratio),
            ("size_threshold", self.size_threshold != Self::new().size_threshold),
            ("skip_empty", self.skip_empty),
            ("include_iscrowd", !self.include_iscrowd),
            ("instance_masks", self.instance_masks),
            ("keypoints", self.keypoints),
            ("save_preprocessed_annotations", self.save_preprocessed_annotations),
        ];
        for (name, is_given) in of_parsing {
            not_both(["preprocessed_annotations", name], is_given && self.saved().is_some())?;
        }
        if self.save_preprocessed_annotations && self.save_preprocessed_annotations_dir.is_none() {
            return Err(Error::argument("`save_preprocessed_annotations_dir` is required"));
        }
        self.paths().map(drop)
    }

    fn output_count(&self) -> usize {
        let masks = 2 * usize::from(self.polygon_masks) + usize::from(self.pixelwise_masks);
        3 + masks
            + [self.instance_masks, self.keypoints, self.image_ids]
                .map(usize::from)
                .iter()
                .sum::<usize>()
    }

    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        let (root, annotations) = self.paths()?;
        let storage = Storage::new(&self.storage_options)?;
        let data = match self.saved() {
            Some(folder) => Folder(&storage, folder).load(self, root)?,
            None => Annotated::open(self, &storage, root, annotations)?,
        };
        let target = self.save_preprocessed_annotations_dir.as_deref();
        if let Some(folder) = target.filter(|_| self.save_preprocessed_annotations) {
            Folder(&storage, folder).save(&data)?;
        }
        Ok(Box::new(data))
    }
}

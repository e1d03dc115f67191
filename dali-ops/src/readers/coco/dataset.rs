//! A COCO data set's images with their objects, and the outputs for each.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use dali_core::__internal::{Budget, Piece, Unread, warn};
use dali_core::{DType, Dataset, Error, ErrorKind, Layout, Result, Sample, Tensor};

use super::CocoReader;
use super::annotations::{Category, Contents, Image, Object};
use super::mask::Mask;
use super::values::Id;
use crate::codecs::image::{Stored, clear_orientation};
use crate::readers::files::Files;
use crate::storage::Storage;
use crate::targets::boxes::{ARITHMETIC_SLACK, snapped};

pub(super) struct Entry {
    pub id: Id,
    /// Width and height, or 0 where the annotations have none.
    pub size: [f32; 2],
    pub objects: Range<usize>,
    /// Set once its file is known to be as annotated, so that a cache may leave that unread.
    pub is_confirmed: AtomicBool,
}

pub(super) struct Annotated {
    pub reader: CocoReader,
    pub files: Files,
    pub entries: Vec<Entry>,
    /// In the order of their images' ids, with labels in place of the categories' ids.
    pub objects: Vec<Object>,
    /// The most that an object has.
    pub keypoints: usize,
    pub orientation_warning: Once,
}

impl Annotated {
    pub fn open(reader: &CocoReader, storage: &Storage, root: &Path, path: &Path) -> Result<Self> {
        let wrong = |cause: String| Error::input(format!("{} {cause}", path.display()));
        let has_masks = reader.polygon_masks || reader.pixelwise_masks || reader.instance_masks;
        let Contents { mut images, mut annotations, categories } =
            Contents::read(storage, path, has_masks, reader.keypoints)?;
        annotations.sort_by(|a, b| a.image_id.cmp(&b.image_id));
        let places: HashMap<&Id, i32> = categories.iter().map(|it| &it.id).zip(1..).collect();
        let label = |id: &Id| match reader.avoid_class_remapping {
            true => id.narrow().ok_or_else(|| {
                format!(
                    "has the category {id}, which is no int32; leave out `avoid_class_remapping`"
                )
            }),
            false => places
                .get(id)
                .copied()
                .ok_or_else(|| format!("uses the category {id}, but does not list it")),
        };
        let (mut owners, mut objects, mut shapeless) = (Vec::new(), Vec::new(), 0);
        for annotation in
            annotations.into_iter().filter(|it| reader.include_iscrowd || !it.is_crowd())
        {
            let (owner, category) = (annotation.image_id.clone(), annotation.category_id.clone());
            let object = annotation
                .into_object()
                .map_err(|cause| wrong(format!("is wrong for the image {owner}: {cause}")))?;
            match object.zip(category) {
                None => shapeless += 1,
                Some((object, _))
                    if object.bbox[2..].iter().any(|&it| it < reader.size_threshold) => {}
                Some((object, category)) => {
                    objects
                        .push(Object { category_id: label(&category).map_err(wrong)?, ..object });
                    owners.push(owner);
                }
            }
        }
        objects.shrink_to_fit();
        if shapeless > 0 {
            let path = path.display();
            warn(format_args!(
                "annotations in {path} with no category, or with no box, mask or keypoint, are left out: {shapeless}"
            ));
        }
        images.sort_by(|a, b| a.id.cmp(&b.id));
        if let Some(pair) = images.windows(2).find(|pair| pair[0].id == pair[1].id) {
            return Err(wrong(format!("has two images with the id {}", pair[0].id)));
        }
        let nameless =
            |image: &Image| wrong(format!("has no `file_name` for the image {}", image.id));
        let named =
            images.iter().map(|it| Ok((file_name(it, root).ok_or_else(|| nameless(it))?, it)));
        let mut chosen: Vec<(&Path, &Image)> = named.collect::<Result<_>>()?;
        if let Some(names) = &reader.images {
            let by_name: HashMap<&Path, &Image> = chosen.into_iter().collect();
            let find = |name: &PathBuf| {
                let missing = || wrong(format!("lacks {}, which `images` has", name.display()));
                by_name
                    .get_key_value(name.as_path())
                    .map(|(name, image)| (*name, *image))
                    .ok_or_else(missing)
            };
            chosen = names.iter().map(find).collect::<Result<_>>()?;
        }
        let (mut files, mut entries) =
            (Files::new(storage, root.into(), DType::I32, 0), Vec::new());
        for (name, Image { id, width, height, .. }) in chosen {
            let objects = owners.partition_point(|owner| owner < id)
                ..owners.partition_point(|owner| owner <= id);
            if !(reader.skip_empty && objects.is_empty()) {
                files.push(name);
                let size = [width, height].map(|extent| extent.map_or(0.0, |it| it.0));
                entries.push(Entry { id: id.clone(), size, objects, is_confirmed: false.into() });
            }
        }
        files.class_names = class_names(&categories, reader.avoid_class_remapping);
        let keypoints = objects.iter().flat_map(|it| &it.keypoints).map(|it| it.len() / 3).max();
        if reader.keypoints && keypoints.unwrap_or(0) == 0 && !objects.is_empty() {
            return Err(wrong("has no `keypoints`".into()));
        }
        let (reader, keypoints) =
            (CocoReader { images: None, ..reader.clone() }, keypoints.unwrap_or(0));
        Ok(Self { reader, files, entries, objects, keypoints, orientation_warning: Once::new() })
    }

    /// A copy of the file if it must change to decode as it was annotated, and its width and height.
    fn as_annotated(
        &self,
        file: &Tensor,
        size: [f32; 2],
        sample: &Sample<'_>,
    ) -> Result<(Option<Tensor>, [f32; 2])> {
        // A file that is no image is for its decoder to refuse.
        let Some(Stored { size: [height, width], swaps, is_upright }) = Stored::of(file.bytes()?)
        else {
            return Ok((None, size));
        };
        let (stored, turned) = ([width as f32, height as f32], [height as f32, width as f32]);
        let is_missing = size.contains(&0.0);
        if swaps && size == stored && size != turned {
            let mut copy = sample.allocate(DType::U8, file.shape(), Layout::NONE)?;
            copy.bytes_mut().copy_from_slice(file.bytes()?);
            let message = "the annotations give the image's stored size, but its orientation turns it; save it with none";
            clear_orientation(copy.bytes_mut()).ok_or_else(|| Error::input(message))?;
            return Ok((Some(copy.freeze()), size));
        }
        if !is_upright && (!swaps || is_missing || stored == turned) {
            self.orientation_warning.call_once(|| {
                warn("readers.coco: some images have an EXIF orientation, and their sizes do not show whether the annotations follow it; if they do not, decode without `adjust_orientation`");
            });
        }
        Ok((
            None,
            if !is_missing {
                size
            } else if swaps {
                turned
            } else {
                stored
            },
        ))
    }

    pub fn boxes(&self, objects: &[Object], unit: [f32; 2]) -> Result<Tensor> {
        let CocoReader { ltrb, ratio, .. } = self.reader;
        let mut boxes: Vec<[f32; 4]> = objects.iter().map(|object| object.bbox).collect();
        for values in &mut boxes {
            for (axis, unit) in unit.into_iter().enumerate() {
                let (start, extent) = (values[axis], values[axis + 2]);
                let (start, other) =
                    (start / unit, if ltrb { start + extent } else { extent } / unit);
                let most = if ltrb { 1.0 } else { 1.0 - start };
                values[axis] = start;
                values[axis + 2] =
                    if ratio { snapped(other, most, ARITHMETIC_SLACK) } else { other };
            }
        }
        Tensor::new(&[boxes.len(), 4], boxes.as_flattened())
    }
}

/// An address gives its last folder and its name, or the name alone if `root` is that folder.
fn file_name<'a>(image: &'a Image, root: &Path) -> Option<&'a Path> {
    let from_address = || {
        let address = image.coco_url.as_deref()?;
        let mut parts = address.rsplit('/');
        let (name, folder) = (parts.next()?, parts.next()?);
        Some(if root.ends_with(folder) {
            name
        } else {
            &address[address.len() - name.len() - folder.len() - 1..]
        })
    };
    image.file_name.as_deref().or_else(from_address).map(Path::new)
}

/// Each label's name. Those that no category has are empty.
fn class_names(categories: &[Category], by_id: bool) -> Vec<String> {
    /// Ids past this are no places in a list.
    const MOST: usize = 1 << 20;
    let mut names = Vec::new();
    for (place, Category { id, name }) in (1..).zip(categories) {
        let label = if by_id {
            id.narrow().and_then(|id| id.try_into().ok()).unwrap_or(MOST)
        } else {
            place
        };
        let Some(name) = name.as_str().filter(|_| label < MOST) else { return Vec::new() };
        names.resize(names.len().max(label + 1), String::new());
        names[label] = name.into();
    }
    names
}

fn keypoints(
    objects: &[Object],
    count: usize,
    unit: [f32; 2],
    sample: &Sample<'_>,
) -> Result<Tensor> {
    let mut tensor = sample.allocate(DType::F32, &[objects.len(), count, 3], Layout::NONE)?;
    let points = tensor.as_mut_slice::<f32>()?.as_chunks_mut().0;
    points.fill([0.0; 3]);
    for (place, (object, to)) in objects.iter().zip(points.chunks_mut(count.max(1))).enumerate() {
        let (own, []) = object.keypoints.as_deref().unwrap_or_default().as_chunks() else {
            return Err(bad_object(place, "its `keypoints` are not triples"));
        };
        to.iter_mut()
            .zip(own)
            .for_each(|(to, &[x, y, seen])| *to = [x / unit[0], y / unit[1], seen]);
    }
    Ok(tensor.freeze())
}

fn instance_masks(objects: &[Object], size: [f32; 2], sample: &Sample<'_>) -> Result<Tensor> {
    let [width, height] = size.map(|extent| extent as usize);
    let mut tensor = sample.allocate(DType::U8, &[objects.len(), height, width], Layout::NONE)?;
    tensor.bytes_mut().fill(0);
    for (place, pixels) in tensor.bytes_mut().chunks_mut(height * width).enumerate() {
        Mask { pixels, height, width }
            .paint(&objects[place], 1)
            .map_err(|cause| bad_object(place, &cause))?;
    }
    Ok(tensor.freeze())
}

fn bad_object(place: usize, cause: &str) -> Error {
    Error::new(ErrorKind::Decode, format!("object {place} of the image: {cause}"))
}

/// The table of polygons, and their vertices.
pub(super) fn polygons(objects: &[Object], unit: [f32; 2]) -> Result<[Tensor; 2]> {
    let (mut table, mut vertices) = (Vec::new(), Vec::new());
    for (place, object) in objects.iter().enumerate() {
        for polygon in object.polygons() {
            let (polygon, start) = (polygon.map_err(|it| bad_object(place, &it))?, vertices.len());
            vertices.extend(polygon.iter().map(|[x, y]| [x / unit[0], y / unit[1]]));
            table.push([place, start, vertices.len()].map(|index| index as i32));
        }
    }
    Ok([
        Tensor::new(&[table.len(), 3], table.as_flattened())?,
        Tensor::new(&[vertices.len(), 2], vertices.as_flattened())?,
    ])
}

fn mask(objects: &[Object], size: [f32; 2], sample: &Sample<'_>) -> Result<Tensor> {
    let [width, height] = size.map(|extent| extent as usize);
    let mut tensor = sample.allocate(DType::I32, &[height, width, 1], "HWC".parse()?)?;
    let mut mask = Mask { pixels: tensor.as_mut_slice::<i32>()?, height, width };
    mask.pixels.fill(0);
    let mut order: Vec<usize> = (0..objects.len()).collect();
    order.sort_by_key(|&place| objects[place].category_id);
    for place in order {
        mask.paint(&objects[place], objects[place].category_id)
            .map_err(|cause| bad_object(place, &cause))?;
    }
    Ok(tensor.freeze())
}

impl Dataset for Annotated {
    fn sample_count(&self) -> usize {
        self.entries.len()
    }

    fn path(&self, index: usize) -> Option<PathBuf> {
        self.files.path(index)
    }

    fn class_names(&self) -> Vec<String> {
        self.files.class_names()
    }

    fn budget(&self) -> Option<Budget> {
        self.files.budget()
    }

    fn fetch(&self, indices: &[usize]) -> Result<Piece> {
        self.files.fetch(indices)
    }

    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let (reader, Entry { id, size, objects, is_confirmed }) =
            (&self.reader, &self.entries[index]);
        let (mut file, mut size) = (self.files.read_file(index, 0, sample)?, *size);
        if !is_confirmed.load(Relaxed) {
            let (changed, found) =
                self.as_annotated(&Unread::load(&file, sample)?, size, sample)?;
            is_confirmed.store(changed.is_none() && found == size, Relaxed);
            (file, size) = (changed.unwrap_or(file), found);
        }
        if (reader.ratio || reader.pixelwise_masks || reader.instance_masks)
            && size.iter().any(|&extent| extent < 1.0)
        {
            return Err(Error::input(format!("the annotations give the image the size {size:?}")));
        }
        let (objects, unit) =
            (&self.objects[objects.clone()], if reader.ratio { size } else { [1.0; 2] });
        let labels: Vec<i32> = objects.iter().map(|object| object.category_id).collect();
        let mut outputs =
            vec![file, self.boxes(objects, unit)?, Tensor::new(&[labels.len()], &labels)?];
        if reader.polygon_masks {
            outputs.extend(polygons(objects, unit)?);
        }
        if reader.pixelwise_masks {
            outputs.push(mask(objects, size, sample)?);
        }
        if reader.instance_masks {
            outputs.push(instance_masks(objects, size, sample)?);
        }
        if reader.keypoints {
            outputs.push(keypoints(objects, self.keypoints, unit, sample)?);
        }
        if reader.image_ids {
            let too_large = || Error::input(format!("the image's id, {id}, does not fit int32"));
            outputs.push(Tensor::new(&[1], &[id.narrow().ok_or_else(too_large)?])?);
        }
        Ok(outputs)
    }

    fn identify(&self, index: usize, bytes: &mut Vec<u8>) {
        self.files.identify(index, bytes);
        for object in &self.objects[self.entries[index].objects.clone()] {
            bytes.extend(object.category_id.to_le_bytes());
            bytes.extend(object.bbox.map(f32::to_le_bytes).as_flattened());
        }
    }
}

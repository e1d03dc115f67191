//! The folder in which DALI keeps annotations that it has parsed. The format is DALI's, and has no version.
//!
//! A `.dat` file is a count in 32 bits, and then that many little-endian items. The lists of offsets and
//! counts say which items of another list belong to each image.

use std::io::Read;
use std::path::{Path, PathBuf};

use bytemuck::Pod;
use dali_core::{DType, Error, ErrorKind, Result};

use super::CocoReader;
use super::annotations::{Counts, Object, Runs, Segmentation};
use super::dataset::{Annotated, Entry, polygons};
use super::mask::run_lengths;
use super::values::Id;
use crate::readers::files::Files;
use crate::storage::{Storage, address};

const NAMES: &str = "filenames";
const POLYGONS: [&str; 3] = ["polygon_data", "polygon_offset", "polygons_count"];
const VERTICES: [&str; 3] = ["vertices", "vertices_offset", "vertices_count"];
const MASKS: [&str; 3] = ["masks_rles_idx", "masks_offset", "mask_count"];
const RUNS: &str = "masks_rles";

pub(super) struct Folder<'a>(pub &'a Storage, pub &'a Path);

/// A list, and where each image's items end.
struct Ragged<T>(Vec<T>, Vec<i64>);

impl<T> Default for Ragged<T> {
    fn default() -> Self {
        Self(Vec::new(), Vec::new())
    }
}

impl<T> Ragged<T> {
    fn push(&mut self, items: impl IntoIterator<Item = T>) {
        self.0.extend(items);
        self.1.push(self.0.len() as i64);
    }

    fn starts(&self) -> impl Iterator<Item = i64> {
        [0].into_iter().chain(self.1.iter().copied()).take(self.1.len())
    }

    fn lens(&self) -> impl Iterator<Item = i64> {
        self.starts().zip(&self.1).map(|(start, end)| end - start)
    }

    fn of(&self, image: usize) -> Option<&[T]> {
        let start = image.checked_sub(1).map_or(Some(&0), |before| self.1.get(before))?;
        self.0.get(*start as usize..*self.1.get(image)? as usize)
    }
}

impl Folder<'_> {
    fn path(&self, name: &str) -> PathBuf {
        address::join(self.1, format!("{name}.dat").as_ref())
    }

    fn damaged(&self) -> Error {
        Error::new(
            ErrorKind::Decode,
            format!("the annotations in {} are cut, or do not belong together", self.1.display()),
        )
    }

    /// The count, and the items' bytes.
    fn bytes(&self, name: &str) -> Result<(usize, Vec<u8>)> {
        let (path, mut bytes) = (self.path(name), Vec::new());
        self.0
            .stream(&path)?
            .read_to_end(&mut bytes)
            .map_err(|error| Error::io("read", &path, error))?;
        // DALI writes nothing at all for an empty list.
        let count = bytes.first_chunk().map_or(0, |count| u32::from_le_bytes(*count));
        Ok((count as usize, bytes.split_off(bytes.len().min(4))))
    }

    fn read<T: Pod>(&self, name: &str) -> Result<Vec<T>> {
        let (count, bytes) = self.bytes(name)?;
        let is_whole = bytes.len() == count * size_of::<T>();
        is_whole.then(|| bytemuck::pod_collect_to_vec(&bytes)).ok_or_else(|| self.damaged())
    }

    fn read_ragged<T: Pod>(&self, [items, offsets, counts]: [&str; 3]) -> Result<Ragged<T>> {
        let ends = self.read::<i64>(offsets)?.into_iter().zip(self.read::<i64>(counts)?);
        Ok(Ragged(
            self.read(items)?,
            ends.map(|(start, count)| start.saturating_add(count)).collect(),
        ))
    }

    fn write_counted(&self, name: &str, count: usize, bytes: &[u8]) -> Result<()> {
        self.0.write(&self.path(name), [&(count as u32).to_le_bytes(), bytes].concat())
    }

    fn write<T: Pod>(&self, name: &str, items: impl IntoIterator<Item = T>) -> Result<()> {
        let items = Vec::from_iter(items);
        self.write_counted(name, items.len(), bytemuck::cast_slice(&items))
    }

    fn write_ragged<T: Pod>(
        &self,
        [items, offsets, counts]: [&str; 3],
        list: &Ragged<T>,
    ) -> Result<()> {
        self.write(offsets, list.starts())?;
        self.write(counts, list.lens())?;
        self.write(items, list.0.iter().copied())
    }

    /// Boxes and vertices are stored as they are delivered.
    pub fn save(&self, data: &Annotated) -> Result<()> {
        let (mut boxes, mut labels, mut table, mut vertices, mut masks) = (
            Vec::<f32>::new(),
            Ragged::default(),
            Ragged::<[i32; 3]>::default(),
            Ragged::<[f32; 2]>::default(),
            Ragged::default(),
        );
        let (reader, mut runs) = (&data.reader, Vec::<u8>::new());
        for Entry { id, size, objects, .. } in &data.entries {
            if (reader.ratio || reader.pixelwise_masks) && size.contains(&0.0) {
                return Err(Error::input(format!(
                    "saving the annotations needs the size of the image {id}"
                )));
            }
            let (objects, unit) =
                (&data.objects[objects.clone()], if reader.ratio { *size } else { [1.0; 2] });
            boxes.extend(data.boxes(objects, unit)?.as_slice::<f32>()?);
            labels.push(objects.iter().map(|object| object.category_id));
            let [own, points] =
                polygons(objects, if reader.polygon_masks { unit } else { [1.0; 2] })?;
            table.push(own.as_slice()?.as_chunks().0.iter().copied());
            vertices.push(points.as_slice()?.as_chunks().0.iter().copied());
            let mut places = Vec::new();
            for (place, object) in (0i32..).zip(objects) {
                let Some(Segmentation::Runs(mask)) = &object.segmentation else { continue };
                let lengths = run_lengths(mask).map_err(Error::input)?;
                runs.extend(
                    [mask.size[0], mask.size[1], lengths.len()]
                        .map(|it| (it as u64).to_le_bytes())
                        .as_flattened(),
                );
                runs.extend(bytemuck::cast_slice::<u32, u8>(&lengths));
                places.push(place);
            }
            masks.push(places);
        }
        self.write("boxes", boxes)?;
        self.write("offsets", labels.starts().map(|it| it as i32))?;
        self.write("counts", labels.lens().map(|it| it as i32))?;
        self.write("labels", labels.0)?;
        if reader.image_ids {
            let narrow = |Entry { id, .. }: &Entry| {
                id.narrow().ok_or_else(|| Error::input(format!("the id {id} does not fit int32")))
            };
            self.write(
                "original_ids",
                data.entries.iter().map(narrow).collect::<Result<Vec<_>>>()?,
            )?;
        }
        if reader.polygon_masks || reader.pixelwise_masks {
            self.write_ragged(POLYGONS, &table)?;
            self.write_ragged(VERTICES, &vertices)?;
        }
        if reader.pixelwise_masks {
            self.write_ragged(MASKS, &masks)?;
            self.write_counted(RUNS, masks.0.len(), &runs)?;
            self.write("widths", data.entries.iter().map(|entry| entry.size[0] as i32))?;
            self.write("heights", data.entries.iter().map(|entry| entry.size[1] as i32))?;
        }
        let line = |index| format!("{}\n", data.files.relative_path(index).display());
        self.0.write(&self.path(NAMES), String::from_iter((0..data.entries.len()).map(line)).into())
    }

    pub fn load(&self, reader: &CocoReader, root: &Path) -> Result<Annotated> {
        let mut files = Files::new(self.0, root.into(), DType::I32, 0);
        let names = self.0.read_text(&self.path(NAMES))?;
        names.lines().for_each(|name| files.push(name.as_ref()));
        let of_each = |name: &str, is_needed: bool| {
            let count = names.lines().count();
            let values = if is_needed { self.read::<i32>(name)? } else { vec![0; count] };
            (values.len() == count).then_some(values).ok_or_else(|| self.damaged())
        };
        let (offsets, counts, ids) = (
            of_each("offsets", true)?,
            of_each("counts", true)?,
            of_each("original_ids", reader.image_ids)?,
        );
        let (widths, heights) = (
            of_each("widths", reader.pixelwise_masks)?,
            of_each("heights", reader.pixelwise_masks)?,
        );
        let (boxes, labels) = (self.read::<f32>("boxes")?, self.read::<i32>("labels")?);
        let mut objects = Vec::from_iter(
            boxes.as_chunks().0.iter().zip(labels).map(|(bbox, label)| Object::new(label, *bbox)),
        );
        let entry = |image: usize| {
            let start = usize::try_from(offsets[image]).ok()?;
            let own = start..start + usize::try_from(counts[image]).ok()?;
            let size = [widths[image] as f32, heights[image] as f32];
            (own.end <= objects.len()).then(|| Entry {
                id: Id::Whole(ids[image].into()),
                size,
                objects: own,
                is_confirmed: false.into(),
            })
        };
        let entries: Vec<_> =
            (0..ids.len()).map(entry).collect::<Option<_>>().ok_or_else(|| self.damaged())?;
        if reader.polygon_masks || reader.pixelwise_masks {
            let (table, vertices) = (self.read_ragged(POLYGONS)?, self.read_ragged(VERTICES)?);
            add_polygons(&entries, &mut objects, &table, &vertices)
                .ok_or_else(|| self.damaged())?;
        }
        if reader.pixelwise_masks {
            add_runs(&entries, &mut objects, &self.read_ragged(MASKS)?, &self.bytes(RUNS)?.1)
                .ok_or_else(|| self.damaged())?;
        }
        Ok(Annotated {
            reader: reader.clone(),
            files,
            entries,
            objects,
            keypoints: 0,
            orientation_warning: std::sync::Once::new(),
        })
    }
}

fn add_polygons(
    entries: &[Entry],
    objects: &mut [Object],
    table: &Ragged<[i32; 3]>,
    vertices: &Ragged<[f32; 2]>,
) -> Option<()> {
    for (image, entry) in entries.iter().enumerate() {
        for &[place, start, end] in table.of(image)? {
            let mask = &mut objects[entry.objects.clone()].get_mut(place as usize)?.segmentation;
            let earlier =
                if let Some(Segmentation::Polygons(earlier)) = mask { &earlier[..] } else { &[] };
            let own = vertices.of(image)?.get(start as usize..end as usize)?.as_flattened();
            *mask = Some(Segmentation::Polygons([earlier, own, &[f32::NAN]].concat().into()));
        }
    }
    Some(())
}

fn add_runs(
    entries: &[Entry],
    objects: &mut [Object],
    places: &Ragged<i32>,
    mut bytes: &[u8],
) -> Option<()> {
    for (image, entry) in entries.iter().enumerate() {
        for &place in places.of(image)? {
            let [height, width, len] =
                bytemuck::pod_read_unaligned::<[u64; 3]>(bytes.split_off(..24)?)
                    .map(|it| it as usize);
            let counts = Counts::Plain(
                bytemuck::pod_collect_to_vec(bytes.split_off(..len.checked_mul(4)?)?).into(),
            );
            let mask = Segmentation::Runs(Runs { size: [height, width], counts }.into());
            objects[entry.objects.clone()].get_mut(place as usize)?.segmentation = Some(mask);
        }
    }
    Some(())
}

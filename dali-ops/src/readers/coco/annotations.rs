//! COCO's annotation file. It is parsed as a stream, and only what is needed is kept.

use std::fmt;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use dali_core::{Error, ErrorKind, Result};

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::mask::corners_of_runs;
use super::values::{Id, Number, with_nulls};
use crate::storage::Storage;

#[derive(Deserialize)]
#[serde(bound = "S: Deserialize<'de>, K: Deserialize<'de>")]
pub(super) struct Contents<S = Segmentation, K = Keypoints> {
    pub images: Vec<Image>,
    /// The lists of test images have neither of these.
    #[serde(default = "Vec::new")]
    pub annotations: Vec<Annotation<S, K>>,
    #[serde(default)]
    pub categories: Vec<Category>,
}

#[derive(Deserialize)]
pub(super) struct Image {
    pub id: Id,
    pub file_name: Option<Box<str>>,
    /// LVIS has this in place of the name.
    pub coco_url: Option<Box<str>>,
    pub width: Option<Number>,
    pub height: Option<Number>,
}

#[derive(Deserialize)]
pub(super) struct Category {
    pub id: Id,
    #[serde(default)]
    pub name: serde_json::Value,
}

#[derive(Deserialize)]
pub(super) struct Annotation<S = Segmentation, K = Keypoints> {
    pub image_id: Id,
    /// A caption has none.
    pub category_id: Option<Id>,
    bbox: Option<Box<[Option<Number>]>>,
    iscrowd: Option<Number>,
    segmentation: Option<S>,
    keypoints: Option<K>,
}

pub(super) struct Object {
    pub category_id: i32,
    pub bbox: [f32; 4],
    pub segmentation: Option<Segmentation>,
    pub keypoints: Option<Keypoints>,
}

/// `x`, `y` and the visibility of each.
type Keypoints = Box<[f32]>;

pub(super) enum Segmentation {
    /// The coordinates of each polygon, followed by NaN, which JSON cannot hold.
    Polygons(Box<[f32]>),
    Runs(Box<Runs>),
}

/// A mask as the lengths of its runs down the columns, starting with background.
#[derive(Deserialize)]
pub(super) struct Runs {
    /// Height and width.
    pub size: [usize; 2],
    pub counts: Counts,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`counts` must be a string or a list of whole numbers")]
pub(super) enum Counts {
    Compressed(Box<str>),
    Plain(Box<[u32]>),
}

impl Contents {
    /// Masks and keypoints are passed over unless they are wanted.
    pub fn read(storage: &Storage, path: &Path, masks: bool, keypoints: bool) -> Result<Self> {
        let some: Self = match (masks, keypoints) {
            (true, true) => return parse(storage, path),
            (true, false) => Self::keeping(parse(storage, path)?, Some, |IgnoredAny| None),
            (false, true) => Self::keeping(parse(storage, path)?, |IgnoredAny| None, Some),
            (false, false) => {
                Self::keeping(parse(storage, path)?, |IgnoredAny| None, |IgnoredAny| None)
            }
        };
        // A missing box is made from them.
        let lacks_boxes =
            some.annotations.iter().any(|it| it.category_id.is_some() && it.stated_box().is_none());
        if lacks_boxes { parse(storage, path) } else { Ok(some) }
    }

    fn keeping<S, K>(
        Contents { images, annotations, categories }: Contents<S, K>,
        mask: fn(S) -> Option<Segmentation>,
        points: fn(K) -> Option<Keypoints>,
    ) -> Self {
        let kept = |it: Annotation<S, K>| Annotation {
            image_id: it.image_id,
            category_id: it.category_id,
            bbox: it.bbox,
            iscrowd: it.iscrowd,
            segmentation: it.segmentation.and_then(mask),
            keypoints: it.keypoints.and_then(points),
        };
        Self { images, annotations: annotations.into_iter().map(kept).collect(), categories }
    }
}

fn parse<T: DeserializeOwned>(storage: &Storage, path: &Path) -> Result<T> {
    let unreadable = |error| Error::io("read", path, error);
    let open = || {
        let mut file = BufReader::with_capacity(1 << 16, storage.stream(path)?);
        let mark = "\u{feff}".as_bytes();
        if file.fill_buf().map_err(unreadable)?.starts_with(mark) {
            file.consume(mark.len());
        }
        Ok::<_, Error>(file)
    };
    let mut parsed = serde_json::from_reader(open()?);
    // At the very start, the cause is a file of another kind, which may be huge.
    if parsed
        .as_ref()
        .is_err_and(|error| error.is_syntax() && (error.line(), error.column()) > (1, 1))
    {
        let mut text = Vec::new();
        open()?.read_to_end(&mut text).map_err(unreadable)?;
        parsed = serde_json::from_slice(&with_nulls(&text));
    }
    parsed.map_err(|error| match error {
        _ if error.is_io() => unreadable(error.into()),
        _ => Error::new(
            ErrorKind::Decode,
            format!("{} is not a COCO annotation file: {error}", path.display()),
        ),
    })
}

impl<S, K> Annotation<S, K> {
    fn stated_box(&self) -> Option<[f32; 4]> {
        let &[x, y, width, height] = &self.bbox.as_ref()?[..] else { return None };
        Some([x?.0, y?.0, width?.0, height?.0])
    }

    pub fn is_crowd(&self) -> bool {
        self.iscrowd.is_some_and(|flag| flag.0 != 0.0)
    }
}

impl Annotation {
    /// With no box of its own, it gets that of its mask or its keypoints. It may have none of these.
    pub fn into_object(self) -> Result<Option<Object>, String> {
        if let Some(len) =
            self.bbox.as_ref().map(|values| values.len()).filter(|len| ![0, 4].contains(len))
        {
            return Err(format!("a `bbox` has {len} values"));
        }
        let (stated, Self { segmentation, keypoints, .. }) = (self.stated_box(), self);
        let object = Object { segmentation, keypoints, ..Object::new(0, [0.0; 4]) };
        let bbox = stated.map_or_else(|| object.bounds(), |bbox| Ok(Some(bbox)))?;
        Ok(bbox.map(|bbox| Object { bbox, ..object }))
    }
}

impl Object {
    pub fn new(category_id: i32, bbox: [f32; 4]) -> Self {
        Self { category_id, bbox, segmentation: None, keypoints: None }
    }

    fn bounds(&self) -> Result<Option<[f32; 4]>, String> {
        let mut points = match &self.segmentation {
            Some(Segmentation::Runs(runs)) => corners_of_runs(runs)?,
            _ => self.polygons().collect::<Result<Vec<_>, _>>()?.concat(),
        };
        if points.is_empty() {
            let keypoints = self.keypoints.as_deref().unwrap_or_default().as_chunks::<3>().0;
            points
                .extend(keypoints.iter().filter(|[.., seen]| *seen > 0.0).map(|&[x, y, _]| [x, y]));
        }
        let end = |axis: usize, pick: fn(f32, f32) -> f32| {
            points.iter().map(|point| point[axis]).reduce(pick)
        };
        let bounds = || {
            let [x, y] = [end(0, f32::min)?, end(1, f32::min)?];
            Some([x, y, end(0, f32::max)? - x, end(1, f32::max)? - y])
        };
        Ok(bounds())
    }

    /// The vertices of each polygon.
    pub fn polygons(&self) -> impl Iterator<Item = Result<&[[f32; 2]], String>> {
        let coordinates = match &self.segmentation {
            Some(Segmentation::Polygons(coordinates)) => &coordinates[..],
            _ => &[],
        };
        let polygons = coordinates.split(|value| value.is_nan()).filter(|it| !it.is_empty());
        polygons.map(|polygon| match polygon.as_chunks() {
            (vertices, []) => Ok(vertices),
            _ => Err(format!("a polygon has an odd number of coordinates, {}", polygon.len())),
        })
    }
}

impl<'de> Deserialize<'de> for Segmentation {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SegmentationVisitor)
    }
}

struct SegmentationVisitor;

impl<'de> Visitor<'de> for SegmentationVisitor {
    type Value = Segmentation;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list of polygons or a run-length mask")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut polygons: A) -> Result<Segmentation, A::Error> {
        let mut coordinates = Vec::new();
        while let Some(polygon) = polygons.next_element::<Vec<f32>>()? {
            coordinates.extend(polygon.into_iter().chain([f32::NAN]));
        }
        Ok(Segmentation::Polygons(coordinates.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Segmentation, A::Error> {
        Box::deserialize(MapAccessDeserializer::new(fields)).map(Segmentation::Runs)
    }
}

//! COCO's annotation file. It is parsed as a stream, and only what is needed is kept.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::Path;

use dali_core::{Error, ErrorKind, Result};

use crate::storage::Storage;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

#[derive(Deserialize)]
#[serde(bound = "S: Deserialize<'de>, K: Deserialize<'de>")]
pub(super) struct Contents<S = Segmentation, K = Keypoints> {
    pub images: Vec<Image>,
    /// The lists of test images have neither of these.
    #[serde(default = "Vec::new")]
    pub annotations: Vec<Object<S, K>>,
    #[serde(default)]
    pub categories: Vec<Category>,
}

#[derive(Deserialize)]
pub(super) struct Image {
    pub id: i64,
    pub file_name: Box<str>,
    pub width: f32,
    pub height: f32,
}

#[derive(Deserialize)]
pub(super) struct Category {
    pub id: i32,
    #[serde(default)]
    pub name: serde_json::Value,
}

#[derive(Deserialize)]
pub(super) struct Object<S = Segmentation, K = Keypoints> {
    pub image_id: i64,
    pub category_id: i32,
    pub bbox: [f32; 4],
    iscrowd: Option<Flag>,
    pub segmentation: Option<S>,
    pub keypoints: Option<K>,
}

/// `x`, `y` and the visibility of each.
type Keypoints = Box<[f32]>;

#[derive(Deserialize)]
#[serde(untagged)]
enum Flag {
    Number(u8),
    Bool(bool),
}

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
        match (masks, keypoints) {
            (true, true) => parse(storage, path),
            (true, false) => Self::keeping(parse(storage, path)?, Some, |IgnoredAny| None),
            (false, true) => Self::keeping(parse(storage, path)?, |IgnoredAny| None, Some),
            (false, false) => {
                Self::keeping(parse(storage, path)?, |IgnoredAny| None, |IgnoredAny| None)
            }
        }
    }

    fn keeping<S, K>(
        Contents { images, annotations, categories }: Contents<S, K>,
        mask: fn(S) -> Option<Segmentation>,
        points: fn(K) -> Option<Keypoints>,
    ) -> Result<Self> {
        let kept = |it: Object<S, K>| Object {
            image_id: it.image_id,
            category_id: it.category_id,
            bbox: it.bbox,
            iscrowd: it.iscrowd,
            segmentation: it.segmentation.and_then(mask),
            keypoints: it.keypoints.and_then(points),
        };
        Ok(Self { images, annotations: annotations.into_iter().map(kept).collect(), categories })
    }
}

fn parse<T: DeserializeOwned>(storage: &Storage, path: &Path) -> Result<T> {
    let unreadable = |error| Error::io("read", path, error);
    let mut file = BufReader::with_capacity(1 << 16, storage.stream(path)?);
    let mark = "\u{feff}".as_bytes();
    if file.fill_buf().map_err(unreadable)?.starts_with(mark) {
        file.consume(mark.len());
    }
    serde_json::from_reader(file).map_err(|error| match error {
        _ if error.is_io() => unreadable(error.into()),
        _ => Error::new(
            ErrorKind::Decode,
            format!("{} is not a COCO annotation file: {error}", path.display()),
        ),
    })
}

impl Object {
    pub fn new(category_id: i32, bbox: [f32; 4]) -> Self {
        Self { image_id: 0, category_id, bbox, iscrowd: None, segmentation: None, keypoints: None }
    }

    pub fn is_crowd(&self) -> bool {
        matches!(self.iscrowd, Some(Flag::Number(1..) | Flag::Bool(true)))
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

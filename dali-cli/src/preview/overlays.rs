//! Masks, boxes and keypoints, drawn over a thumbnail so that thin lines survive.

use clap::{Args, ValueEnum};
use dali_ops::ndarray::{Array2, ArrayD, s};
use dali_ops::{Error, Result, Tensor};

use super::Output;
use super::planes::as_plane;

type Color = [u8; 3];

const PALETTE: [Color; 8] = [
    [255, 130, 0],
    [255, 40, 70],
    [0, 230, 90],
    [40, 130, 255],
    [255, 230, 0],
    [230, 60, 255],
    [0, 235, 235],
    [150, 100, 255],
];
/// The class that data sets give to pixels which a loss ignores.
const IGNORED: f64 = 255.0;
const WHITE: Color = [255; 3];
const BLACK: Color = [0; 3];
const LINE_WIDTH: f64 = 2.0;

#[derive(Args)]
#[command(next_help_heading = "Overlays")]
pub struct Overlays {
    /// The image output to draw over [default: the first]
    #[arg(long, value_name = "OUTPUT")]
    pub over: Option<String>,
    /// Tint each class of this mask, or each of these instance masks
    #[arg(long, value_name = "OUTPUT")]
    mask: Option<String>,
    /// Outline these boxes
    #[arg(long, value_name = "OUTPUT", requires_all = ["box_format", "coordinates"])]
    boxes: Option<String>,
    /// What the four numbers of a box are
    #[arg(long, value_name = "FORMAT", requires = "boxes")]
    box_format: Option<BoxFormat>,
    /// Colour the boxes by these classes
    #[arg(long, value_name = "OUTPUT", requires = "boxes")]
    labels: Option<String>,
    /// Mark these points, but for those with visibility 0
    #[arg(long, value_name = "OUTPUT", requires = "coordinates")]
    keypoints: Option<String>,
    /// The unit of boxes and keypoints
    #[arg(long, value_name = "UNIT")]
    coordinates: Option<Coordinates>,
}

#[derive(Clone, Copy, ValueEnum)]
enum BoxFormat {
    Ltrb,
    Xywh,
    Cxcywh,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Coordinates {
    Pixels,
    Relative,
}

impl Overlays {
    fn targets(&self) -> impl Iterator<Item = &String> {
        [&self.mask, &self.boxes, &self.labels, &self.keypoints].into_iter().flatten()
    }

    /// Whether the output is drawn over another, and so has no row of its own.
    pub fn takes(&self, output: &str) -> bool {
        self.targets().any(|name| name == output)
    }

    pub fn check_names(&self, outputs: &[String]) -> Result<()> {
        match self.targets().chain(&self.over).find(|name| !outputs.contains(name)) {
            Some(name) => Err(Error::argument(format!(
                "the pipeline has no output `{name}`; it has {}",
                outputs.join(", ")
            ))),
            None => Ok(()),
        }
    }

    /// Draws sample `index` of the targets over the thumbnail of an image with `size`.
    pub fn draw(
        &self,
        thumbnail: &Tensor,
        size: [usize; 2],
        outputs: &[Output],
        index: usize,
    ) -> Result<Tensor> {
        let sample_of = |name: &Option<String>| {
            let output = outputs.iter().find(|(output, _)| Some(*output) == name.as_deref());
            output.map(|(_, samples)| &samples[index])
        };
        let mut canvas = Canvas(thumbnail.view()?.to_owned());
        let scale = [1, 0].map(|axis| {
            let is_relative = self.coordinates == Some(Coordinates::Relative);
            thumbnail.shape()[axis] as f64 / if is_relative { 1.0 } else { size[axis] as f64 }
        });
        let mut draw_all = || -> Result<()> {
            if let Some(mask) = sample_of(&self.mask) {
                canvas.tint(&classes(mask, size)?);
            }
            if let Some((boxes, format)) = sample_of(&self.boxes).zip(self.box_format) {
                canvas.outline(boxes, format, sample_of(&self.labels), scale)?;
            }
            sample_of(&self.keypoints).map_or(Ok(()), |points| canvas.mark(points, scale))
        };
        draw_all().map_err(|error| {
            Error::new(error.kind(), format!("sample {index}: {}", error.message()))
        })?;
        Tensor::from_array(&canvas.0)?.with_layout("HWC")
    }
}

fn wrong_shape(flag: &str, wanted: &str, sample: &Tensor) -> Error {
    Error::argument(format!("{flag} needs {wanted}, but the shape is {:?}", sample.shape()))
}

/// Each pixel's class, or the number of its instance from 1.
fn classes(mask: &Tensor, [height, width]: [usize; 2]) -> Result<Array2<f64>> {
    if let Some(plane) = as_plane(mask)?.filter(|plane| plane.shape() == [height, width, 1]) {
        return Ok(Array2::from_shape_fn((height, width), |(y, x)| plane[[y, x, 0]]));
    }
    if mask.rank() != 3 || mask.shape()[1..] != [height, width] || !mask.layout().is_empty() {
        let wanted = format!("one channel of the image's {height} x {width} pixels");
        return Err(wrong_shape("--mask", &wanted, mask));
    }
    let mut classes = Array2::zeros((height, width));
    for (instance, pixels) in mask.to_f64_vec()?.chunks(height * width).enumerate() {
        for (class, _) in classes.iter_mut().zip(pixels).filter(|(_, pixel)| **pixel != 0.0) {
            *class = (instance + 1) as f64;
        }
    }
    Ok(classes)
}

fn color_of(class: f64) -> Color {
    PALETTE[class.abs() as usize % PALETTE.len()]
}

/// An RGB picture with layout `HWC`.
struct Canvas(ArrayD<u8>);

impl Canvas {
    fn tint(&mut self, classes: &Array2<f64>) {
        let (height, width) = (self.0.shape()[0], self.0.shape()[1]);
        let nearest = |at: usize, from: usize, to: usize| (2 * at + 1) * to / (2 * from);
        for (at, value) in self.0.indexed_iter_mut() {
            let (y, x) =
                (nearest(at[0], height, classes.nrows()), nearest(at[1], width, classes.ncols()));
            let class = classes[[y, x]];
            if class != 0.0 {
                let color = if class == IGNORED { WHITE } else { color_of(class) };
                *value = value.midpoint(color[at[2]]);
            }
        }
    }

    fn outline(
        &mut self,
        boxes: &Tensor,
        format: BoxFormat,
        labels: Option<&Tensor>,
        [scale_x, scale_y]: [f64; 2],
    ) -> Result<()> {
        if boxes.shape().last() != Some(&4) && !boxes.is_empty() {
            return Err(wrong_shape("--boxes", "rows of 4 numbers", boxes));
        }
        let count = boxes.len() / 4;
        let classes = match labels {
            Some(labels) if labels.len() != count => {
                return Err(wrong_shape("--labels", &format!("{count} classes"), labels));
            }
            Some(labels) => labels.to_f64_vec()?,
            None => (1..=count).map(|place| place as f64).collect(),
        };
        let values = boxes.to_f64_vec()?;
        for (&[a, b, c, d], class) in values.as_chunks::<4>().0.iter().zip(classes) {
            if [a, b, c, d].iter().any(|number| number.is_nan()) {
                continue;
            }
            let [left, top, right, bottom] = match format {
                BoxFormat::Ltrb => [a, b, c, d],
                BoxFormat::Xywh => [a, b, a + c, b + d],
                BoxFormat::Cxcywh => [a - c / 2.0, b - d / 2.0, a + c / 2.0, b + d / 2.0],
            };
            let [left, right] = [left, right].map(|x| x * scale_x);
            let [top, bottom] = [top, bottom].map(|y| y * scale_y);
            // Lines lie inside the box, so that one at the picture's edge shows.
            for side in [
                [left, top, right, top + LINE_WIDTH],
                [left, bottom - LINE_WIDTH, right, bottom],
                [left, top, left + LINE_WIDTH, bottom],
                [right - LINE_WIDTH, top, right, bottom],
            ] {
                self.fill(side, color_of(class));
            }
        }
        Ok(())
    }

    fn mark(&mut self, points: &Tensor, [scale_x, scale_y]: [f64; 2]) -> Result<()> {
        let columns = match points.shape().last() {
            Some(&columns @ (2 | 3)) => columns,
            _ if points.is_empty() => return Ok(()),
            _ => return Err(wrong_shape("--keypoints", "rows of 2 or 3 numbers", points)),
        };
        for point in points.to_f64_vec()?.chunks(columns) {
            if point.get(2) != Some(&0.0) {
                let (x, y) = (point[0] * scale_x, point[1] * scale_y);
                for (reach, color) in [(3.0, BLACK), (2.0, WHITE)] {
                    self.fill([x - reach, y - reach, x + reach, y + reach], color);
                }
            }
        }
        Ok(())
    }

    /// Fills what the picture has of a rectangle: left, top, right and bottom.
    fn fill(&mut self, edges: [f64; 4], color: Color) {
        if edges.iter().any(|edge| edge.is_nan()) {
            return;
        }
        let span = |from: f64, to: f64, extent: usize| {
            let [from, to] = [from, to].map(|edge| (edge.round() as usize).min(extent));
            from.min(to)..from.max(to)
        };
        let rows = span(edges[1], edges[3], self.0.shape()[0]);
        let columns = span(edges[0], edges[2], self.0.shape()[1]);
        for (channel, value) in color.into_iter().enumerate() {
            self.0.slice_mut(s![rows.clone(), columns.clone(), channel]).fill(value);
        }
    }
}

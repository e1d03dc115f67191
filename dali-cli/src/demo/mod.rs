//! `dali demo`: the usual ImageNet training pipeline, timed and drawn.

mod pictures;

use std::path::{Path, PathBuf};

use clap::{Args, value_parser};
use dali_ops::prelude::*;

use crate::contact_sheet;
use crate::progress::Progress;

const MEAN: [f32; 3] = [123.675, 116.28, 103.53];
const STD: [f32; 3] = [58.395, 57.12, 57.375];
const BATCH_SIZE: usize = 64;
const SHEET_COLUMNS: usize = 8;
const SHEET_IMAGES: usize = 3 * SHEET_COLUMNS;

#[derive(Args)]
pub struct Options {
    /// A folder of JPEG or PNG images, flat or with a folder for each class [default: drawn samples]
    folder: Option<PathBuf>,
    /// Where to write the contact sheet
    #[arg(long, value_name = "FILE", default_value = "dali-demo.png")]
    sheet: PathBuf,
    /// Time N batches of 64, starting the folder over as needed
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u32).range(1..))]
    iterations: u32,
    /// Use N worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

pub fn main(options: &Options) -> Result<String> {
    let drawn;
    let folder = match &options.folder {
        Some(folder) => folder,
        None => {
            drawn = tempfile::tempdir()?;
            pictures::draw_data_set(drawn.path())?;
            drawn.path()
        }
    };
    let recipe = Recipe::new(folder);
    let speed = recipe.time(options)?;
    recipe.draw(&options.sheet)?;
    let sheet = options.sheet.display();
    Ok(format!(
        "read, decode, random crop, resize, flip, normalise: {speed}wrote {sheet}: each result is under its original\n"
    ))
}

struct Recipe {
    graph: Graph,
    original: Node,
    augmented: Node,
    label: Node,
}

impl Recipe {
    fn new(folder: &Path) -> Self {
        let graph = Graph::new();
        let [file, label] = graph.source(FileReader::new().file_root(folder).random_shuffle(true));
        let flip = graph.source(CoinFlip::new());
        let augmented = file
            .apply(DecodeImageRandomCrop::new())
            .apply(Resize::new().size([224, 224]))
            .apply(CropMirrorNormalize::new().mirror(&flip).mean(MEAN).std(STD));
        Self { original: file.apply(DecodeImage::new()), graph, augmented, label }
    }

    fn time(&self, options: &Options) -> Result<String> {
        let mut builder = self
            .graph
            .pipeline([self.augmented.clone(), self.label.clone()])
            .batch_size(BATCH_SIZE)
            .continuous(true);
        if let Some(threads) = options.threads {
            builder = builder.threads(threads.into());
        }
        let mut pipeline = builder.build()?;
        let progress = Progress::start(Some(u64::from(options.iterations) * BATCH_SIZE as u64));
        for step in pipeline.epoch().take(options.iterations as usize) {
            let [images, _labels] = step?;
            progress.add(images.len());
        }
        Ok(progress.finish("images"))
    }

    /// Draws the first samples of the timed run: other outputs and batch sizes change no crop.
    fn draw(&self, sheet: &Path) -> Result<()> {
        let undo_mean = [0, 1, 2].map(|channel| -MEAN[channel] / STD[channel]);
        let undo = CropMirrorNormalize::new()
            .mean(undo_mean)
            .std(STD.map(f32::recip))
            .dtype(DType::U8)
            .output_layout("HWC");
        let outputs = [self.original.clone(), self.augmented.apply(undo)];
        let mut pipeline =
            self.graph.pipeline(outputs).batch_size(SHEET_IMAGES).prefetch(1).build()?;
        let [before, after] =
            pipeline.run()?.ok_or_else(|| Error::input("the folder has no images"))?;
        let pairs = before.chunks(SHEET_COLUMNS).zip(after.chunks(SHEET_COLUMNS));
        contact_sheet::write(sheet, &pairs.flat_map(<[_; 2]>::from).collect::<Vec<_>>())
    }
}

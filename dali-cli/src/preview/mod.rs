//! `dali preview`: a contact sheet of a pipeline's image outputs.

mod overlays;
mod planes;

use std::path::PathBuf;

use clap::{Args, value_parser};
use dali_ops::prelude::*;

use crate::contact_sheet;
use crate::feeds::{self, Feed};
use overlays::Overlays;
use planes::{as_plane, is_spectrogram, is_table, to_pictures};

const COLUMNS: usize = 8;

/// An output's name and first samples.
type Output<'a> = (&'a str, Vec<Tensor>);

#[derive(Args)]
pub struct Options {
    /// The pipeline file
    pipeline: PathBuf,
    /// Take the samples of external source NAME from DIR/*.npy, in name order
    #[arg(long, value_name = "NAME=DIR")]
    feed: Vec<Feed>,
    /// Draw the first N samples
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u16).range(1..=1024))]
    samples: u16,
    /// The PNG file to write
    #[arg(long, value_name = "FILE", default_value = "dali-preview.png")]
    sheet: PathBuf,
    #[command(flatten)]
    overlays: Overlays,
}

pub fn main(options: &Options) -> Result<String> {
    let builder = PipelineFile::load(&options.pipeline)?.wire(&registry())?;
    let mut pipeline = feeds::attach(builder, &options.feed)?.0.prefetch(1).build()?;
    feeds::check_all_fed(&pipeline)?;
    let names: Vec<String> = pipeline.output_names().into_iter().map(String::from).collect();
    options.overlays.check_names(&names)?;
    let (wanted, mut samples) = (usize::from(options.samples), vec![Vec::new(); names.len()]);
    while samples[0].len() < wanted
        && let Some(batches) = pipeline.run()?
    {
        for (samples, batch) in samples.iter_mut().zip(batches) {
            samples.extend(batch.cpu()?.into_iter().take(wanted - samples.len()));
        }
    }

    let outputs: Vec<Output> = names.iter().map(String::as_str).zip(samples).collect();
    let mut drawn: Vec<(&str, Vec<Tensor>)> = Vec::new();
    for (name, samples) in &outputs {
        if options.overlays.takes(name) || samples.iter().all(is_table) {
            continue;
        }
        let Some(planes) = samples.iter().map(as_plane).collect::<Result<Option<Vec<_>>>>()? else {
            continue;
        };
        let pictures = to_pictures(&planes, samples[0].dtype())?;
        let mut thumbnails = if is_spectrogram(&samples[0]) {
            contact_sheet::stretch(&pictures)?
        } else {
            contact_sheet::fit(&pictures)?
        };
        if options.overlays.over.as_ref().map_or(drawn.is_empty(), |over| over == name) {
            for (index, thumbnail) in thumbnails.iter_mut().enumerate() {
                let size = [pictures[index].shape()[0], pictures[index].shape()[1]];
                *thumbnail = options.overlays.draw(thumbnail, size, &outputs, index)?;
            }
        }
        drawn.push((name, thumbnails));
    }
    let Some(count) = drawn.first().map(|(_, pictures)| pictures.len()) else {
        return Err(Error::argument(
            "the pipeline gave no images to draw: an image has layout HW, with any of F, D and C, \
             and a spectrogram has layout ft or tf",
        ));
    };
    if let Some(over) = &options.overlays.over
        && drawn.iter().all(|(name, _)| name != over)
    {
        return Err(Error::argument(format!("--over {over}: it is not an image")));
    }
    let rows = (0..count).step_by(COLUMNS).flat_map(|first| {
        drawn.iter().map(move |(_, pictures)| &pictures[first..count.min(first + COLUMNS)])
    });
    contact_sheet::write(&options.sheet, &rows.collect::<Vec<_>>())?;
    let names: Vec<&str> = drawn.iter().map(|(name, _)| *name).collect();
    Ok(format!(
        "wrote {}: {count} samples, in rows of {}\n",
        options.sheet.display(),
        names.join(", ")
    ))
}

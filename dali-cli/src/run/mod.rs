//! `dali run`.

mod feeds;
mod output;

use std::path::PathBuf;

use clap::{Args, value_parser};
use dali_ops::{Device, Error, PipelineFile, Result, registry};

use crate::progress::Progress;
use feeds::Feed;
use output::OutputFolder;

#[derive(Args)]
pub struct Options {
    /// The pipeline file
    pipeline: PathBuf,
    /// Take the samples of external source NAME from DIR/*.npy, in name order
    #[arg(long, value_name = "NAME=DIR")]
    feed: Vec<Feed>,
    /// Run N epochs [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    epochs: Option<u64>,
    /// Run N full batches, starting the data over as needed
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), conflicts_with = "epochs")]
    iterations: Option<u64>,
    /// Use N worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Run the nodes that are placed on a GPU on the one with this number [default: 0]
    #[arg(long, value_name = "N")]
    device: Option<usize>,
    /// Write each sample to DIR/OUTPUT/000000.npy, and a summary to DIR/outputs.json
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn main(options: &Options) -> Result<String> {
    let mut builder = PipelineFile::load(&options.pipeline)?
        .wire(&registry())?
        .continuous(options.iterations.is_some());
    if let Some(threads) = options.threads {
        builder = builder.threads(threads.into());
    }
    if let Some(ordinal) = options.device {
        builder = builder.device(Device::new(ordinal)?);
    }
    let (builder, feed_sizes) = feeds::attach(builder, &options.feed)?;
    let mut pipeline = builder.build()?;
    if let Some(name) = pipeline.input_names().first() {
        return Err(Error::argument(format!(
            "the external source `{name}` has no data; pass --feed {name}=DIR"
        )));
    }
    let epochs = options.epochs.unwrap_or(1);
    let total = match options.iterations {
        Some(batches) => batches.saturating_mul(pipeline.batch_size() as u64),
        None => epochs.saturating_mul(epoch_size(pipeline.epoch_size(), &feed_sizes)? as u64),
    };
    let mut folder = options
        .out
        .as_deref()
        .map(|path| OutputFolder::create(path, &pipeline.output_names()))
        .transpose()?;

    let progress = Progress::start(Some(total));
    let batches =
        options.iterations.map_or(usize::MAX, |batches| batches.try_into().unwrap_or(usize::MAX));
    for _ in 0..epochs {
        for step in pipeline.epoch().take(batches) {
            let outputs = step?;
            folder.as_mut().map_or(Ok(()), |folder| folder.write(&outputs))?;
            progress.add(outputs[0].len());
        }
    }
    folder.map_or(Ok(()), OutputFolder::finish)?;
    Ok(progress.finish("samples"))
}

/// Sources of different lengths would lose the samples past the end of the shortest.
fn epoch_size(reader: Option<usize>, feeds: &[(String, usize)]) -> Result<usize> {
    let feeds = feeds.iter().map(|(name, size)| (format!("the feed `{name}`"), *size));
    let mut sizes = reader.map(|size| ("the reader".into(), size)).into_iter().chain(feeds);
    let endless = || {
        Error::argument(
            "the pipeline has no reader or feed, so its epoch has no end; pass --iterations",
        )
    };
    let (first, size) = sizes.next().ok_or_else(endless)?;
    match sizes.find(|(_, other)| *other != size) {
        None => Ok(size),
        Some((second, other)) => Err(Error::argument(format!(
            "{first} has {size} samples and {second} has {other}, so they do not pair up; --iterations repeats each as needed"
        ))),
    }
}

//! `dali run`.

mod output;

use std::path::PathBuf;

use clap::{Args, value_parser};
use dali_ops::{Checkpoint, Device, Error, Pipeline, PipelineFile, Result, registry};

use crate::feeds::{self, Feed};
use crate::progress::Progress;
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
    /// Start at epoch N
    #[arg(long, value_name = "N", default_value_t = 0)]
    start_epoch: u64,
    /// Go on from FILE if it exists, and keep it up to date
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Write the checkpoint after every N batches, and at the end
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u64).range(1..), requires = "checkpoint")]
    checkpoint_every: u64,
    /// Print each operator's time, the state of the queue, and the bottleneck
    #[arg(long)]
    profile: bool,
    /// Do not fuse operators
    #[arg(long)]
    no_optimize: bool,
    /// Write a trace for Perfetto to FILE
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

pub fn main(options: &Options) -> Result<String> {
    let resumed = options
        .checkpoint
        .as_ref()
        .filter(|path| path.exists())
        .map(Checkpoint::load)
        .transpose()?;
    let (mut pipeline, feed_sizes) = build(options, resumed.as_ref())?;
    let (mut batches, written) =
        resumed.as_ref().map_or((0, 0), |at| (at.total_batches(), at.total_samples()));
    let (epochs, total) = match options.iterations {
        Some(all) => {
            (0..1, all.saturating_sub(batches).saturating_mul(pipeline.batch_size() as u64))
        }
        None => {
            let (count, size) =
                (options.epochs.unwrap_or(1), epoch_size(pipeline.epoch_size(), &feed_sizes)?);
            (
                pipeline.current_epoch()..options.start_epoch.saturating_add(count),
                count.saturating_mul(size as u64).saturating_sub(written),
            )
        }
    };
    // A path that cannot be written should fail now. A device or a pipe must get only the real trace.
    let is_device = |path: &&PathBuf| path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    options
        .trace
        .iter()
        .filter(|path| !is_device(path))
        .try_for_each(|it| pipeline.save_trace(it))?;
    let create = |path| OutputFolder::create(path, &pipeline.output_names(), written);
    let mut folder = options.out.as_deref().map(create).transpose()?;
    let save = |pipeline: &Pipeline| {
        options.checkpoint.as_ref().map_or(Ok(()), |path| pipeline.checkpoint()?.save(path))
    };

    let progress = Progress::start(Some(total));
    for epoch in epochs.clone() {
        if epoch > epochs.start {
            pipeline.reset();
        }
        while options.iterations.is_none_or(|all| batches < all)
            && let Some(outputs) = pipeline.run()?
        {
            folder.as_mut().map_or(Ok(()), |folder| folder.write(&outputs))?;
            progress.add(outputs[0].len());
            batches += 1;
            if batches.is_multiple_of(options.checkpoint_every) {
                save(&pipeline)?;
            }
        }
    }
    folder.map_or(Ok(()), OutputFolder::finish)?;
    save(&pipeline)?;
    let (mut report, statistics) = (progress.finish("samples"), pipeline.statistics());
    if statistics.skipped > 0 {
        report += &format!("bad samples skipped: {}\n", statistics.skipped);
    }
    if options.profile {
        report += &statistics.to_string();
    }
    options.trace.as_ref().map_or(Ok(()), |path| pipeline.save_trace(path))?;
    Ok(report)
}

/// Also gives each feed's name and number of samples.
fn build(
    options: &Options,
    resumed: Option<&Checkpoint>,
) -> Result<(Pipeline, Vec<(String, usize)>)> {
    let mut builder = PipelineFile::load(&options.pipeline)?
        .wire(&registry())?
        .continuous(options.iterations.is_some())
        .start_epoch(options.start_epoch)
        .optimize(!options.no_optimize)
        .profile(options.profile || options.trace.is_some());
    if let Some(threads) = options.threads {
        builder = builder.threads(threads.into());
    }
    if let Some(ordinal) = options.device {
        builder = builder.device(Device::new(ordinal)?);
    }
    if let Some(checkpoint) = resumed {
        builder = builder.resume(checkpoint);
    }
    let (builder, feed_sizes) = feeds::attach(builder, &options.feed)?;
    let pipeline = builder.build()?;
    feeds::check_all_fed(&pipeline).map(|()| (pipeline, feed_sizes))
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

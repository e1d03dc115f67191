//! `dali index`: writes the indexes of shards.

use std::path::PathBuf;

use clap::Args;
use dali_ops::{Result, index_shards};

use crate::storage::Storage;

#[derive(Args)]
pub struct Options {
    /// Shards, or folders, globs and patterns such as 'train-{000..127}.tar' of them
    #[arg(required = true)]
    shards: Vec<PathBuf>,
    /// The folder for the indexes, which readers are then given [default: beside the shards]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    storage: Storage,
}

pub fn main(options: &Options) -> Result<String> {
    let counts =
        index_shards(&options.shards, options.out.as_deref(), &options.storage.options()?)?;
    Ok(format!("shards: {}\nsamples: {}\n", counts.len(), counts.iter().sum::<usize>()))
}

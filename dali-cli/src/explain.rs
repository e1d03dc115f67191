//! `dali explain`.

use std::path::PathBuf;

use clap::Args;
use dali_ops::{PipelineFile, Result, registry};

#[derive(Args)]
pub struct Options {
    /// The pipeline file
    pipeline: PathBuf,
    /// Print it in Graphviz's DOT language
    #[arg(long)]
    dot: bool,
}

pub fn main(options: &Options) -> Result<String> {
    let builder = PipelineFile::load(&options.pipeline)?.wire(&registry())?;
    if options.dot { builder.explain_dot() } else { builder.explain() }
}

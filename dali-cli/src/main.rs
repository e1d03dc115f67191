//! The `dali` command.

mod check;
mod contact_sheet;
mod demo;
mod explain;
mod feeds;
mod index;
mod npy;
mod ops;
mod preview;
mod progress;
mod run;
mod storage;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use dali_ops::{Error, Result};

/// Data loading and augmentation pipelines.
#[derive(Parser)]
#[command(name = "dali", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a pipeline file
    Run(run::Options),
    /// Decode every image of a data set, and report its classes, sizes, and ignored and bad files
    Check(check::Options),
    /// Write the indexes that let WebDataset and TFRecord shards open without being read
    Index(index::Options),
    /// Print a pipeline file's graph as it will run
    Explain(explain::Options),
    /// Draw the first images that a pipeline file makes
    Preview(preview::Options),
    /// List the operators, or describe one
    Ops(ops::Options),
    /// Time a training pipeline on a folder of images, and draw what it does to them
    Demo(demo::Options),
}

fn main() -> ExitCode {
    let report = match Cli::parse().command {
        Command::Run(options) => run::main(&options),
        Command::Check(options) => check::main(&options),
        Command::Index(options) => index::main(&options),
        Command::Explain(options) => explain::main(&options),
        Command::Preview(options) => preview::main(&options),
        Command::Ops(options) => ops::main(&options),
        Command::Demo(options) => demo::main(&options),
    };
    match report.and_then(|text| print(&text)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// A reader that stops early, such as `head`, is no failure.
fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::from(error)),
        _ => Ok(()),
    }
}

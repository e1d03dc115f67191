//! The `dali` command.

mod contact_sheet;
mod demo;
mod npy;
mod ops;
mod progress;
mod run;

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
    /// List the operators, or describe one
    Ops(ops::Options),
    /// Time a training pipeline on a folder of images, and draw what it does to them
    Demo(demo::Options),
}

fn main() -> ExitCode {
    let report = match Cli::parse().command {
        Command::Run(options) => run::main(&options),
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

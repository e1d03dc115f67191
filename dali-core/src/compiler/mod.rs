//! Turns a graph into a `program`. It opens no data, and needs no GPU.

mod explain;
mod passes;
mod program;

pub(crate) use passes::{CacheArguments, Placed};
pub(crate) use program::{
    BatchAction, Destination, Output, Program, Reordering, SampleAction, Source, Stage, Step,
    ValueId,
};

use crate::graph::Wiring;
use crate::profile::Profiler;
use crate::{Limits, Result};

pub(crate) struct Options {
    pub seed: u64,
    /// The rank whose random numbers it draws, unless its readers are sharded.
    pub rank: usize,
    pub shards_readers: bool,
    pub optimize: bool,
    pub profile: bool,
    pub limits: Limits,
}

pub(crate) fn compile((nodes, outputs): &Wiring, options: &Options) -> Result<Program> {
    let placed = Placed::new(nodes, outputs, &options.limits, options.optimize)?;
    let keys = passes::stream_keys(&placed, options);
    let fusions = placed.fusions(options.optimize);
    let unread = if options.optimize { placed.unread_ports() } else { Vec::new() };
    Ok(Program::schedule(placed, &keys, (&fusions, &unread), Profiler::new(options.profile)))
}

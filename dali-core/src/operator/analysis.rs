//! What the compiler may know of a built-in operator: for inference, fusion and frames.

use std::sync::Arc;

use super::{Fusion, Route, Work};
use crate::{BatchOperator, DType, Op, Operator, Sample};

/// What an operator tells the compiler. One that does not implement it has [`Facts::NONE`].
pub trait Analysis: Operator {
    /// The facts, if no argument changes them.
    const FACTS: Facts = Facts::NONE;

    /// The facts with these arguments.
    fn facts(&self) -> Facts {
        Self::FACTS
    }

    /// The planned work for an output of this type, unless it must be done now. On the GPU, it must
    /// never be.
    fn defer(&self, _: &Self::Details, _: &Sample<'_>, _: DType) -> Option<Work> {
        None
    }

    /// What runs in its place, if its arguments make each sample depend on the whole batch.
    fn batch_form(&self) -> Option<Arc<dyn BatchOperator>> {
        None
    }
}

/// What is known of an operator before any data.
#[derive(Clone, Copy)]
pub struct Facts {
    /// The type of its first output, unless a `dtype` argument is given.
    pub output_type: OutputType,
    /// Whether each input beyond the required ones adds an output.
    pub extra_inputs_add_outputs: bool,
    /// Whether planning needs [`Sample::whole_input`], and so waits for the batch.
    pub needs_whole_input: bool,
    /// What an argument with a leading `F` axis means.
    pub frames: FrameArguments,
    /// Whether, placed on the GPU, it runs on the CPU and its outputs are uploaded.
    pub uploads: bool,
    /// What takes the place of that upload if nothing else reads its output: an operator on the GPU
    /// that accepts its deferred work.
    pub finished_on_gpu_by: Option<fn() -> Op>,
    /// Whether it has a [`Sample::cache`], which its arguments `cache_size` and `cache_dir` set up. Its
    /// first input may then be [unread](crate::cache::Unread).
    pub has_cache: bool,
    /// What it does in place of any work, if it only routes samples.
    pub route: Option<Route>,
    /// The kind of work that it can leave to the operator that reads its output.
    pub offers: Option<Fusion>,
    /// The kind of deferred work that its first input may be.
    pub accepts: Option<Fusion>,
    /// Whether its other inputs may be that too.
    pub accepts_all_inputs: bool,
}

impl Facts {
    /// Nothing is known.
    pub const NONE: Self = Self {
        output_type: OutputType::Unknown,
        extra_inputs_add_outputs: false,
        needs_whole_input: false,
        frames: FrameArguments::Unfolded,
        uploads: false,
        finished_on_gpu_by: None,
        has_cache: false,
        route: None,
        offers: None,
        accepts: None,
        accepts_all_inputs: false,
    };
    /// Only that the output has the input's type.
    pub const KEEPS_TYPE: Self = Self { output_type: OutputType::OfInput, ..Self::NONE };
    /// Only that it [`uploads`](Self::uploads).
    pub const UPLOADS: Self = Self { uploads: true, ..Self::NONE };
}

/// Where an output's type comes from.
#[derive(Clone, Copy)]
pub enum OutputType {
    /// From the data.
    Unknown,
    /// It is that of the first input.
    OfInput,
    /// It is always this.
    Fixed(DType),
}

/// What a per-sample argument with a leading `F` axis means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FrameArguments {
    /// It has a value for each frame of the input.
    Unfolded,
    /// The same, and it makes a sequence of an input that is none, or with no input.
    MakeFrames,
    /// It is a plain array.
    Plain,
}

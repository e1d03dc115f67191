//! A list of changes that was drawn for one image of bytes.

use dali_core::{DType, Result};

use super::{Levels, Step};
use crate::filters::neighborhood::Correlation;
use crate::geometry::warp::Warp;
use crate::scratch::Scratch;
use crate::{Cpu, View, ViewMut};

/// A change from bytes to bytes that keeps the shape.
#[derive(Clone, Debug)]
pub enum Stage {
    /// A map of single pixels.
    Step(Step),
    /// A curve from the histogram.
    Levels(Levels),
    /// A [`Correlation::sharpening`].
    Sharpening(Correlation),
    /// A warp.
    Warp(Warp),
}

impl Stage {
    fn run(&self, cpu: &Cpu, bytes: &[u8], output: ViewMut<'_>) -> Result<()> {
        let input = View { dtype: DType::U8, bytes };
        match self {
            Self::Step(step) => step.run(cpu.isa, input, output),
            Self::Levels(levels) => levels.run(cpu, bytes, output)?,
            Self::Sharpening(sharpening) => sharpening.run(cpu, input, &[], None, output)?,
            Self::Warp(warp) => warp.run(cpu, input, output)?,
        }
        Ok(())
    }
}

/// Runs one or more stages in turn.
pub fn augment(cpu: &Cpu, stages: &[Stage], input: &[u8], output: ViewMut<'_>) -> Result<()> {
    let (last, earlier) = stages.split_last().expect("there is a stage");
    let mut latest: Option<Scratch<u8>> = None;
    for stage in earlier {
        let mut next = Scratch::new(&[input.len()], &cpu.limits)?;
        stage.run(cpu, latest.as_deref().unwrap_or(input), ViewMut::new(DType::U8, &mut next))?;
        latest = Some(next);
    }
    last.run(cpu, latest.as_deref().unwrap_or(input), output)
}

use dali_core::__internal::{Planner, Viewing};
use dali_core::{Error, Layout, Node, Plan, Result, Sample, declare};

declare! {
    /// Marks the first axis as frames, which makes an argument of it one for each frame.
    ///
    /// An operator with such an argument gives what the frames give one by one. The argument has as
    /// many frames as the operator's input, or one. With no layout, the result's is `F**` and so on.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let clip = Tensor::new(&[2, 1, 3], &[0u8, 200, 0, 0, 200, 0])?.with_layout("FHW")?;
    /// let sigmas = PerFrame::new().run(Tensor::new(&[2], &[0.1f32, 9.0])?)?;
    /// assert_eq!(GaussianBlur::new().sigma(&sigmas).run(clip)?[0].as_slice::<u8>()?, [0, 200, 0, 100, 100, 100]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct PerFrame: Operator("per_frame", inputs: 1..=1) -> Node {
        /// Overwrites another name of the first axis, which is otherwise an error.
        replace: bool = false,
    }
}

impl Planner for PerFrame {
    type Execution = Viewing;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        let (input, layout) = (sample.input(0), sample.input(0).layout());
        let rest = match input.rank() {
            0 => return Err(Error::input("the sample is a scalar, so it has no axis of frames")),
            rank if layout.is_empty() => "*".repeat(rank - 1),
            _ if self.replace || layout.starts_with('F') => layout[1..].into(),
            _ => {
                return Err(Error::input(format!(
                    "the layout {layout} does not start with F; set `replace` to rename its first axis"
                )));
            }
        };
        Ok(Plan::new(()).view(input.dtype(), input.shape(), Layout::new(&format!("F{rest}"))?, 0))
    }
}

//! Where in an MCU decoding stands.
//!
//! A state is 256 times the block's place in the MCU, plus a *progress*: how many of the block's
//! coefficients are done. A step only adds to it, and leaves it to the next step to notice that the
//! block has ended. Runs past the end and invalid words end the block too, so that a walk from a
//! wrong guess goes on.

pub(super) type State = u16;

/// What a block adds to a state.
pub(super) const BLOCK: usize = 256;
/// The least progress of a block that has ended.
pub(super) const FULL: usize = 64;
/// What an end-of-block word adds: more than any run can reach.
pub(super) const END_OF_BLOCK: u8 = 96;
/// More than any progress.
pub(super) const PROGRESS_LIMIT: usize = END_OF_BLOCK as usize + FULL;

/// Whether a block ended against the rules.
#[inline(always)]
pub(super) fn is_invalid(state: State) -> bool {
    (FULL as u8 + 1..END_OF_BLOCK).contains(&(state as u8))
}

/// A state for which [`is_invalid`] holds, in the same block.
pub(super) fn invalid(state: State) -> State {
    state & !0xFF | (FULL as State + 1)
}

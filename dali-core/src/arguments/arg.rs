//! Arguments that may differ from sample to sample.

use std::fmt;

use super::{Rule, Value};
use crate::{Batch, Error, Node, Result, Sample, Tensor, WholeBatch};

/// Where an argument's per-sample values come from.
#[derive(Clone, Debug)]
pub enum Binding {
    Node(Node),
    Batch(Batch),
    /// The same array for every sample.
    Constant(Result<Tensor>),
    /// An index into the running operator's argument tensors. Wiring leaves only these.
    Slot(usize),
}

/// An argument that is a constant, a [`Node`] in a graph, or a [`Batch`] in an eager call.
#[derive(Clone)]
pub struct Arg<T> {
    pub(super) name: &'static str,
    pub(super) rule: Rule,
    pub(super) constant: Option<T>,
    pub(super) binding: Option<Binding>,
    pub(super) is_set: bool,
}

impl<T> Arg<T> {
    pub(super) fn with(constant: Option<T>, binding: Option<Binding>) -> Self {
        Self { name: "", rule: Rule::FINITE, constant, binding, is_set: true }
    }

    /// The argument's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether the user gave the argument.
    pub fn is_set(&self) -> bool {
        self.is_set
    }

    /// The constant or default, unless the value comes per sample or there is none.
    pub fn constant(&self) -> Option<&T> {
        self.constant.as_ref()
    }
}

impl<T: Value> Arg<T> {
    /// The value for `sample`. It is an error if the argument is not set and has no default.
    pub fn get(&self, sample: &Sample<'_>) -> Result<T> {
        self.optional(sample)?.ok_or_else(|| Error::in_argument(self.name, "is required".into()))
    }

    /// The value for `sample`, or `None` if the argument is not set and has no default.
    pub fn optional(&self, sample: &Sample<'_>) -> Result<Option<T>> {
        match self.binding {
            Some(Binding::Slot(slot)) => self.read(sample.arguments[slot]).map(Some),
            _ => Ok(self.constant.clone()),
        }
    }

    /// The values for all frames of the sequence that `sample` is a frame of, or else its own.
    #[doc(hidden)]
    pub fn in_all_frames(&self, sample: &Sample<'_>) -> Result<Vec<T>> {
        match self.binding {
            Some(Binding::Slot(slot)) if sample.whole_arguments[slot].has_frames() => {
                let whole = sample.whole_arguments[slot];
                (0..whole.shape()[0]).map(|frame| self.read(&whole.frame(frame))).collect()
            }
            _ => Ok(self.optional(sample)?.into_iter().collect()),
        }
    }

    /// The value for each sample of `batch`, or `None` if the argument is a constant or not set.
    pub fn per_sample(&self, batch: &WholeBatch<'_>) -> Result<Option<Vec<T>>> {
        let Some(Binding::Slot(slot)) = self.binding else { return Ok(None) };
        let read = |(index, tensor)| self.read(tensor).map_err(|error| error.at_sample(index));
        batch.call.arguments[slot].iter().enumerate().map(read).collect::<Result<_>>().map(Some)
    }

    fn read(&self, tensor: &Tensor) -> Result<T> {
        let wrong = |phrase| Error::in_argument(self.name, phrase);
        if tensor.layout().starts_with('F')
            || tensor.shape().iter().filter(|&&extent| extent != 1).count() > 1
        {
            return Err(wrong(format!(
                "takes a number or a list for each sample, but is {}",
                tensor.header
            )));
        }
        self.values(tensor)
    }

    fn values(&self, tensor: &Tensor) -> Result<T> {
        let wrong = |phrase| Error::in_argument(self.name, phrase);
        let value = T::from_numbers(
            &tensor.to_f64_vec().map_err(|error| error.prefixed(format!("`{}`", self.name)))?,
        )
        .map_err(wrong)?;
        value.check(self.name, self.rule)?;
        Ok(value)
    }
}

impl<T: Value> Arg<Vec<T>> {
    /// As [`optional`](Self::optional), for a matrix or another array: its elements in row-major
    /// order, and its shape. A constant has one axis.
    pub fn array(&self, sample: &Sample<'_>) -> Result<Option<(Vec<T>, Vec<usize>)>> {
        let Some(Binding::Slot(slot)) = self.binding else {
            return Ok(self.constant.as_ref().map(|values| (values.clone(), vec![values.len()])));
        };
        let tensor = sample.arguments[slot];
        Ok(Some((self.values(tensor)?, tensor.shape().to_vec())))
    }
}

impl<T: fmt::Debug> fmt::Debug for Arg<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.binding {
            Some(_) => f.write_str("<per sample>"),
            None => self.constant.fmt(f),
        }
    }
}

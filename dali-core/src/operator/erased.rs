//! Operators with their type erased, as graphs and eager calls hold them.

use std::marker::PhantomData;
use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::sample_kernel::Declared;
use super::{Abilities, BatchKernel, Facts, OnGpu, OutputType, SampleKernel, Wiring};
use crate::arguments::Binding;
use crate::graph::{COPY, External};
use crate::panics::catch_panic;
use crate::{
    ArgumentSchema, BatchOperator, DType, Declaration, Error, Node, Operator, Ports, Reader,
    Result, Tensor,
};

/// Anything that can be a node of a graph: a declared operator, a closure, or an external source.
pub trait IntoOp: Sized {
    /// What wiring it gives: a [`Node`], or an array of them.
    type Outputs: Ports;

    /// Erases the operator's type, so that different operators fit in one collection.
    fn into_op(self) -> Op<Self::Outputs>;

    /// States the number of outputs of an operator whose arguments change it, such as `resize`
    /// with `save_attrs`.
    fn with_outputs<const N: usize>(self) -> Op<[Node; N]> {
        Op::new(self.into_op().erased)
    }

    /// Takes the outputs as a `Vec`, however many there are.
    fn with_all_outputs(self) -> Op<Vec<Node>> {
        Op::new(self.into_op().erased)
    }
}

/// An operator of any type, whose outputs are `P`.
#[must_use]
pub struct Op<P = Node> {
    pub(crate) erased: ErasedOp,
    outputs: PhantomData<fn() -> P>,
}

impl<P> Op<P> {
    pub(crate) fn new(erased: ErasedOp) -> Self {
        Self { erased, outputs: PhantomData }
    }

    /// The declared operator behind it, if that is a `T`.
    #[doc(hidden)]
    pub fn downcast<T: Declaration>(&self) -> Option<&T> {
        (&**self.erased.declaration.as_ref()? as &dyn std::any::Any).downcast_ref()
    }

    /// The number of its outputs when it has this many inputs.
    pub fn output_count(&self, inputs: usize) -> usize {
        self.erased.output_count(inputs)
    }

    /// The operator's name.
    pub fn name(&self) -> &str {
        &self.erased.name
    }
}

impl<P> Clone for Op<P> {
    fn clone(&self) -> Self {
        Self::new(self.erased.clone())
    }
}

impl<P: Ports> IntoOp for Op<P> {
    type Outputs = P;

    fn into_op(self) -> Self {
        self
    }
}

#[derive(Clone)]
pub(crate) enum Body {
    PerSample(Arc<dyn SampleKernel>),
    WholeBatch(Arc<dyn BatchKernel>),
    Reader(Arc<dyn Reader>),
    External(External),
    /// Moves its input to its own place.
    Copy,
    /// A graph holds its parts in its place.
    Composite(Arc<Wiring>),
}

impl Body {
    pub fn reads_on_host(&self, input: usize) -> bool {
        matches!(self, Self::PerSample(kernel) if kernel.reads_on_host(input))
    }

    pub fn on_gpu(&self) -> OnGpu {
        match self {
            _ if self.facts().uploads => OnGpu::Uploads,
            Self::PerSample(kernel) if kernel.can_launch() => OnGpu::Runs,
            Self::PerSample(_) => OnGpu::Refuses,
            Self::WholeBatch(kernel) => kernel.place(),
            Self::Reader(_) | Self::External(_) => OnGpu::Uploads,
            Self::Copy | Self::Composite(_) => OnGpu::Runs,
        }
    }

    pub fn facts(&self) -> Facts {
        if let Self::PerSample(kernel) = self { kernel.facts() } else { Facts::NONE }
    }
}

#[derive(Clone)]
pub(crate) struct ErasedOp {
    pub name: String,
    pub body: Body,
    pub outputs: usize,
    /// The per-sample arguments, in the order of their slots.
    pub bindings: Vec<(&'static str, Binding)>,
    /// Every sample of a constant.
    pub value: Option<Tensor>,
    declaration: Option<Arc<dyn Declaration>>,
    /// What the operator's own `check` said.
    verdict: Result<()>,
}

impl ErasedOp {
    pub fn undeclared(name: &str, body: Body, outputs: usize) -> Self {
        Self {
            name: name.into(),
            body,
            outputs,
            bindings: Vec::new(),
            value: None,
            declaration: None,
            verdict: Ok(()),
        }
    }

    /// Stands in for an operator that could not be made.
    pub fn faulty(name: &str, error: Error) -> Self {
        Self {
            verdict: Err(error),
            ..Self::undeclared(name, Body::External(External::default()), 1)
        }
    }

    pub fn copy() -> Self {
        Self::undeclared(COPY, Body::Copy, 1)
    }

    fn declared<T: Declaration>(
        mut operator: T,
        check: fn(&T) -> Result<()>,
        body: impl FnOnce(Arc<T>) -> Body,
    ) -> Self {
        let bindings = take_bindings(&mut operator);
        let verdict = check_arguments(&operator, &|| check(&operator));
        let operator = Arc::new(operator);
        Self::of_parts(body(operator.clone()), operator, bindings, verdict)
    }

    fn of_parts(
        body: Body,
        declaration: Arc<dyn Declaration>,
        bindings: Vec<(&'static str, Binding)>,
        verdict: Result<()>,
    ) -> Self {
        let schema = declaration.schema();
        let erased = Self::undeclared(schema.name, body, schema.outputs);
        Self { bindings, declaration: Some(declaration), verdict, ..erased }
    }

    /// What a stand-in is there for.
    pub fn fault(&self) -> Option<Error> {
        self.verdict.clone().err().filter(|_| self.declaration.is_none())
    }

    /// The number of outputs with this many inputs.
    pub fn output_count(&self, inputs: usize) -> usize {
        let adding =
            self.declaration.as_ref().filter(|_| self.body.facts().extra_inputs_add_outputs);
        self.outputs + adding.map_or(0, |it| inputs.saturating_sub(*it.schema().inputs.start()))
    }

    /// The type of its first output, if that is known before any data, from that of its first input.
    pub fn known_type(&self, input: Option<DType>) -> Option<DType> {
        let given = || {
            let declaration = self.declaration.as_ref()?;
            let mut arguments = declaration.schema().arguments.iter().zip(declaration.fields());
            let (_, field) = arguments.find(|(argument, _)| argument.name == "dtype")?;
            field.save().ok()?.as_str()?.parse().ok()
        };
        match &self.body {
            Body::PerSample(kernel) => given().or(match kernel.facts().output_type {
                OutputType::Unknown => None,
                OutputType::OfInput => input,
                OutputType::Fixed(dtype) => Some(dtype),
            }),
            Body::External(external) => external.expected.dtype,
            Body::Copy => input,
            _ => None,
        }
    }

    /// Checks the arguments, and the numbers of inputs and outputs that the caller has.
    pub fn validate(&self, inputs: usize, outputs: usize) -> Result<()> {
        self.fault().map_or(Ok(()), Err)?;
        let allowed = match (&self.declaration, &self.body) {
            _ if self.value.is_some() => 0..=0,
            (Some(declaration), _) => declaration.schema().inputs.clone(),
            (None, Body::External(_)) => 0..=0,
            (None, Body::Copy) => 1..=1,
            (None, _) => 0..=usize::MAX,
        };
        if !allowed.contains(&inputs) {
            let wanted = match (*allowed.start(), *allowed.end()) {
                (least, most) if least == most => least.to_string(),
                (least, usize::MAX) => format!("{least} or more"),
                (least, most) => format!("{least} to {most}"),
            };
            return Err(Error::graph(format!(
                "the number of inputs must be {wanted}, but is {inputs}"
            )));
        }
        self.verdict.clone()?;
        let count = self.output_count(inputs);
        if outputs != count {
            return Err(Error::graph(format!(
                "the number of outputs is {count}, but {outputs} are taken (in Rust, `with_outputs::<{count}>()` takes all)"
            )));
        }
        Ok(())
    }

    /// The operator's `seed` argument.
    pub fn own_seed(&self) -> Option<u64> {
        self.declaration.as_ref()?.fields().iter().find_map(|field| field.seed())
    }

    /// The constant arguments that differ from a new operator's, as a pipeline file has them.
    pub fn constants(&self) -> Result<Map<String, Json>> {
        self.constants_where(|_| true)
    }

    pub fn constants_where(
        &self,
        is_wanted: impl Fn(&ArgumentSchema) -> bool,
    ) -> Result<Map<String, Json>> {
        if matches!(self.body, Body::Copy) {
            return Ok(Map::new());
        }
        if let Some(value) = &self.value {
            return super::constant::arguments_of(value);
        }
        let declaration = self.declaration.as_ref().ok_or_else(|| {
            Error::graph(
                "a pipeline file cannot hold a closure; use `declare!` and register the operator",
            )
        })?;
        let mut constants = Map::new();
        let fields = declaration.schema().arguments.iter().zip(declaration.fields());
        for (argument, field) in fields.filter(|(argument, _)| is_wanted(argument)) {
            let json = field.save().map_err(|phrase| Error::in_argument(argument.name, phrase))?;
            if !json.is_null() && field.given().unwrap_or(json != argument.default_json) {
                constants.insert(argument.name.into(), json);
            }
        }
        Ok(constants)
    }
}

/// Takes the per-sample arguments out, and leaves the numbers of their slots.
fn take_bindings(operator: &mut dyn Declaration) -> Vec<(&'static str, Binding)> {
    let mut bindings = Vec::new();
    for (argument, field) in operator.schema().arguments.iter().zip(operator.fields_mut()) {
        if let Some(binding) = field.binding() {
            let slot = Binding::Slot(bindings.len());
            bindings.push((argument.name, std::mem::replace(binding, slot)));
        }
    }
    bindings
}

fn check_arguments(operator: &dyn Declaration, together: &dyn Fn() -> Result<()>) -> Result<()> {
    catch_panic(|| {
        let mut fields = operator.schema().arguments.iter().zip(operator.fields());
        fields.try_for_each(|(argument, field)| field.check(argument.name, argument.rule))?;
        together()
    })
}

/// The conversions that `declare!` picks from.
pub mod erase {
    use super::*;

    /// Erases an [`Operator`].
    pub fn per_sample<T: Operator, P>(operator: T, abilities: Abilities<T>) -> Op<P> {
        let outputs = operator.output_count();
        Op::new(ErasedOp {
            outputs,
            ..ErasedOp::declared(operator, T::check, |operator| {
                match (abilities.batch_form)(&operator) {
                    Some(batch_form) => Body::WholeBatch(Arc::new(batch_form)),
                    None => Body::PerSample(Arc::new(Declared::new(operator, abilities))),
                }
            })
        })
    }

    /// Erases a [`BatchOperator`].
    pub fn whole_batch<T: BatchOperator, P>(operator: T) -> Op<P> {
        Op::new(ErasedOp::declared(operator, T::check, |it| {
            Body::WholeBatch(Arc::new(it as Arc<dyn BatchOperator>))
        }))
    }

    /// Erases a [`Reader`].
    pub fn reader<T: Reader, P>(operator: T) -> Op<P> {
        let outputs = operator.output_count();
        Op::new(ErasedOp {
            outputs,
            ..ErasedOp::declared(operator, T::check, |it| Body::Reader(it))
        })
    }
}

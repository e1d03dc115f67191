//! Reverse-mode derivatives: more nodes in the same graph.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};
use std::f64::consts::{LN_2, LN_10};

use dali_core::__internal::Definition;
use dali_core::{DType, Error, ErrorKind, IntoOp, IntoOperand, Node, Result, Tensor};

use super::shaping::{ShapeLike, Spread, SumLike};
use crate::math::reducing::{Along, Kind};
use crate::math::reductions;
use crate::{Cast, CastLike, Function, Math, Sum, Transpose};

/// The gradient for each of `wanted`, given the one for each of `outputs`.
pub(super) fn backward(outputs: &[Node], upstream: &[Node], wanted: &[Node]) -> Result<Vec<Node>> {
    if outputs.len() != upstream.len() {
        return Err(Error::argument(format!(
            "jit: the function has {} outputs, but `upstream` has {} batches",
            outputs.len(),
            upstream.len()
        )));
    }
    let (mut nodes, mut unseen) = (BTreeMap::new(), outputs.to_vec());
    while let Some(node) = unseen.pop() {
        let definition = node.definition();
        if let Entry::Vacant(entry) = nodes.entry(definition.id) {
            unseen.extend(definition.inputs.iter().chain(&definition.arguments).cloned());
            entry.insert((node, definition));
        }
    }
    let leaves: HashSet<_> = wanted.iter().map(id).collect();
    let mut varying = leaves.clone();
    for (node, (_, definition)) in &nodes {
        if carriers(definition).any(|read| varying.contains(&id(read))) {
            varying.insert(*node);
        }
    }

    let mut gradients = BTreeMap::<_, Node>::new();
    let add = |gradients: &mut BTreeMap<_, Node>, node: &Node, gradient: Node| {
        let sum = gradients.remove(&id(node)).into_iter().fold(gradient, |sum, other| sum + other);
        gradients.insert(id(node), sum);
    };
    for (output, upstream) in outputs.iter().zip(upstream) {
        add(&mut gradients, output, pair(ShapeLike::new().is_upstream(true), upstream, output));
    }
    for (node, (result, definition)) in
        nodes.iter().rev().filter(|(node, _)| varying.contains(node) && !leaves.contains(node))
    {
        let Some(gradient) = gradients.remove(node) else { continue };
        let refusal =
            || Error::new(ErrorKind::Graph, format!("jit: {} has no derivative", definition.site));
        if definition.arguments.iter().any(|argument| varying.contains(&id(argument))) {
            return Err(refusal());
        }
        for (place, input) in
            carriers(definition).enumerate().filter(|(_, input)| varying.contains(&id(input)))
        {
            add(
                &mut gradients,
                input,
                derivative(definition, place, result, &gradient).ok_or_else(refusal)?,
            );
        }
    }
    let finished = |input: &Node| {
        pair(
            CastLike::new(),
            &gradients.get(&id(input)).cloned().unwrap_or_else(|| input.less(input)),
            input,
        )
    };
    Ok(wanted.iter().map(finished).collect())
}

fn id(node: &Node) -> (usize, usize) {
    node.definition().id
}

fn pair(operator: impl IntoOp<Outputs = Node>, first: &Node, second: &Node) -> Node {
    first.graph().apply(operator, [first, second])
}

/// What the node reads that a small change of can change it.
fn carriers(definition: &Definition) -> impl Iterator<Item = &Node> {
    use Function::{Ceil, Eq, Floor, Ge, Gt, Le, Lt, Ne};
    let count = match definition.operator.name() {
        "cast_like" => 1,
        "shapes" => 0,
        _ if matches!(
            definition.operator.downcast(),
            Some(Eq | Ne | Lt | Le | Gt | Ge | Floor | Ceil)
        ) =>
        {
            0
        }
        _ => usize::MAX,
    };
    definition.inputs.iter().chain(&definition.arguments).take(count)
}

/// The part of an input's gradient that comes from one `result` with the gradient `g`.
fn derivative(definition: &Definition, place: usize, result: &Node, g: &Node) -> Option<Node> {
    let (operator, inputs) = (&definition.operator, &definition.inputs[..]);
    if let Some(&function) = operator.downcast::<Function>() {
        let part = of_function(function, inputs, place, result, g)?;
        return Some(if inputs.len() == 1 {
            part
        } else {
            pair(SumLike::new(), &part, &inputs[place])
        });
    }
    if let Some((kind, along, dtype)) = reductions::describe(operator) {
        return dtype
            .is_none_or(DType::is_float)
            .then(|| of_reduction(kind, &along, inputs, place, result, g));
    }
    let reshaped = |g: &Node| Some(pair(ShapeLike::new(), g, &inputs[0])).filter(|_| place == 0);
    match operator.name() {
        "cast" => operator.downcast::<Cast>()?.target().ok()?.is_float().then(|| g.clone()),
        "copy" | "cast_like" => Some(g.clone()),
        "reshape" | "squeeze" | "expand_dims" | "per_frame" => reshaped(g),
        "transpose" => reshaped(&g.apply(operator.downcast::<Transpose>()?.inverse())),
        _ => None,
    }
}

fn of_function(
    function: Function,
    inputs: &[Node],
    place: usize,
    y: &Node,
    g: &Node,
) -> Option<Node> {
    use Function::*;
    let [a, b, c] = [0, 1, 2].map(|place| &inputs[place.min(inputs.len() - 1)]);
    let exact = |number: f64| {
        y.graph().apply(CastLike::new(), [Tensor::scalar(number).into_operand(), y.into_operand()])
    };
    Some(match (function, place) {
        (Add, _) | (Sub | Mod, 0) => g.clone(),
        (Sub | Neg, _) => -g,
        (Mul, _) => g * &inputs[1 - place],
        (Div, 0) => g / b,
        (Div, _) => -g * y / b,
        (Mod, _) => g * (y - a) / b,
        (Min, 0) => g * a.less(b),
        (Min, _) => g * a.greater_equal(b),
        (Max, 0) => g * a.greater(b),
        (Max, _) => g * a.less_equal(b),
        (Clamp, 0) => g * (a.greater_equal(b) & a.less_equal(c)),
        (Clamp, 1) => g * (a.less(b) & b.less_equal(c)),
        (Clamp, _) => g * (a.greater(c) | b.greater(c)),
        (Abs | Fabs, _) => g * a.greater(0) - g * a.less(0),
        // Adding a comparison keeps a factor of 0 from meeting an infinity.
        (Pow | Fpow, 0) => g * b * a.fpow(b - 1 + b.equal(0)),
        (Pow | Fpow, _) => g * y * (a + a.equal(0)).log(),
        (Atan2, 0) => g * b / (a * a + b * b),
        (Atan2, _) => -g * a / (a * a + b * b),
        (Sqrt, _) => g / (y * 2),
        (Rsqrt, _) => g * y / (a * -2),
        (Cbrt, _) => g / (y * y * 3),
        (Exp, _) => g * y,
        (Log, _) => g / a,
        (Log2, _) => g / (a * exact(LN_2)),
        (Log10, _) => g / (a * exact(LN_10)),
        (Sin, _) => g * a.cos(),
        (Cos, _) => -g * a.sin(),
        (Tan, _) => g * (y * y + 1),
        (Asin, _) => g * (-a * a + 1).rsqrt(),
        (Acos, _) => -g * (-a * a + 1).rsqrt(),
        (Atan, _) => g / (a * a + 1),
        (Sinh, _) => g * a.cosh(),
        (Cosh, _) => g * a.sinh(),
        (Tanh, _) => g * (-y * y + 1),
        (Asinh, _) => g * (a * a + 1).rsqrt(),
        (Acosh, _) => g * (a * a - 1).rsqrt(),
        (Atanh, _) => g / (-a * a + 1),
        _ => return None,
    })
}

fn of_reduction(
    kind: Kind,
    along: &Along,
    inputs: &[Node],
    place: usize,
    y: &Node,
    g: &Node,
) -> Node {
    let x = &inputs[0];
    let spread = |reduced: &Node| pair(Spread(along.clone()), reduced, x);
    let sum = |values: &Node| values.apply(Sum::along(along));
    let count = || sum(&spread(&x.graph().constant(1)));
    let deviation = || x - spread(&inputs[1]);
    let for_x = match kind {
        Kind::Sum => spread(g),
        Kind::Mean => spread(&(g / count())),
        Kind::MeanSquare => spread(&(g * 2 / count())) * x,
        Kind::Rms => spread(&(g / (y * count()))) * x,
        // Equal extremes share the gradient.
        Kind::Min | Kind::Max => {
            let is_extreme = x.equal(spread(y));
            spread(&(g / sum(&is_extreme))) * is_extreme
        }
        Kind::Variance { ddof } => spread(&(g * 2 / (count() - ddof))) * deviation(),
        Kind::StdDev { ddof } => spread(&(g / (y * (count() - ddof)))) * deviation(),
    };
    if place == 0 { for_x } else { pair(SumLike::new().any_shape(true), &-sum(&for_x), &inputs[1]) }
}

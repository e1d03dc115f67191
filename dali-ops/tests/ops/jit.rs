//! Compiled functions.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI32, Ordering};

use dali_ops::Declaration;

use super::*;

fn floats(seed: u64, shape: &[usize]) -> Batch {
    random_batch(seed)
        .samples(2)
        .shape(shape.iter().map(|&extent| extent..=extent))
        .values(0.1..=0.9)
        .make::<f64>()
}

#[test]
fn inputs_and_outputs_nest_and_operators_that_cannot_fuse_still_run() {
    let (a, b) = (floats(0, &[3, 4]), floats(1, &[4]));
    let function = jit(|(named, scale): (BTreeMap<&str, Vec<Node>>, f32)| {
        let sum = &named["x"][0] + &named["x"][1];
        let same_shape = sum
            .apply(Reshape::new().shape(-1))
            .apply(Reshape::new().shape(sum.apply(Shapes::new())));
        BTreeMap::from([("out", (same_shape * scale, [named["y"][0].clone()]))])
    });
    let result =
        function.call((BTreeMap::from([("x", vec![&a, &b]), ("y", vec![&b])]), 2.0f32)).unwrap();
    assert_eq!(result["out"], (((&a + &b).unwrap() * 2.0).unwrap(), [b.clone()]));
    assert_mentions(jit(|x: [Node; 2]| x).call([a, zeros(&[], "")]), &["[2, 1]"]);
}

#[test]
fn the_cache_has_one_entry_for_each_signature() {
    for (full_shape, sizes) in [(true, [1, 1, 2, 3, 4]), (false, [1, 1, 1, 2, 3])] {
        let function = jit(|(x, offset): (Node, i32)| x + offset).full_shape(full_shape);
        for ((shape, offset), size) in
            [(&[3, 4][..], 1), (&[3, 4], 1), (&[6, 5], 1), (&[3, 4, 5], 1), (&[3, 4], 2)]
                .into_iter()
                .zip(sizes)
        {
            let x = floats(size as u64, shape);
            assert_eq!(
                (function.call((&x, offset)).unwrap(), function.cache_size()),
                ((x + offset).unwrap(), size)
            );
        }
    }
    static TRACES: AtomicI32 = AtomicI32::new(0);
    let small =
        jit(|(x, _): (Node, i32)| x + TRACES.fetch_add(1, Ordering::Relaxed)).cache_capacity(2);
    [0, 1, 0, 2, 0, 1].into_iter().for_each(|key| drop(small.call((floats(0, &[]), key)).unwrap()));
    assert_eq!((small.cache_size(), TRACES.load(Ordering::Relaxed)), (2, 4));
}

#[test]
fn two_instances_never_share_a_result() {
    struct Scaler(f32);
    impl Scaler {
        fn forward(&self, x: &Node) -> Node {
            x * self.0
        }
    }
    let x = floats(0, &[3]);
    let compiled = [2.0, 3.0].map(Scaler).map(|scaler| jit(move |x: Node| scaler.forward(&x)));
    assert_eq!(
        compiled.map(|it| it.call(&x).unwrap()),
        [2.0, 3.0].map(|factor| (&x * factor).unwrap())
    );
}

#[test]
fn check_input_refuses_what_is_not_repeatable() {
    static STATE: AtomicI32 = AtomicI32::new(0);
    let x = floats(0, &[3]);
    assert_eq!(jit(|x: Node| (&x + 1) * x).check_input(&x).unwrap().cache_size(), 1);
    assert_mentions(
        jit(|x: Node| x.graph().source(Uniform::new()) + x).check_input(&x),
        &["differs", "random"],
    );
    assert_mentions(
        jit(|x: Node| x + STATE.fetch_add(1, Ordering::Relaxed)).check_input(&x),
        &["differs"],
    );
}

#[test]
fn chains_and_their_reductions_are_one_pass() {
    let functions: [fn((Node, Node)) -> Node; 2] =
        [|(a, b)| (&a + &b) * (&a - &b), |(a, b)| ((&a - &b) * (&a - &b)).apply(Mean::new())];
    for function in functions {
        let plan = jit(function).explain((floats(0, &[3]), floats(1, &[3]))).unwrap();
        let passes = plan.lines().filter(|line| {
            (line.contains("= math.") || line.contains("= reductions."))
                && !line.contains("fused into")
        });
        assert_eq!(passes.count(), 1, "{plan}");
    }
}

#[test]
fn only_chosen_inputs_get_a_gradient() {
    let [x, y, g] = [0, 1, 2].map(|seed| floats(seed, &[3, 4]));
    let function = jit(|(x, y): (Node, Node)| (x + 2) * (y - 2));
    assert_eq!(
        function.gradients((&x, &y), &[0], &g).unwrap(),
        [Some((&g * (&y - 2).unwrap()).unwrap()), None]
    );
    assert_mentions(function.gradients((&x, &y), &[2], &g), &["`chosen`"]);
    assert_mentions(function.gradients((&x, &y), &[0], floats(0, &[4])), &["upstream", "[3, 4]"]);
    let blurred = jit(|(x, y): (Node, Node)| x.apply(GaussianBlur::new().sigma(1)) * y);
    assert_mentions(
        blurred.gradients((&x, &y), &[0], &g),
        &["gaussian_blur", "jit.rs", "no derivative"],
    );
    assert!(blurred.gradients((&x, &y), &[1], &g).is_ok());
}

fn assert_matches_finite_differences(
    name: &str,
    function: impl Fn([Node; 3]) -> Node + Send + Sync + 'static,
) {
    const STEP: f64 = 1e-6;
    let (function, inputs) =
        (jit(function), [floats(1, &[3, 4]), floats(2, &[4]), floats(3, &[3, 1])]);
    let g = floats(4, function.call(&inputs).unwrap()[0].shape());
    for (place, gradient) in
        function.gradients(&inputs, &[0, 1, 2], &g).unwrap().into_iter().enumerate()
    {
        let direction = floats(5, inputs[place][0].shape());
        let dot = |a: Batch, b: &Batch| Sum::new().run((a * b).unwrap()).unwrap();
        let [after, before] = [STEP, -STEP].map(|step| {
            let mut moved = inputs.clone();
            moved[place] = (&inputs[place] + (&direction * Tensor::scalar(step)).unwrap()).unwrap();
            dot(function.call(moved).unwrap(), &g)
        });
        let slope = ((after - before).unwrap() / Tensor::scalar(2.0 * STEP)).unwrap();
        let verdict = check_batch(&dot(gradient.unwrap(), &direction), &slope)
            .max_error(1e-6)
            .relative_error(1e-6)
            .result();
        verdict.unwrap_or_else(|error| panic!("{name}, input {place}: {error}"));
    }
}

#[test]
fn derivatives_match_finite_differences() {
    for &function in Function::ALL
        .iter()
        .filter(|it| !matches!(it, Function::And | Function::Or | Function::Xor | Function::Idiv))
    {
        assert_matches_finite_differences(function.schema().name, move |mut inputs| {
            inputs[0] = &inputs[0] + i32::from(function == Function::Acosh);
            inputs[0].graph().apply(function, &inputs[..*function.schema().inputs.start()])
                * &inputs[2]
        });
    }
    let others = [
        Sum::new().axes(0).into_op(),
        Mean::new().into_op(),
        MeanSquare::new().axes(1).keep_dims(true).into_op(),
        Rms::new().axes(1).into_op(),
        Min::new().axes(0).into_op(),
        Max::new().into_op(),
        Compose::new()
            .then(ExpandDims::new().axes(0))
            .then(Transpose::new().perm([2, 0, 1]))
            .then(Reshape::new().shape(-1))
            .into_op(),
    ];
    for operator in others {
        assert_matches_finite_differences(&String::from(operator.name()), move |[a, b, c]| {
            (a * b - c).apply(operator.clone())
        });
    }
    assert_matches_finite_differences("variance", |[a, b, _]| {
        a.graph().apply(Variance::new().axes(0).ddof(1), [&a, &b])
    });
    assert_matches_finite_differences("std_dev", |[a, _, c]| {
        a.graph().apply(StdDev::new().axes(1), [&a, &c])
    });
}

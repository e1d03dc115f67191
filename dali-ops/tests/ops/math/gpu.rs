use dali_test_utils::compare_cpu_with_gpu;

use super::*;

fn on_both(input: &Batch, wire: impl Fn(Node) -> Node + Send + Sync + 'static) -> BatchCheck {
    let compiled = jit(wire);
    check_batch(&compiled.call(input.gpu().unwrap()).unwrap(), &compiled.call(input).unwrap())
}

#[test]
fn fused_chains_have_the_cpu_s_values() {
    for mut case in cases(12) {
        let input = random_batch(case.seed)
            .samples(2)
            .shape([1..=9, 1..=40, 3..=3])
            .values(0..=99)
            .make_as(case.numeric_type());
        let seed = case.seed;
        on_both(&input, move |x| random_formula(seed, &x)).assert();
    }
    for (function, inputs, result) in integer_edges() {
        assert_eq!(
            function.run(inputs.map(|input| input.gpu().unwrap())).unwrap(),
            result,
            "{function:?}"
        );
    }
}

#[test]
fn every_float_function_is_close_to_the_cpu_s() {
    let takes_floats =
        |function: &&Function| !matches!(function, Function::And | Function::Or | Function::Xor);
    for dtype in [DType::F32, DType::F64] {
        let input = Cast::new().dtype(dtype).run(list(&[0.1f32, 0.35, 0.8, 0.95])).unwrap();
        // The sum has a different weight for each, so that no two can be mixed up.
        let sum = move |x: Node| {
            let operands = [x.clone(), &x * &x + 0.5, &x + 1];
            Function::ALL.iter().filter(takes_floats).zip(1..).fold(
                x.clone(),
                |sum, (&function, weight)| {
                    let inputs = if function == Function::Acosh {
                        &operands[2..]
                    } else {
                        &operands[..*function.schema().inputs.start()]
                    };
                    sum + x.graph().apply(function, inputs) * weight
                },
            )
        };
        on_both(&input, sum)
            .relative_error(if dtype == DType::F32 { 1e-5 } else { 1e-12 })
            .assert();
    }
}

#[test]
fn reductions_are_close_to_the_cpu_s() {
    for mut case in cases(12) {
        let (input, axes) = reductions::random_case(&mut case);
        let centre = Mean::new().axes(&axes).run(&input).unwrap();
        match case.seed % 4 {
            0 => compare_cpu_with_gpu(Min::new().axes(&axes), &[input]).max_error(0).assert(),
            1 => compare_cpu_with_gpu(StdDev::new().axes(&axes), &[input, centre]).assert(),
            2 => on_both(&input, move |x| (&x * 2 - 1).apply(Max::new().axes(&axes))).assert(),
            _ => compare_cpu_with_gpu(Mean::new().axes(&axes), &[input]).assert(),
        }
    }
}

#[test]
fn division_by_zero_is_reported_from_the_device() {
    let input = Batch::from_scalars([3, 0]).unwrap().gpu().unwrap();
    let error = assert_mentions(jit(|x: Node| (7 % &x) * 2 + 1).call(&input), &["divided by zero"]);
    assert_eq!((error.operator(), error.sample()), (Some("math.mod"), Some(1)));
}

#[test]
fn frames_branches_chains_and_gradients_work_on_the_device() {
    let clips =
        random_batch(1).samples(4).shape([3..=3, 5..=9, 5..=9, 3..=3]).layout("FHWC").make::<u8>();
    let sigmas = Tensor::new(&[3], &[0.5f32, 1.0, 2.0]).unwrap().with_layout("F").unwrap();
    compare_cpu_with_gpu(GaussianBlur::new().sigma(sigmas), std::slice::from_ref(&clips))
        .max_error(0)
        .assert();

    let sometimes = with_probability(0.5, GaussianBlur::new().sigma(1));
    let run = |chain: Compose| chain.run_with(&mut Generator::new(3), &clips).unwrap();
    let (there, here) =
        (run(Compose::new().gpu().then(sometimes.clone())), run(Compose::new().then(sometimes)));
    assert!(there.device().is_some() && there == here && here != clips);
    assert!(run(Compose::new().gpu().then(Function::Neg).cpu()).device().is_none());

    let (x, g) = (list(&[1.0f32, 2.0]).gpu().unwrap(), Batch::from_scalars([3.0f32]).unwrap());
    let gradients = jit(|x: Node| (&x * &x).apply(Mean::new())).gradients(&x, &[0], &g).unwrap();
    assert_eq!(gradients, [Some(list(&[3.0f32, 6.0]))]);
}

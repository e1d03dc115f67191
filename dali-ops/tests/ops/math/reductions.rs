use super::*;

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn random_case(case: &mut Case) -> (Batch, Vec<usize>) {
    let rank = case.pick(&[0, 1, 2, 3, 3, 4]);
    let most = [1, 3000, 150, 30, 9][rank];
    let shape: Vec<_> = (0..rank).map(|_| 1..=case.pick(&[1, 3, most, most])).collect();
    let dtype = case.pick(&[DType::U8, DType::I16, DType::F32, DType::F64]);
    (
        random_batch(case.seed).samples(2).shape(shape).values(0..=100).make_as(dtype),
        (0..rank).filter(|_| case.flip()).collect(),
    )
}

#[test]
fn reductions_match_their_definitions() {
    for mut case in cases(150) {
        let (input, axes) = random_case(&mut case);
        let check = |result: Result<Batch>, definition: fn(&[f64]) -> f64| {
            let result = result.unwrap();
            check_batch(
                &result,
                &reference::map(&input, |array| reference::reduce(&array, &axes, definition)),
            )
            .dtype(result.dtype())
            .relative_error(1e-5)
            .max_error(1e-5)
            .assert();
        };
        check(Sum::new().axes(&axes).run(&input), |values| values.iter().sum());
        check(Min::new().axes(&axes).run(&input), |values| {
            values.iter().copied().fold(f64::MAX, f64::min)
        });
        check(Max::new().axes(&axes).run(&input), |values| {
            values.iter().copied().fold(f64::MIN, f64::max)
        });
        check(Mean::new().axes(&axes).run(&input), mean);
        check(Rms::new().axes(&axes).run(&input), |values| {
            mean(&values.iter().map(|x| x * x).collect::<Vec<_>>()).sqrt()
        });
        let centre = Mean::new().axes(&axes).keep_dims(case.flip()).run(&input).unwrap();
        check(Variance::new().axes(&axes).run([&input, &centre]), |values| {
            let centre = mean(values);
            mean(&values.iter().map(|x| (x - centre).powi(2)).collect::<Vec<_>>())
        });
    }
}

#[test]
fn edges_of_reductions() {
    assert_eq!(
        Sum::new().run(list(&[u64::MAX - 1, 1])).unwrap()[0].item::<u64>().unwrap(),
        u64::MAX
    );
    assert_eq!(
        Sum::new().dtype(DType::U8).run(list(&[200u8, 200])).unwrap()[0].item::<u8>().unwrap(),
        255
    );
    assert!(
        Max::new().run(list(&[1.0, f32::NAN, 0.0])).unwrap()[0].item::<f32>().unwrap().is_nan()
    );
    assert_eq!(
        Sum::new().axis_names("W").run(zeros(&[2, 0, 3], "HWC")).unwrap(),
        sample(&[2, 3], "HC", &[0u64; 6])
    );
    assert_mentions(Min::new().run(zeros(&[0], "")), &["no values"]);
    assert_mentions(Sum::new().axes([0, -1]).run(zeros(&[1], "")), &["`axes`", "twice"]);
    assert_mentions(Sum::new().axis_names("C").run(zeros(&[1], "")), &["`axis_names`"]);
    assert_mentions(
        StdDev::new().axes(0).run([zeros(&[2, 3], ""), zeros(&[2], "")]),
        &["the mean"],
    );
}

use super::*;

#[test]
fn wiring_mistakes_are_reported_at_build_with_their_line() {
    let graph = Graph::new();
    let source = numbers(&graph, 1);
    let build = |node: Node| graph.pipeline(node).build();
    assert_mentions(
        build(source.apply(Add::new().amount(-2))),
        &["add (", file!(), "`amount` must be 0 or more, but is -2"],
    );
    assert_mentions(build(graph.source(Add::new())), &["inputs must be 1, but is 0"]);
    assert_mentions(build(source.apply(Add::new().amount(batch(&[1])))), &["`amount`", "eager"]);
    assert_mentions(
        build(graph.apply(Add::new(), [numbers(&Graph::new(), 1)])),
        &["another graph"],
    );
    assert_mentions(
        graph.pipeline(source.apply(Add::new().with_outputs::<2>())).build(),
        &["outputs is 1"],
    );
    assert_mentions(graph.pipeline(Vec::new()).build(), &["at least one output"]);
    assert_mentions(graph.pipeline(source.clone()).batch_size(0).build(), &["`batch_size`"]);
    assert_mentions(graph.pipeline(source.clone()).threads(0).build(), &["`threads`"]);
    assert_mentions(graph.pipeline(source.clone()).prefetch(0).build(), &["`prefetch`"]);
}

#[test]
fn a_per_sample_argument_is_checked_at_its_sample() {
    let add = |amounts: Batch| Add::new().amount(amounts).run(batch(&[1, 2]));
    assert_eq!(add(Batch::from_scalars([10.0, 20.0]).unwrap()).unwrap(), batch(&[11, 22]));
    assert_mentions(add(batch(&[1, -1])), &["add, sample 1", "`amount` must be 0 or more"]);
    assert_mentions(
        add(Batch::from_scalars([1.5, 1.0]).unwrap()),
        &["sample 0", "`amount` expects integer"],
    );
    assert_mentions(add(batch(&[1])), &["`amount` has 1 samples"]);
}

#[test]
fn eager_calls_say_how_to_call_them() {
    assert_mentions(Draw::new().run(batch(&[1])), &["Generator"]);
    assert_mentions(
        Add::new().amount(numbers(&Graph::new(), 1)).run(batch(&[1])),
        &["`amount` is a node"],
    );
    assert_mentions(Add::new().batches(1), &["only a reader"]);
}

#[test]
fn limits_apply_and_can_be_changed() {
    let big = map_samples("big", |sample| {
        Ok(sample.allocate(DType::F32, &[1000], Layout::NONE)?.freeze())
    });
    let mut limits = Limits::default();
    limits.max_sample_bytes = 3999;
    let graph = Graph::new();
    let refused = graph.pipeline(graph.source(big.clone())).limits(limits).build().unwrap().run();
    assert_eq!(
        assert_mentions(refused, &["limit of 3999", "max_sample_bytes"]).kind(),
        ErrorKind::Limit
    );
    assert_mentions(limits.scope(|| big.run(batch(&[0]))), &["limit of 3999"]);
    assert_eq!(big.run(batch(&[0])).unwrap()[0].len(), 1000);
}

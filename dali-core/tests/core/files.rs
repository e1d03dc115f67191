use super::*;

fn registry() -> Registry {
    Registry::new().with::<Add>().with::<Draw>()
}

#[test]
fn a_saved_pipeline_gives_the_same_batches() {
    let graph = Graph::new();
    let _unused_but_counted = graph.source(Draw::new());
    let sum = numbers(&graph, 5)
        .named("x")
        .apply(Add::new().amount(graph.source(Draw::new())))
        .named("sum");
    let builder = graph.pipeline(sum).batch_size(2).seed(3).last_batch(LastBatch::Pad);
    let file = builder.to_file().unwrap();
    assert_eq!(PipelineFile::from_json(&file.to_json()).unwrap(), file);

    let source = ExternalSource::from_samples((0..5).map(Tensor::scalar));
    let mut reloaded = file.wire(&registry()).unwrap().attach("x", source).build().unwrap();
    assert_eq!(reloaded.output_names(), ["sum"]);
    let batches: Vec<Vec<i32>> =
        reloaded.epoch().map(|step| step.unwrap()[0].to_scalars().unwrap()).collect();
    assert_eq!(batches, epoch(&mut builder.build().unwrap()));
}

#[test]
fn a_closure_cannot_be_saved() {
    let graph = Graph::new();
    let output = graph.source(map_samples("mine", |_| Ok(Tensor::scalar(1))));
    assert_mentions(graph.pipeline(output).to_file(), &["mine", "closure"]);
}

#[test]
fn mistakes_in_a_file_are_named_and_placed() {
    let good = r#"{"version": 1, "batch_size": 1, "outputs": ["sum"], "nodes": [
        {"op": "draw", "outputs": ["x"], "args": {"seed": 4}},
        {"op": "add", "inputs": ["x"], "outputs": ["sum"], "args": {"amount": 2}}]}"#;
    let load = |text: &str| PipelineFile::from_json(text)?.wire(&registry())?.build();
    assert!(load(&format!("\u{feff}{}", good.replace('\n', "\r\n"))).is_ok());
    for (right, wrong, words) in [
        (r#""version": 1"#, r#""version": 2, "new": 0"#, &["version 2"][..]),
        (r#""add""#, r#""ad""#, &["node 1", "did you mean `add`"]),
        (r#""amount""#, r#""amuont""#, &["add (node 1)", "did you mean `amount`"]),
        (r#""inputs""#, r#""input""#, &["line 3", "did you mean `inputs`"]),
        (r#""amount": 2"#, r#""amount": "two""#, &["`amount` expects integer"]),
        (r#""amount": 2"#, r#""amount": {"input": "sum"}"#, &["earlier node", "`sum`"]),
        (r#""seed": 4"#, r#""seed": {"input": "x"}"#, &["`seed` must be a constant"]),
        (r#"["sum"], "args""#, r#"["x"], "args""#, &["`x` is already"]),
        (r#"["sum"], "nodes""#, r#"["sun"], "nodes""#, &["output `sun`"]),
        ("}]}", "}]", &["line 3"]),
    ] {
        assert_mentions(load(&good.replace(right, wrong)), words);
    }
}

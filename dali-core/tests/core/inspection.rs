//! Seeing inside a pipeline, and the limit on its size.

use super::*;

#[test]
fn a_profile_counts_each_operator_s_samples() {
    let graph = Graph::new();
    let sum = graph.source(Count::new()).apply(Add::new()).apply(Reverse::new());
    // Anything more would start on the next epoch.
    let builder = graph.pipeline(sum.clone()).prefetch(1).threads(1);
    let mut pipeline = builder.batch_size(4).profile(true).build().unwrap();
    epoch(&mut pipeline);
    let statistics = pipeline.statistics();
    assert_eq!((statistics.batches, statistics.samples), (3, 10));
    for name in ["count (", "add (", "reverse ("] {
        assert_eq!(
            statistics.steps.iter().find(|step| step.name.starts_with(name)).unwrap().samples,
            10
        );
    }
    assert_mentions(
        graph.pipeline(sum).build().unwrap().save_trace("unused.json"),
        &["profile(true)"],
    );
}

#[test]
fn explain_shows_what_runs_where() {
    let graph = Graph::new();
    let amount = graph.source(Draw::new()).named("amount");
    graph.source(Draw::new());
    let sum = graph
        .source(Count::new().len(3))
        .named("x")
        .apply(Add::new().amount(&amount))
        .named("a \"sum\"");
    let builder = graph.pipeline(sum.gpu().named("y"));
    let text = builder.explain().unwrap();
    let expected = "cpu  amount = draw()\ncpu  x = count(len=3)\ncpu  a \"sum\" = add(x, amount=amount)\ngpu  y = copy(a \"sum\")\noutputs: y\nnot run: draw (";
    assert!(text.starts_with(expected), "{text}");
    assert!(builder.explain_dot().unwrap().contains("n3 -> n4 [label=\"a \\\"sum\\\"\"]"));
}

#[test]
fn a_graph_past_the_limit_is_refused_and_depth_costs_no_stack() {
    let deep = || {
        let graph = Graph::new();
        let last =
            (0..100_000).fold(numbers(&graph, 1), |node, _| node.apply(Add::new().amount(2)));
        assert_mentions(graph.pipeline(last.clone()).build(), &["100001 nodes", "max_nodes"]);
        let mut limits = Limits::default();
        limits.max_nodes = 200_000;
        let mut pipeline = graph.pipeline(last).limits(limits).build().unwrap();
        assert_eq!(next(&mut pipeline), [200_000]);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(deep).unwrap().join().unwrap();
}

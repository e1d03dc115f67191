use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

#[test]
fn every_sample_comes_once_and_in_order_for_any_settings() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    for _ in 0..60 {
        let (count, size) = (random.random_range(0..70), random.random_range(1..12));
        let policy =
            [LastBatch::Partial, LastBatch::Drop, LastBatch::Pad][random.random_range(0..3)];
        let graph = Graph::new();
        let dawdle = map_samples("dawdle", |sample| {
            std::thread::sleep(Duration::from_micros(sample.random()?.below(100) as u64));
            Ok(Tensor::scalar(sample.input(0).item::<i32>()? + 100))
        });
        let output = numbers(&graph, count)
            .apply(dawdle)
            .apply(Reverse::new())
            .apply(Add::new())
            .apply(Reverse::new());
        let builder = graph.pipeline(output).batch_size(size).last_batch(policy);
        let mut pipeline = builder
            .threads(random.random_range(1..6))
            .prefetch(random.random_range(1..5))
            .build()
            .unwrap();

        let mut expected: Vec<Vec<i32>> =
            Vec::from_iter(101..101 + count).chunks(size).map(Vec::from).collect();
        match policy {
            LastBatch::Drop => expected.retain(|batch| batch.len() == size),
            LastBatch::Pad => expected.iter_mut().for_each(|batch| batch.resize(size, 100 + count)),
            _ => {}
        }
        assert_eq!([epoch(&mut pipeline), epoch(&mut pipeline)], [expected.clone(), expected]);
    }
}

#[test]
fn padding_is_marked() {
    let graph = Graph::new();
    let output = numbers(&graph, 2).apply(Add::new());
    let padded = graph
        .pipeline(output)
        .batch_size(3)
        .last_batch(LastBatch::Pad)
        .build()
        .unwrap()
        .run()
        .unwrap()
        .unwrap();
    let origins =
        padded.iter().map(|sample| (sample.origin().index(), sample.origin().is_padding()));
    assert_eq!(Vec::from_iter(origins), [(0, false), (1, false), (1, true)]);
}

#[test]
fn an_error_arrives_at_its_own_batch_and_the_pipeline_goes_on() {
    let graph = Graph::new();
    let (output, line) = (numbers(&graph, 20).apply(Add::new()), line!());
    let mut pipeline = graph.pipeline(output).batch_size(5).prefetch(4).build().unwrap();
    assert_eq!([next(&mut pipeline)[0], next(&mut pipeline)[0]], [1, 6]);
    let error = pipeline.run().unwrap_err();
    assert_eq!(
        error.to_string(),
        format!("add ({}:{line}), batch 2, sample 3:\n  13 is unlucky", file!())
    );
    assert_eq!(
        (error.kind(), error.operator(), error.batch(), error.sample()),
        (ErrorKind::Input, Some("add"), Some(2), Some(3))
    );
    assert_eq!(next(&mut pipeline), [16, 17, 18, 19, 20]);
}

#[test]
fn a_panic_becomes_an_error_and_the_first_sample_is_blamed() {
    let fragile = map_samples("fragile", |sample| {
        assert!(!(3..8).contains(&sample.input(0).item::<i32>()?), "too heavy");
        Ok(sample.input(0).clone())
    });
    assert_mentions(fragile.run(batch(&[0, 4])), &["fragile", "sample 1", "too heavy"]);
    let graph = Graph::new();
    let mut pipeline = graph
        .pipeline(numbers(&graph, 10).apply(fragile))
        .batch_size(8)
        .threads(4)
        .build()
        .unwrap();
    assert_eq!(
        assert_mentions(pipeline.run(), &["sample 3", "too heavy"]).kind(),
        ErrorKind::Panic
    );
    assert_eq!(next(&mut pipeline), [8, 9]);
}

#[test]
fn prefetch_runs_ahead_but_no_further_than_its_depth() {
    let (asked, requests) = mpsc::channel();
    let graph = Graph::new();
    let source = graph.source(ExternalSource::from_batch_fn(move |info| {
        _ = asked.send(info.index);
        Ok(Some(batch(&[0])))
    }));
    let mut pipeline = graph.pipeline(source).prefetch(3).build().unwrap();
    assert_eq!(Vec::from_iter(requests.iter().take(3)), [0, 1, 2]);
    next(&mut pipeline);
    assert_eq!(requests.recv(), Ok(3));
    assert!(requests.recv_timeout(Duration::from_millis(50)).is_err());
}

#[test]
fn unused_nodes_never_run() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let graph = Graph::new();
    let source = numbers(&graph, 3);
    let _unused = source.apply(map_samples("count", move |_| {
        Ok(Tensor::scalar(counter.fetch_add(1, Ordering::Relaxed) as i32))
    }));
    let _never_fed = graph.source(ExternalSource::fed("spare"));
    assert_eq!(epoch(&mut graph.pipeline(source).batch_size(3).build().unwrap()), [[0, 1, 2]]);
    assert_eq!(calls.load(Ordering::Relaxed), 0);
}

#[test]
fn dropping_in_mid_epoch_frees_all_that_the_threads_held() {
    let token = Arc::new(());
    let (in_source, in_operator) = (token.clone(), token.clone());
    let graph = Graph::new();
    let source = graph.source(ExternalSource::from_sample_fn(move |_| {
        Ok(Some(Tensor::scalar(Arc::strong_count(&in_source) as i32)))
    }));
    let output = source.apply(map_samples("hold", move |_| {
        Ok(Tensor::scalar(Arc::strong_count(&in_operator) as i32))
    }));
    let mut pipeline = graph.pipeline(output).batch_size(50).build().unwrap();
    let kept = pipeline.run().unwrap().unwrap();
    drop((pipeline, graph, source));
    assert_eq!((Arc::strong_count(&token), kept[49].item::<i32>().unwrap()), (1, 3));
}

#[test]
fn dropping_does_not_wait_for_a_blocked_source() {
    let (sender, receiver) = mpsc::channel::<Tensor>();
    let graph = Graph::new();
    let source = graph.source(ExternalSource::from_sample_fn(move |_| Ok(receiver.recv().ok())));
    let mut pipeline = graph.pipeline(source).build().unwrap();
    sender.send(Tensor::scalar(5)).unwrap();
    assert_eq!(next(&mut pipeline), [5]);
    drop(pipeline);
    drop(sender);
}

fn draws(seed: u64, batch_size: usize, wanted: usize, own_seed: i64) -> [Vec<i32>; 2] {
    let graph = Graph::new();
    let source = numbers(&graph, 12);
    let nodes = [(); 2].map(|()| source.apply(Draw::new().seed(own_seed)));
    let mut pipeline =
        graph.pipeline(nodes[wanted].clone()).batch_size(batch_size).seed(seed).build().unwrap();
    [epoch(&mut pipeline).concat(), epoch(&mut pipeline).concat()]
}

#[test]
fn random_values_depend_on_seed_node_epoch_and_sample_alone() {
    let [first, second] = draws(1, 5, 0, -1);
    assert_eq!(draws(1, 12, 0, -1), [first.clone(), second.clone()]);
    for other in [&second, &draws(2, 5, 0, -1)[0], &draws(1, 5, 1, -1)[0]] {
        assert!(first.iter().zip(other).all(|(a, b)| a != b));
    }
    assert_eq!(draws(1, 5, 0, 9), draws(2, 3, 1, 9));

    let mut generator = Generator::new(1);
    let eager = [4, 8].map(|size| {
        Draw::new().generate(&mut generator, size).unwrap().to_scalars::<i32>().unwrap()
    });
    assert_eq!(eager.concat(), first);
}

/// Users' seeds must keep their meaning in every release.
#[test]
fn the_random_stream_is_pinned() {
    assert_eq!(
        draws(1, 12, 0, -1).map(|epoch| epoch[..3].to_vec()),
        [[928022, 758477, 525987], [994760, 513669, 760206]]
    );
}

#[test]
fn a_very_deep_graph_does_not_overflow_the_stack() {
    let graph = Graph::new();
    let start = graph.source(ExternalSource::from_batches([batch(&[14])]));
    let end = (0..20_000).fold(start, |node, _| node.apply(Add::new()).apply(Reverse::new()));
    let mut limits = dali_core::Limits::default();
    limits.max_nodes = 50_000;
    assert_eq!(next(&mut graph.pipeline(end).limits(limits).build().unwrap()), [20_014]);
}

use std::sync::Mutex;

use super::*;

#[test]
fn the_last_short_batch_is_kept_and_reset_repeats_the_epoch() {
    let graph = Graph::new();
    let source = graph.source(ExternalSource::from_sample_fn(|at| {
        Ok((at.index < 5).then(|| Tensor::scalar(at.index as i32)))
    }));
    let mut pipeline = graph.pipeline(source).batch_size(2).build().unwrap();
    for _ in 0..2 {
        assert_eq!([(); 3].map(|()| next(&mut pipeline)), [vec![0, 1], vec![2, 3], vec![4]]);
        assert!(pipeline.run().unwrap().is_none() && pipeline.run().unwrap().is_none());
        pipeline.reset();
    }
}

#[test]
fn reset_in_mid_epoch_starts_the_next() {
    let graph = Graph::new();
    let source = graph.source(ExternalSource::from_sample_fn(|at| {
        Ok(Some(Tensor::scalar(100 * at.epoch as i32 + at.index as i32)))
    }));
    let mut pipeline = graph.pipeline(source).batch_size(2).build().unwrap();
    assert_eq!(next(&mut pipeline), [0, 1]);
    pipeline.reset();
    assert_eq!(next(&mut pipeline), [100, 101]);
}

#[test]
fn batches_may_vary_in_size_and_have_several_outputs() {
    let graph = Graph::new();
    let pairs = [3, 1, 2].map(|size| [batch(&vec![1; size]), batch(&vec![size as i32; size])]);
    let [ones, sizes] = graph.source(ExternalSource::from_batches(pairs));
    let mut pipeline =
        graph.pipeline(ones.apply(Add::new().amount(&sizes))).batch_size(3).build().unwrap();
    for _ in 0..2 {
        assert_eq!(epoch(&mut pipeline), [vec![4, 4, 4], vec![2], vec![3, 3]]);
    }
}

#[test]
fn a_failing_callback_spoils_only_its_own_batch() {
    let by_batch = ExternalSource::from_batch_fn(|at| match at.index as i32 {
        2 => Err(Error::user("disk on fire")),
        index => Ok(Some(batch(&[2 * index, 2 * index + 1]))),
    });
    let by_sample = ExternalSource::from_sample_fn(|at| {
        assert!(at.index != 5, "disk on fire");
        Ok(Some(Tensor::scalar(at.index as i32)))
    });
    for source in [by_batch, by_sample] {
        let graph = Graph::new();
        let sum = graph.source(source).apply(Add::new().amount(numbers(&graph, 99)));
        let mut pipeline = graph.pipeline(sum).batch_size(2).prefetch(4).build().unwrap();
        assert_eq!([next(&mut pipeline), next(&mut pipeline)], [[0, 2], [4, 6]]);
        assert_mentions(pipeline.run(), &["external_source", "batch 2", "disk on fire"]);
        assert_eq!(next(&mut pipeline), [12, 14]);
    }
}

#[test]
fn fed_sources_are_named_and_checked() {
    let graph = Graph::new();
    let [left, right] =
        ["left", "right"].map(|name| graph.source(ExternalSource::fed(name).dtype(DType::I32)));
    let mut pipeline =
        graph.pipeline(left.apply(Add::new().amount(&right))).batch_size(2).build().unwrap();
    assert_mentions(pipeline.feed_input("lift", batch(&[1])), &["lift", "`left`"]);
    assert_mentions(pipeline.feed_input("left", batch(&[1, 2, 3])), &["3 samples", "batch_size"]);
    assert_mentions(
        pipeline.feed_input("left", Batch::from_scalars([1u8]).unwrap()),
        &["dtype", "uint8"],
    );
    for values in [&[1, 2][..], &[3], &[4]] {
        pipeline.feed_input("left", batch(values)).unwrap();
    }
    assert_eq!(assert_mentions(pipeline.run(), &["`right`"]).kind(), ErrorKind::NotFed);
    for values in [&[10, 20][..], &[30, 31], &[40]] {
        pipeline.feed_input("right", batch(values)).unwrap();
    }
    assert_eq!(next(&mut pipeline), [11, 22]);
    assert_mentions(pipeline.run(), &["2 samples", "gave 1"]);
    pipeline.reset();
    assert_eq!(epoch(&mut pipeline), [[44]]);
}

#[test]
fn the_layout_comes_from_the_data_unless_one_is_given() {
    let data = Batch::from(Tensor::new(&[1, 2], &[1u8, 2]).unwrap().with_layout("HW").unwrap());
    let layout = |given: &str| {
        let graph = Graph::new();
        let source = graph.source(ExternalSource::from_batches([data.clone()]).layout(given));
        Ok(graph.pipeline(source).build()?.run()?.unwrap().layout())
    };
    assert_eq!([layout("").unwrap(), layout("ab").unwrap()], ["HW", "ab"]);
    assert_mentions(layout("HWC"), &["HWC", "has 2"]);
}

#[test]
fn one_pipeline_feeds_another() {
    let upstream = || {
        let graph = Graph::new();
        let samples = (1..4).map(|len| Tensor::new(&[len], &vec![7u8; len])?.with_layout("W"));
        graph
            .pipeline(graph.source(ExternalSource::from_samples(samples)))
            .batch_size(2)
            .build()
            .unwrap()
    };
    let expected: Vec<Batch> = upstream().epoch().map(Result::unwrap).collect();
    let downstream = |source| {
        let graph = Graph::new();
        graph.pipeline(graph.source::<ExternalSource>(source)).batch_size(2).build().unwrap()
    };
    let mut fed = downstream(ExternalSource::fed("x"));
    fed.feed_input("x", expected[0].clone()).unwrap();
    fed.feed_input("x", expected[1].to_vec()).unwrap();
    let inner = Mutex::new(upstream());
    for mut pipeline in
        [fed, downstream(ExternalSource::from_batch_fn(move |_| inner.lock().unwrap().run()))]
    {
        assert_eq!(pipeline.epoch().map(Result::unwrap).collect::<Vec<_>>(), expected);
    }
    assert_eq!(expected[1].layout(), "W");
}

#[test]
fn a_continuous_pipeline_fills_batches_across_epochs() {
    let graph = Graph::new();
    let mut pipeline =
        graph.pipeline(numbers(&graph, 3)).batch_size(4).continuous(true).build().unwrap();
    assert_eq!([next(&mut pipeline), next(&mut pipeline)], [[0, 1, 2, 0], [1, 2, 0, 1]]);
    assert!(
        graph
            .pipeline(numbers(&graph, 0))
            .continuous(true)
            .build()
            .unwrap()
            .run()
            .unwrap()
            .is_none()
    );
}

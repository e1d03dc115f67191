//! `max_bad_samples`.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::*;

#[test]
fn a_skipped_sample_leaves_every_output_and_is_reported_once() {
    let graph = Graph::new();
    let number = graph.source(Count::new().len(17).bad([1, 2]));
    let (reports, calls) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicUsize::new(0)));
    let (log, counter) = (reports.clone(), calls.clone());
    let counted = number.apply(map_samples("counted", move |sample| {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(sample.input(0).clone())
    }));
    let builder = graph
        .pipeline([counted, number.apply(Add::new())])
        .batch_size(6)
        .prefetch(1)
        .threads(1)
        .max_bad_samples(3);
    let mut pipeline = builder
        .on_skip(move |error| log.lock().unwrap().push(error.path().unwrap().display().to_string()))
        .build()
        .unwrap();
    for _ in 0..2 {
        let batches: Vec<_> = pipeline
            .epoch()
            .map(|step| step.unwrap().map(|batch| batch.to_scalars::<i32>().unwrap()))
            .collect();
        let expected = [vec![0, 3, 4, 5, 6, 7], vec![8, 9, 10, 11, 12, 14], vec![15, 16]];
        assert_eq!(
            batches,
            expected.map(|batch| [batch.clone(), batch.iter().map(|value| value + 1).collect()])
        );
    }
    assert_eq!(*reports.lock().unwrap(), ["1", "2", "13", "1", "2", "13"]);
    assert_eq!(
        calls.load(Ordering::Relaxed),
        30,
        "the good samples of a refilled batch are not computed again"
    );
}

#[test]
fn past_the_budget_a_bad_sample_is_an_error_again() {
    let mut pipeline =
        counting(Count::new().len(8).bad([1, 4])).batch_size(2).max_bad_samples(1).build().unwrap();
    assert_eq!(next(&mut pipeline), [0, 2]);
    assert_mentions(
        pipeline.run(),
        &["batch 1, sample 1 (4)", "unreadable", "`max_bad_samples` allows, 1"],
    );
    assert_eq!(next(&mut pipeline), [5, 6]);
}

#[test]
fn a_source_s_own_batches_get_shorter() {
    let graph = Graph::new();
    let sum = graph.source(ExternalSource::fed("x")).apply(Add::new());
    let mut pipeline =
        graph.pipeline(sum).batch_size(3).max_bad_samples(9).on_skip(|_| {}).build().unwrap();
    for values in [&[1, 13, 2][..], &[13, 13], &[3], &[4, 13]] {
        pipeline.feed_input("x", batch(values)).unwrap();
    }
    assert_eq!(epoch(&mut pipeline), [vec![2, 3], vec![4], vec![5]]);
}

#[test]
fn an_error_after_a_whole_batch_operator_is_not_skipped() {
    let graph = Graph::new();
    let sum = graph.source(Count::new().len(14)).apply(Reverse::new()).apply(Add::new());
    assert_mentions(
        graph.pipeline(sum).batch_size(14).max_bad_samples(9).build().unwrap().run(),
        &["unlucky"],
    );
}

#[test]
fn data_that_is_all_bad_is_an_error_and_no_hang() {
    let builder =
        || counting(Count::new().len(3).bad([0, 1, 2])).batch_size(2).max_bad_samples(u64::MAX);
    assert!(builder().build().unwrap().run().unwrap().is_none());
    assert_mentions(builder().continuous(true).build().unwrap().run(), &["unreadable"]);
    assert_mentions(builder().last_batch(LastBatch::Pad).build().unwrap().run(), &["unreadable"]);
}

#[test]
fn a_skip_counts_against_its_own_epoch_in_a_batch_that_spans_two() {
    for mut case in cases(100) {
        let (len, batch_size) = (case.within(2..=12), case.within(1..=30));
        let bad = case.within(0..=len - 1) as i32;
        let builder = counting(Count::new().len(len).bad([bad])).batch_size(batch_size);
        let mut pipeline = builder.continuous(true).max_bad_samples(1).build().unwrap();
        let good = (0..len as i32).filter(|&number| number != bad).cycle();
        assert!((0..8).flat_map(|_| next(&mut pipeline)).eq(good.take(8 * batch_size)));
    }
}

//! Every sample once, on any number of ranks and across any restart.

use std::collections::BTreeMap;

use super::*;

/// One run of a job: a pipeline for each rank.
struct Job(Vec<Pipeline<[Node; 2]>>);

/// How often each sample came, apart from padding, and the random value that came with it.
#[derive(Debug, Default)]
struct Seen(BTreeMap<i32, Vec<i32>>);

impl Job {
    fn new(ranks: usize, builder: impl Fn(usize) -> PipelineBuilder<[Node; 2]>) -> Self {
        Self((0..ranks).map(|rank| builder(rank).rank(rank, ranks).build().unwrap()).collect())
    }

    /// Takes a step on every rank, and returns how many had one.
    fn step(&mut self, seen: &mut Seen) -> usize {
        let steps: Vec<_> = self.0.iter_mut().filter_map(|rank| rank.run().unwrap()).collect();
        for (sample, draw) in steps.iter().flat_map(|[samples, draws]| samples.iter().zip(draws)) {
            if !sample.origin().is_padding() {
                seen.0.entry(sample.item().unwrap()).or_default().push(draw.item().unwrap());
            }
        }
        steps.len()
    }

    fn finish_epoch(&mut self, seen: &mut Seen) {
        while self.step(seen) > 0 {}
        self.0.iter_mut().for_each(Pipeline::reset);
    }

    /// What a loader saves: one rank's place, with the keys of all ranks' orders.
    fn checkpoint(&self, rank: usize) -> Checkpoint {
        let keys: Vec<_> = self.0.iter().map(|rank| rank.order_keys().unwrap().2).collect();
        let text = self.0[rank].checkpoint().unwrap().with_order_keys(&keys).to_json();
        Checkpoint::from_json(&text).unwrap()
    }
}

fn drawing(reader: Count) -> PipelineBuilder<[Node; 2]> {
    let graph = Graph::new();
    let number = graph.source(reader);
    graph.pipeline([number.clone(), number.apply(Draw::new())]).on_skip(|_| {}).threads(1)
}

#[test]
fn every_sample_comes_exactly_once_whatever_the_ranks_seeds_and_restarts() {
    let mut regrouped_in_mid_epoch = 0;
    for mut case in cases(400) {
        let (len, policy, seeds) = (case.within(1..=60), case.policy(), case.within(0..=2));
        let bad = if case.within(0..=2) == 0 { case.bad(len) } else { Vec::new() };
        if bad.len() == len {
            continue;
        }
        let reader = Count::new().len(len).bad(bad.clone());
        let reader = match case.within(0..=4) {
            0 => reader,
            1 => reader.shuffle_after_epoch(true),
            2 => reader.random_shuffle(true).stick_to_shard(true),
            3 => reader.weights(vec![1.0; len]),
            _ => reader.random_shuffle(true),
        };
        let mut story = format!("{reader:?} {policy:?}, seeds of kind {seeds}");
        let (mut saved, mut seen, mut epoch) = (None, Seen::default(), 0);
        let (mut ranks, mut batch_size) = (case.within(1..=5), case.within(1..=6));
        for _ in 0..5 {
            let mut job = Job::new(ranks, |rank| {
                let reader = reader.clone();
                let builder = drawing(if seeds == 2 { reader.seed(rank as i64) } else { reader })
                    .seed(if seeds == 1 { 12 + rank as u64 } else { 12 })
                    .batch_size(batch_size)
                    .last_batch(policy)
                    .max_bad_samples(bad.len() as u64);
                saved.iter().fold(builder, PipelineBuilder::resume)
            });
            let (steps, mut saver) = (case.within(0..=5), case.within(0..=ranks - 1));
            story += &format!("; {steps} steps of {batch_size} on {ranks}, saved by {saver}");
            for _ in 0..steps {
                let stepped = job.step(&mut seen);
                assert!(policy == LastBatch::Partial || stepped.is_multiple_of(ranks), "{story}");
                if stepped == ranks {
                    continue;
                }
                job.finish_epoch(&mut seen);
                let good = (0..len as i32).filter(|&index| !bad.contains(&index.into()));
                assert!(seen.0.values().all(|times| times.len() == 1), "{story}: {seen:?}");
                if policy == LastBatch::Drop {
                    let fewest = len.saturating_sub(bad.len() + 5 * 6);
                    assert!(seen.0.len() >= fewest, "{story}: {seen:?}");
                } else {
                    assert!(good.eq(seen.0.keys().copied()), "{story}: {seen:?}");
                }
                (seen, epoch) = (Seen::default(), epoch + 1);
            }
            saver = saver.min(ranks - 1);
            saved = Some(job.checkpoint(saver));
            assert_eq!(job.0[saver].current_epoch(), epoch, "{story}");
            let before = ranks;
            ranks = if case.flip() { ranks } else { case.within(1..=5) };
            if ranks != before {
                batch_size = case.within(1..=6);
                regrouped_in_mid_epoch += usize::from(!seen.0.is_empty());
            }
        }
    }
    assert!(regrouped_in_mid_epoch > 200, "{regrouped_in_mid_epoch}");
}

#[test]
fn the_rest_of_an_epoch_keeps_its_random_values_on_another_number_of_ranks() {
    let builder = || drawing(Count::new().len(40).random_shuffle(true)).batch_size(3);
    let (mut whole, mut broken) = (Seen::default(), Seen::default());
    Job::new(2, |_| builder()).finish_epoch(&mut whole);
    let mut first = Job::new(2, |_| builder());
    (0..2).for_each(|_| assert_eq!(first.step(&mut broken), 2));
    Job::new(3, |_| builder().resume(&first.checkpoint(1))).finish_epoch(&mut broken);
    assert_eq!(broken.0, whole.0);
}

#[test]
fn shards_with_other_seeds_have_other_orders_of_the_same_samples() {
    let reader = Count::new().len(400).random_shuffle(true).num_shards(4).shard_id(1);
    let two_epochs = |seed| {
        let mut pipeline = counting(reader.clone()).batch_size(100).seed(seed).build().unwrap();
        [epoch(&mut pipeline).concat(), epoch(&mut pipeline).concat()]
    };
    let (mut first, mut second) = (two_epochs(1), two_epochs(2));
    assert_ne!(first[0], second[0]);
    first.iter_mut().chain(&mut second).for_each(|samples| samples.sort());
    assert_eq!(first, second);
    assert_ne!(first[0], first[1], "each epoch deals anew");
}

#[test]
fn ranks_draw_other_numbers_for_an_external_source() {
    let draws = |rank| {
        let graph = Graph::new();
        let draw = numbers(&graph, 8).apply(Draw::new());
        next(&mut graph.pipeline(draw).batch_size(8).rank(rank, 2).build().unwrap())
    };
    assert_eq!(draws(1), draws(1));
    assert_ne!(draws(0), draws(1));
}

#[test]
fn what_cannot_be_divided_anew_is_refused() {
    let external = |ranks| {
        let graph = Graph::new();
        graph.pipeline(numbers(&graph, 8)).rank(0, ranks)
    };
    let mut first = external(2).build().unwrap();
    next(&mut first);
    assert_mentions(
        external(3).resume(&first.checkpoint().unwrap()).build(),
        &["external_source", "another number of ranks"],
    );

    let seeded = |rank: usize, ranks| {
        counting(Count::new().random_shuffle(true)).seed(rank as u64).rank(rank, ranks)
    };
    let mut first = seeded(0, 2).build().unwrap();
    next(&mut first);
    let checkpoint = first.checkpoint().unwrap();
    assert_mentions(seeded(1, 3).resume(&checkpoint).build(), &["the other ranks' seeds"]);
    assert_mentions(counting(Count::new()).rank(2, 2).build(), &["the rank is 2"]);
}

#[test]
fn readers_that_shuffle_after_each_epoch_stay_paired() {
    for shards in 1..=2 {
        let graph = Graph::new();
        let paired = || Count::new().len(30).shuffle_after_epoch(true).num_shards(shards);
        let outputs = [graph.source(paired()), graph.source(paired())];
        let mut pipeline = graph.pipeline(outputs).batch_size(30).seed(5).build().unwrap();
        let mut orders = Vec::new();
        for _ in 0..3 {
            let step = pipeline.epoch().last().unwrap().unwrap();
            let [left, right] = step.map(|batch| batch.to_scalars::<i32>().unwrap());
            assert!(left == right && !left.is_sorted() && !orders.contains(&left));
            orders.push(left);
        }
    }
}

#[test]
fn a_padding_reader_may_be_told_to_drop() {
    let builder = || counting(Count::new().pad_last_batch(true)).batch_size(4);
    assert_eq!(epoch(&mut builder().build().unwrap())[2], [8, 9, 9, 9]);
    assert_eq!(epoch(&mut builder().last_batch(LastBatch::Drop).build().unwrap()).len(), 2);
}

#[test]
fn set_epoch_goes_to_any_epoch_from_anywhere() {
    let mut pipeline = counting(Count::new().random_shuffle(true)).batch_size(3).build().unwrap();
    let epochs: Vec<_> = (0..4).map(|_| epoch(&mut pipeline)).collect();
    for wanted in [2, 2, 0, 3, 1] {
        pipeline.set_epoch(wanted).unwrap();
        assert_eq!(next(&mut pipeline), epochs[wanted as usize][0]);
    }
    assert_mentions(pipeline.set_epoch(u64::MAX), &["`epoch` must be at most"]);
}

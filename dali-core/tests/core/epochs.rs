//! Every sample once, in shards that keep in step.

use super::*;

#[test]
fn shards_are_disjoint_whole_and_in_step_whatever_is_bad() {
    for mut case in cases(400) {
        let (len, shards, batch_size) =
            (case.within(1..=40), case.within(1..=6), case.within(1..=7));
        let (policy, bad, epoch) = (case.policy(), case.bad(len), case.within(0..=9) as u64);
        let good: Vec<i32> =
            (0..len as i32).filter(|&index| !bad.contains(&index.into())).collect();
        if good.is_empty() {
            continue;
        }
        let reader = Count::new()
            .len(len)
            .bad(bad.clone())
            .num_shards(shards)
            .random_shuffle(case.flip())
            .stick_to_shard(case.flip());
        let context = format!("{reader:?} {policy:?} {batch_size}");
        let mut seen = Vec::new();
        for shard in 0..shards {
            let builder = counting(reader.clone().shard_id(shard))
                .batch_size(batch_size)
                .last_batch(policy)
                .start_epoch(epoch);
            let mut pipeline = builder
                .max_bad_samples(bad.len() as u64)
                .threads(case.within(1..=3))
                .prefetch(case.within(1..=4))
                .build()
                .unwrap();
            let promised = pipeline.epoch_batches().unwrap();
            let batches: Vec<Batch> =
                pipeline.epoch().map(|batch| batch.expect(&context)).collect();
            let steps = match policy {
                LastBatch::Drop => len / shards / batch_size,
                LastBatch::Pad => len.div_ceil(shards).div_ceil(batch_size),
                _ => (pipeline.epoch_size().unwrap() - pipeline.statistics().skipped as usize)
                    .div_ceil(batch_size),
            };
            assert_eq!(batches.len(), steps, "{context}");
            assert!(
                promised == steps || (policy == LastBatch::Partial && !bad.is_empty()),
                "{context}"
            );
            let full = batches.len().saturating_sub((policy == LastBatch::Partial).into());
            assert!(batches[..full].iter().all(|batch| batch.len() == batch_size), "{context}");

            let samples: Vec<&Tensor> = batches.iter().flatten().collect();
            assert!(samples.is_sorted_by_key(|sample| sample.origin().is_padding()), "{context}");
            for sample in samples {
                let (value, origin) = (sample.item::<i32>().unwrap(), sample.origin());
                assert_eq!(
                    (origin.index(), origin.path().unwrap().to_str().unwrap()),
                    (value as u64, &*value.to_string())
                );
                seen.extend((!origin.is_padding()).then_some(value));
            }
        }
        seen.sort();
        assert!(seen.windows(2).all(|pair| pair[0] < pair[1]), "{context}");
        assert!(policy == LastBatch::Drop || seen == good, "{context}");
    }
}

#[test]
fn any_epoch_can_be_the_first() {
    let builder = || counting(Count::new().len(30).random_shuffle(true)).batch_size(30);
    let mut from_zero = builder().build().unwrap();
    let epochs: Vec<_> = (0..4).map(|_| epoch(&mut from_zero)).collect();
    let mut later = builder().start_epoch(2).build().unwrap();
    assert_eq!([epoch(&mut later), epoch(&mut later)], epochs[2..]);
    assert!(epochs[2] != epochs[3] && later.current_epoch() == 3);
}

#[test]
fn a_sample_s_random_values_do_not_depend_on_the_shards() {
    let draws = |shard: usize, shards: usize| {
        let graph = Graph::new();
        let drawn =
            graph.source(Count::new().shard_id(shard).num_shards(shards)).apply(Draw::new());
        epoch(&mut graph.pipeline(drawn).batch_size(3).build().unwrap()).concat()
    };
    assert_eq!([draws(0, 3), draws(1, 3), draws(2, 3)].concat(), draws(0, 1));
}

#[test]
fn a_shard_can_stick_to_its_samples() {
    let reader =
        Count::new().len(40).num_shards(2).shard_id(1).random_shuffle(true).stick_to_shard(true);
    let mut pipeline = counting(reader).build().unwrap();
    let (first, second) = (epoch(&mut pipeline).concat(), epoch(&mut pipeline).concat());
    assert!(first != second && first.iter().chain(&second).all(|&value| value >= 20));
}

#[test]
fn weighted_epochs_have_each_sample_in_proportion() {
    for mut case in cases(50) {
        let weights: Vec<f32> = (0..case.within(1..=30))
            .map(|index| (case.within(0..=9) + usize::from(index == 0)) as f32)
            .collect();
        let (count, total) = (case.within(1..=200), weights.iter().sum::<f32>());
        let reader = Count::new()
            .len(weights.len())
            .weights(weights.clone())
            .samples_per_epoch(count)
            .num_shards(2);
        let shard = |shard: usize| {
            epoch(&mut counting(reader.clone().shard_id(shard)).batch_size(8).build().unwrap())
                .concat()
        };
        let drawn = [shard(0), shard(1)].concat();
        assert_eq!(drawn.len(), count);
        for (index, weight) in (0..).zip(weights) {
            let times = drawn.iter().filter(|&&value| value == index).count() as f32;
            assert!((times - weight / total * count as f32).abs() < 1.0);
        }
    }
}

#[test]
fn balanced_classes_come_equally_often() {
    let mut pipeline =
        counting(Count::new().len(1000).balance_classes(true)).batch_size(1000).build().unwrap();
    let (first, second) = (epoch(&mut pipeline).concat(), epoch(&mut pipeline).concat());
    assert_eq!(first.iter().filter(|&&value| value < 10).count(), 500);
    assert_ne!(first, second);
}

#[test]
fn sampling_that_makes_no_sense_is_refused() {
    for (reader, cause) in [
        (Count::new().shard_id(2).num_shards(2), "`shard_id` is 2"),
        (Count::new().num_shards(0), "`num_shards`"),
        (Count::new().weights([1, 2]), "has 2 values, but the data set has 10"),
        (Count::new().weights([0; 10]), "one must be above 0"),
        (Count::new().samples_per_epoch(5), "needs `weights`"),
        (Count::new().balance_classes(true).samples_per_epoch(1i64 << 50), "epoch is too long"),
    ] {
        assert_mentions(counting(reader).build(), &["count", cause]);
    }
    let graph = Graph::new();
    let readers = [graph.source(Count::new()), graph.source(Count::new().num_shards(2))];
    assert_mentions(graph.pipeline(readers).build(), &["shard 0 of 2", "pair up"]);
}

//! Resuming.

use super::*;

/// What `run` gave, with each sample's origin. At the end of an epoch, it starts the next.
fn step(pipeline: &mut Pipeline) -> String {
    match pipeline.run() {
        Ok(Some(batches)) => format!(
            "{:?}",
            batches.iter().flatten().map(|sample| (sample, sample.origin())).collect::<Vec<_>>()
        ),
        Ok(None) => {
            pipeline.reset();
            "the end".into()
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn a_resumed_pipeline_gives_what_the_first_would_have() {
    for mut case in cases(300) {
        let (len, shards, batch_size) =
            (case.within(1..=30), case.within(1..=3), case.within(1..=6));
        let reader = Count::new()
            .len(len)
            .bad(case.bad(len))
            .num_shards(shards)
            .shard_id(case.within(0..=shards - 1));
        let reader = reader.random_shuffle(case.flip()).balance_classes(case.within(0..=4) == 0);
        let (policy, budget, continuous, kind) =
            (case.policy(), case.within(0..=6) as u64, case.flip(), case.within(0..=4));
        let builder = || {
            let graph = Graph::new();
            let batches = || {
                ExternalSource::from_batches([
                    batch(&[1]),
                    batch(&vec![2; batch_size]),
                    batch(&[13]),
                    batch(&[3]),
                ])
            };
            let sources = match kind {
                0 => vec![numbers(&graph, 17)],
                1 => vec![graph.source(batches()), graph.source(reader.clone())],
                2 => vec![graph.source(reader.clone()), numbers(&graph, 11)],
                _ => vec![graph.source(reader.clone())],
            };
            let outputs = sources
                .iter()
                .map(|source| source.apply(Add::new()))
                .chain([graph.source(Draw::new())]);
            let builder = graph
                .pipeline(outputs.collect::<Vec<_>>())
                .batch_size(batch_size)
                .last_batch(policy);
            builder.continuous(continuous).max_bad_samples(budget).on_skip(|_| {})
        };
        let mut first = builder().prefetch(case.within(1..=5)).threads(1).build().unwrap();
        (0..case.within(0..=20)).for_each(|_| drop(step(&mut first)));
        let checkpoint = Checkpoint::from_json(&first.checkpoint().unwrap().to_json()).unwrap();
        let mut second = builder().threads(3).resume(&checkpoint).build().unwrap();
        for _ in 0..25 {
            assert_eq!(step(&mut second), step(&mut first), "{reader:?} {checkpoint:?}");
        }
        assert_eq!(second.checkpoint().unwrap(), first.checkpoint().unwrap());
    }
}

#[test]
fn after_the_end_of_an_epoch_comes_the_next() {
    let builder = || counting(Count::new().random_shuffle(true)).batch_size(4);
    let mut first = builder().build().unwrap();
    epoch(&mut first);
    let checkpoint = first.checkpoint().unwrap();
    assert_eq!(
        (checkpoint.epoch(), checkpoint.total_batches(), checkpoint.total_samples()),
        (1, 3, 10)
    );
    assert_eq!(epoch(&mut builder().resume(&checkpoint).build().unwrap()), epoch(&mut first));
}

#[test]
fn a_checkpoint_of_another_pipeline_is_refused_with_what_differs() {
    let adding = |reader: Count, add: Add| {
        let graph = Graph::new();
        graph.pipeline(graph.source(reader).apply(add))
    };
    let same = || adding(Count::new(), Add::new());
    let checkpoint = same().build().unwrap().checkpoint().unwrap();
    for (other, difference) in [
        (same().batch_size(2), "`batch_size` was 1, and is 2"),
        (same().seed(5), "`seed` was 0, and is 5"),
        (adding(Count::new().len(11), Add::new()), "the number of samples was 10, and is 11"),
        (adding(Count::new().num_shards(2), Add::new()), "`num_shards` was not given, and is 2"),
        (adding(Count::new(), Add::new().amount(2)), "node 1 (add): `amount`"),
        (counting(Count::new()), "node 1 was add, and is not given"),
    ] {
        assert_eq!(
            assert_mentions(other.resume(&checkpoint).build(), &[difference]).kind(),
            ErrorKind::Checkpoint
        );
    }
    assert!(same().threads(5).prefetch(9).max_bad_samples(3).resume(&checkpoint).build().is_ok());
}

#[test]
fn a_damaged_checkpoint_never_panics() {
    let builder = |ranks| {
        counting(Count::new().random_shuffle(true))
            .batch_size(3)
            .last_batch(LastBatch::Pad)
            .threads(1)
            .rank(0, ranks)
    };
    let mut pipeline = builder(2).build().unwrap();
    next(&mut pipeline);
    // This one holds what was left of the epoch too.
    let pipeline = builder(3).resume(&pipeline.checkpoint().unwrap()).build().unwrap();
    let (text, mut refused) = (pipeline.checkpoint().unwrap().to_json(), 0);
    assert_mentions(
        Checkpoint::from_json(&text.replace("\"version\": 2", "\"version\": 3")),
        &["version 3"],
    );
    let is_number =
        |at: &usize| text[..*at].ends_with(' ') && text.as_bytes()[*at].is_ascii_digit();
    let numbers: Vec<usize> = (0..text.len()).filter(is_number).collect();
    for mut case in cases(2000) {
        let mut text = text.clone();
        let anywhere = case.within(0..=text.len() - 1);
        let at = if case.flip() { numbers[case.within(0..=numbers.len() - 1)] } else { anywhere };
        text.replace_range(
            at..=at,
            ["", "0", "9", "99", "-1", "18446744073709551615", "4611686018427387904", "]", "\""]
                [case.within(0..=8)],
        );
        match Checkpoint::from_json(&text)
            .and_then(|checkpoint| builder(case.within(1..=4)).resume(&checkpoint).build())
        {
            Ok(mut resumed) => (0..2).for_each(|_| assert!(epoch(&mut resumed).len() <= 4)),
            Err(error) => refused += usize::from(error.kind() == ErrorKind::Checkpoint),
        }
    }
    assert!(refused > 1000, "{refused}");
}

//! Branches and chains.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

fn numbers(graph: &Graph, count: i32) -> Node {
    graph.source(ExternalSource::from_samples((0..count).map(Tensor::scalar).collect::<Vec<_>>()))
}

fn values(builder: dali_ops::PipelineBuilder<Node>) -> Result<Vec<i32>> {
    builder
        .build()?
        .epoch()
        .map(|batch| batch?.to_scalars())
        .collect::<Result<Vec<_>>>()
        .map(|batches| batches.concat())
}

#[test]
fn nested_branches_compute_only_their_own_samples() {
    for batch_size in [1, 4, 12] {
        let (graph, calls) = (Graph::new(), Arc::new(AtomicUsize::new(0)));
        let (x, counter) = (numbers(&graph, 12), calls.clone());
        let count = map_samples("count", move |sample| {
            counter.fetch_add(1, Ordering::Relaxed);
            Ok(sample.input(0).clone())
        });
        // 60 over 0 would be an error.
        let y = x.if_else(
            || {
                (&x % 3).switch(3, |rest| {
                    if rest == 1 {
                        graph.constant(60).idiv(x.apply(count.clone()))
                    } else {
                        &x * rest as i32
                    }
                })
            },
            || graph.constant(-1),
        );
        assert_eq!(
            values(graph.pipeline(y).batch_size(batch_size)).unwrap(),
            [-1, 60, 4, 0, 15, 10, 0, 8, 16, 0, 6, 22]
        );
        assert_eq!(calls.load(Ordering::Relaxed), 4);
    }
}

#[test]
fn a_whole_batch_operator_in_a_branch_sees_its_samples_and_a_file_keeps_branches() {
    let graph = Graph::new();
    let x = numbers(&graph, 5);
    let y = (&x % 2).if_else(|| x.apply(PermuteBatch::new().indices([1, 0])), || x.clone());
    assert_eq!(values(graph.pipeline(y).batch_size(5)).unwrap(), [0, 3, 2, 1, 4]);

    let graph = Graph::new();
    let negated = graph.constant(1).apply(with_probability(0.25, Function::Neg));
    let builder = graph
        .pipeline(vec![negated.apply(one_of([Function::Abs.into_op(), Compose::new().into_op()]))])
        .batch_size(4000);
    let reloaded = PipelineFile::from_json(&builder.to_file().unwrap().to_json())
        .unwrap()
        .wire(&registry())
        .unwrap();
    let [first, second] = [builder, reloaded].map(|builder| {
        builder.build().unwrap().run().unwrap().unwrap()[0].to_scalars::<i32>().unwrap()
    });
    assert_eq!(first, second);
    assert!((420..580).contains(&first.iter().filter(|&&sign| sign < 0).count()));
}

#[test]
fn mismatched_branches_are_refused() {
    let attempt = |wire: fn(&Node, &Node) -> Node| {
        let graph = Graph::new();
        let image = graph
            .source(ExternalSource::fed("files"))
            .apply(DecodeImage::new())
            .apply(Resize::new().size(8));
        graph.pipeline(wire(&graph.source(CoinFlip::new()), &image)).build()
    };
    assert_mentions(
        attempt(|flip, image| {
            flip.if_else(|| image.apply(CropMirrorNormalize::new()), || image.clone())
        }),
        &["uint8", "float32", "control.rs"],
    );
    assert_mentions(
        attempt(|flip, image| {
            flip.if_else(|| vec![image.clone(); 2], || vec![image.clone()]).remove(0)
        }),
        &["numbers of outputs"],
    );
    let leak = |flip: &Node, image: &Node| {
        let mut leaked = None;
        drop(flip.if_else(|| leaked.insert(image + 1).clone(), || image + 2));
        leaked.unwrap()
    };
    assert_mentions(attempt(leak), &["inside a branch"]);

    let graph = Graph::new();
    let x = numbers(&graph, 3);
    assert_mentions(
        values(graph.pipeline(x.switch(2, |_| x.clone())).batch_size(3)),
        &["sample 2", "`choice` is 2"],
    );
}

#[test]
fn a_chain_is_its_operators_in_turn() {
    let images =
        random_batch(1).samples(3).shape([9..=30, 9..=30, 3..=3]).layout("HWC").make::<u8>();
    let (resize, blur) = (Resize::new().size(8), GaussianBlur::new().sigma(1));
    let chain = Compose::new().then(resize.clone()).then(Compose::new().then(blur.clone()));
    assert_eq!(chain.run(&images).unwrap(), blur.run(resize.run(&images).unwrap()).unwrap());
    dali_test_utils::compare_eager_with_pipeline(chain.clone(), std::slice::from_ref(&images))
        .reloaded(registry())
        .assert();

    let random = chain.then(RandomResizedCrop::new().size(4));
    assert_mentions(random.run(&images), &["random_resized_crop", "Generator"]);
    let mut generator = Generator::new(0);
    assert_ne!(
        random.run_with(&mut generator, &images).unwrap(),
        random.run_with(&mut generator, &images).unwrap()
    );
}

#[test]
fn a_permutation_in_a_branch_orders_that_branch_s_samples() {
    let graph = Graph::new();
    let number =
        graph.source(ExternalSource::from_batches(vec![Batch::from_scalars(0..6).unwrap()]));
    let choice = graph.source(ExternalSource::from_batches(vec![
        Batch::from_scalars([0, 1, 0, 0, 1, 0]).unwrap(),
    ]));
    let swapped = choice.switch(2, |branch| match branch {
        0 => number.clone(),
        _ => number.apply(
            PermuteBatch::new()
                .indices(graph.source(BatchPermutation::new().no_fixed_points(true))),
        ),
    });
    let batch = graph.pipeline(swapped).batch_size(6).build().unwrap().run().unwrap().unwrap();
    assert_eq!(batch.to_scalars::<i32>().unwrap(), [0, 4, 2, 3, 1, 5]);
}

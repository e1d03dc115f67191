//! Outputs that the user's streams still read when they are dropped.

use std::sync::Arc;

use super::super::pipelines::Lender;
use super::*;

/// A user's stream. The simulator runs its work only when something waits for it, or keeps asking.
struct Consumer {
    stream: usize,
    copies: Vec<(Buffer, Vec<u8>)>,
}

impl Consumer {
    fn new() -> Self {
        let (mut context, mut stream) = (0, 0);
        let statuses = [
            driver::<extern "C" fn(&mut usize, i32) -> u32>("cuDevicePrimaryCtxRetain")(
                &mut context,
                0,
            ),
            driver::<extern "C" fn(usize) -> u32>("cuCtxPushCurrent_v2")(context),
            driver::<extern "C" fn(&mut usize, u32) -> u32>("cuStreamCreate")(&mut stream, 1),
        ];
        assert_eq!(statuses, [0; 3]);
        Self { stream, copies: Vec::new() }
    }

    /// Queues a read of `tensor`, which should find `expected`.
    fn read(&mut self, tensor: &Tensor, expected: &Tensor) {
        let expected = expected.bytes().unwrap().to_vec();
        let mut target = gpu().default_pinned_pool().allocate(expected.len()).unwrap();
        target.write(0, &vec![0; expected.len()]).unwrap();
        let copy = driver::<extern "C" fn(u64, u64, usize, usize) -> u32>("cuMemcpyDtoHAsync_v2");
        assert_eq!(copy(target.address(), tensor.address(), expected.len(), self.stream), 0);
        // SAFETY: the stream is GPU 0's, and is never destroyed.
        unsafe { tensor.keep_for_stream(self.stream) };
        self.copies.push((target, expected));
    }

    /// For each read, whether it has found what it should.
    fn outcomes(&self) -> Vec<bool> {
        let has_arrived = |(target, expected): &(Buffer, Vec<u8>)| {
            let mut found = vec![0; expected.len()];
            target.read(0, &mut found).is_ok() && found == *expected
        };
        self.copies.iter().map(has_arrived).collect()
    }
}

fn numbers(first: i32) -> Batch {
    sample(&[1000], "", &Vec::from_iter(first..first + 1000))
}

fn counting() -> dali_ops::PipelineBuilder<Node> {
    let graph = Graph::new();
    let source = graph.source(ExternalSource::from_batches(Vec::from_iter((1..=20).map(numbers))));
    graph.pipeline(source.gpu())
}

#[test]
fn a_loop_never_waits_for_the_user_s_stream_and_recycles_nothing_early() {
    alone(|| {
        let (mut consumer, mut pipeline) = (Consumer::new(), counting().build().unwrap());
        let [waits] = counted(["StreamSync"], || {
            for (batch, first) in pipeline.epoch().zip(1..) {
                consumer.read(&batch.unwrap()[0], &numbers(first)[0]);
            }
        });
        drop(pipeline);
        assert_eq!((waits, consumer.outcomes()), (0, vec![true; 20]));
    });
}

#[test]
fn a_drop_waits_for_nothing_and_a_full_pool_waits_for_the_reader() {
    alone(|| {
        let (mut consumer, pool) =
            (Consumer::new(), MemoryPool::growing(gpu(), MemoryKind::Device, 4096));
        let mut buffer = pool.allocate(4000).unwrap();
        buffer.write(0, numbers(1)[0].bytes().unwrap()).unwrap();
        let tensor = buffer.into_tensor(DType::I32, &[1000]).unwrap();
        consumer.read(&tensor, &numbers(1)[0]);
        assert_eq!(counted(["StreamSync", "EventSync", "DeviceSync"], || drop(tensor)), [0; 3]);
        assert_eq!(consumer.outcomes(), [false]);
        assert_eq!(counted(["EventSync"], || drop(pool.allocate(4000).unwrap())), [1]);
        assert_eq!(consumer.outcomes(), [true]);
    });
}

#[test]
fn a_host_that_is_far_ahead_waits_and_does_not_grow_the_pool() {
    alone(|| {
        let (mut consumer, pool) = (Consumer::new(), pools()[0].clone());
        let held: Vec<_> = (0..4).map(|_| pool.allocate(2 << 20).unwrap()).collect();
        for buffer in held {
            let tensor = buffer.into_tensor(DType::U8, &[2 << 20]).unwrap();
            consumer.read(&tensor, &numbers(0)[0]);
        }
        assert_eq!(counted(["Allocation"], || drop(pool.allocate(2 << 20).unwrap())), [0]);
    });
}

#[test]
fn an_allocator_gets_an_output_back_only_after_the_user_s_stream() {
    alone(|| {
        for outlives_pipeline in [false, true] {
            let (mut consumer, lender) = (Consumer::new(), Arc::new(Lender::default()));
            let mut pipeline = counting().allocator(lender.clone()).build().unwrap();
            let batch = pipeline.run().unwrap().unwrap();
            consumer.read(&batch[0], &numbers(1)[0]);
            if outlives_pipeline {
                drop((pipeline, batch));
            } else {
                assert_eq!(counted(["StreamSync"], || drop(batch)), [0]);
                drop(pipeline);
            }
            assert_eq!((consumer.outcomes(), *lender.balance.lock().unwrap()), (vec![true], 0));
        }
    });
}

#[test]
fn no_output_is_in_pinned_memory() {
    let attribute = driver::<extern "C" fn(&mut u32, u32, u64) -> u32>("cuPointerGetAttribute");
    let is_known = |address| attribute(&mut 0, 2, address) == 0;
    assert!(is_known(gpu().default_pinned_pool().allocate(1).unwrap().address()));
    for shape in [5..=5, 1..=9] {
        let (graph, input) = (Graph::new(), random_batch(1).shape([shape]).make::<u8>());
        let made = graph.source(ExternalSource::from_batches(vec![input.clone()]));
        let made = made.apply(Cast::new().dtype(DType::I16));
        let outputs = [made.gpu().cpu(), made.clone(), made.apply(ExpandDims::new().axes([0]))];
        let outputs =
            graph.pipeline(outputs).batch_size(4).build().unwrap().run().unwrap().unwrap();
        assert_eq!(outputs[0], outputs[1]);
        assert!(!outputs.iter().flatten().any(|sample| is_known(sample.address())));
    }
}

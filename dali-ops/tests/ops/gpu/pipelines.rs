//! Graphs with nodes on the GPU.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use dali_ops::{Buffer, DeviceAllocator};

use super::*;

#[test]
fn training_matches_the_cpu_with_flat_memory() {
    let [pool, pinned] = pools();
    let mut on_gpu =
        training(true).memory_pool(pool.clone()).memory_pool(pinned.clone()).build().unwrap();
    let mut on_cpu = training(false).build().unwrap();
    let mut reserved = Vec::new();
    for _ in 0..200 {
        let ([images, targets], [expected, classes]) =
            (on_gpu.run().unwrap().unwrap(), on_cpu.run().unwrap().unwrap());
        assert_eq!([images.device(), targets.device()], [Some(gpu()); 2]);
        check_batch(&images, &expected).max_error(1e-5).layout("CHW").assert();
        check_batch(&targets, &classes).assert();
        reserved.push([&pool, &pinned].map(|pool| pool.statistics().reserved));
    }
    println!("bytes reserved on the device and pinned: {:?}", reserved[199]);
    // The pools grow until they have seen the largest images.
    assert_eq!(reserved[199], reserved[99]);
    drop(on_gpu);
    assert_eq!([&pool, &pinned].map(|pool| pool.statistics().in_use), [0, 0]);
}

#[test]
fn data_moves_anywhere_in_a_graph_and_its_file() {
    let input = random_batch(1).layout("HWC").make::<u8>();
    let (blur, cast) = (GaussianBlur::new().sigma(1), Cast::new().dtype(DType::F32));
    let graph = Graph::new();
    let image = graph.source(ExternalSource::fed("x"));
    let back = image.gpu().apply(blur.clone()).cpu().apply(cast.clone());
    // One input on the GPU takes the operator there.
    let joined = graph.apply(Cat::new(), [back.gpu().gpu(), image.cpu().apply(cast.clone())]);
    let builder = graph.pipeline(vec![back, joined]).batch_size(4);
    let reloaded = PipelineFile::from_json(&builder.to_file().unwrap().to_json())
        .unwrap()
        .wire(&registry())
        .unwrap();

    let blurred = cast.run(blur.run(input.gpu().unwrap()).unwrap().cpu().unwrap()).unwrap();
    let expected =
        vec![blurred.clone(), Cat::new().run([&blurred, &cast.run(&input).unwrap()]).unwrap()];
    for mut pipeline in [builder, reloaded].map(|builder| builder.build().unwrap()) {
        for fed in [input.clone(), input.gpu().unwrap()] {
            pipeline.feed_input("x", fed).unwrap();
            let outputs = pipeline.run().unwrap().unwrap();
            assert_eq!([outputs[0].device(), outputs[1].device()], [None, Some(gpu())]);
            assert_eq!(outputs, expected);
        }
    }
}

#[test]
fn a_source_gives_device_batches_with_no_copy() {
    let input = random_batch(1).make::<u8>().gpu().unwrap();
    let graph = Graph::new();
    let source = graph.source(ExternalSource::from_batches(vec![input.clone()]));
    let output =
        graph.pipeline(source.gpu()).batch_size(4).build().unwrap().run().unwrap().unwrap();
    assert_eq!(output[3].address(), input[3].address());
}

#[test]
fn a_permuted_output_is_one_block() {
    let input = Batch::from_scalars([10i16, 20, 30]).unwrap().gpu().unwrap();
    let output = PermuteBatch::new().indices([2, 0, 0]).run(&input).unwrap();
    assert_eq!(output.cpu().unwrap().to_scalars::<i16>().unwrap(), [30, 10, 10]);
    assert_eq!(output[2].address(), output[0].address() + 4);
}

#[test]
fn a_fault_on_the_device_arrives_at_its_own_batch() {
    for downloads in [false, true] {
        let graph = Graph::new();
        let labels = [0, 1, 2, 9, 1, 0].map(Tensor::scalar);
        let encoded = graph
            .source(ExternalSource::from_samples(labels.to_vec()))
            .gpu()
            .apply(OneHot::new().num_classes(3));
        let output = if downloads { encoded.cpu() } else { encoded };
        let mut pipeline = graph.pipeline(output).batch_size(2).build().unwrap();
        assert!(pipeline.run().unwrap().is_some());
        assert_mentions(pipeline.run(), &["one_hot", "batch 1, sample 1", "label 9"]);
        check_batch(
            &pipeline.run().unwrap().unwrap(),
            &dali_ops::ndarray::array![[0f32, 1.0, 0.0], [1.0, 0.0, 0.0]],
        )
        .assert();
    }
}

#[test]
fn what_cannot_be_on_the_gpu_is_refused_at_build() {
    let graph = Graph::new();
    let input = graph.source(ExternalSource::fed("x")).gpu();
    let closure = input.apply(map_samples("mine", |sample| Ok(sample.input(0).clone())));
    assert_mentions(graph.pipeline(closure).build(), &["mine", "does not run on the GPU"]);
    assert_mentions(
        graph.pipeline(input.apply(GaussianBlur::new().sigma(&input))).build(),
        &["`sigma` is on the GPU"],
    );
}

#[test]
fn a_batch_over_the_budget_fails_alone() {
    let graph = Graph::new();
    let source =
        ExternalSource::from_batches([100, 100_000, 100].map(|len| zeros(&[len], "")).to_vec());
    let output = graph.source(source).gpu().apply(Cast::new().dtype(DType::F32));
    let pool = MemoryPool::reserve(gpu(), MemoryKind::Device, 200_000).unwrap();
    let mut pipeline = graph.pipeline(output).memory_pool(pool).build().unwrap();
    assert!(pipeline.run().is_ok());
    assert_eq!(
        assert_mentions(pipeline.run(), &["cast", "batch 1", "has no room"]).kind(),
        ErrorKind::Memory
    );
    assert_eq!(pipeline.run().unwrap().unwrap()[0].len(), 100);
}

/// Lends buffers of the default pool, and counts how many came back.
#[derive(Default)]
pub struct Lender {
    pub lent: Mutex<HashMap<u64, Buffer>>,
    /// Every call of `allocate` as +1, and of `free` as -1.
    pub balance: Mutex<i64>,
}

#[allow(unsafe_code)]
// SAFETY: each buffer is new, and is kept until it is freed.
unsafe impl DeviceAllocator for Lender {
    fn allocate(&self, len: usize, device: Device, stream: usize) -> Result<u64> {
        assert_ne!(stream, 0);
        let buffer = device.default_pool().allocate(len)?;
        *self.balance.lock().unwrap() += 1;
        Ok(*self.lent.lock().unwrap().entry(buffer.address()).insert_entry(buffer).key())
    }

    fn free(&self, address: u64, _: usize, _: Device) {
        *self.balance.lock().unwrap() -= 1;
        self.lent.lock().unwrap().remove(&address);
    }
}

#[test]
fn a_user_s_allocator_owns_the_outputs_and_gets_each_back_once() {
    let lender = Arc::new(Lender::default());
    let mut pipeline = training(true).allocator(lender.clone()).build().unwrap();
    let [images, _] = pipeline.epoch().nth(4).unwrap().unwrap();
    let (address, last_user) = (images[0].address(), images[1].clone());
    drop((pipeline, images));
    assert_eq!(lender.lent.lock().unwrap().keys().collect::<Vec<_>>(), [&address]);
    drop(last_user);
    assert_eq!((lender.lent.lock().unwrap().len(), *lender.balance.lock().unwrap()), (0, 0));
}

#[test]
fn batches_beyond_prefetch_take_no_device_memory() {
    let (graph, lender) = (Graph::new(), Arc::new(Lender::default()));
    let (report, reports) = std::sync::mpsc::channel();
    let made = graph.source(Uniform::new()).apply(map_samples("report", move |sample| {
        _ = report.send(());
        Ok(sample.input(0).clone())
    }));
    let builder = graph.pipeline(made.gpu().apply(Cast::new().dtype(DType::F16)));
    let mut pipeline = builder.threads(4).allocator(lender.clone()).build().unwrap();
    // Two of `prefetch`, and two for each other thread.
    (0..8).for_each(|_| reports.recv_timeout(std::time::Duration::from_secs(20)).unwrap());
    assert!(*lender.balance.lock().unwrap() <= 2);
    assert_eq!(pipeline.epoch().take(20).flatten().count(), 20);
}

#[test]
fn a_limit_is_a_budget_too() {
    let mut limits = dali_ops::Limits::default();
    limits.max_gpu_bytes = Some(1000);
    let file = training(true).limits(limits).to_file().unwrap().to_json();
    let builder = PipelineFile::from_json(&file).unwrap().wire(&registry()).unwrap();
    assert_mentions(builder.build().unwrap().run(), &["has no room", "of its 1000"]);
}

#[test]
fn a_fault_in_a_branch_names_its_own_sample() {
    let graph = Graph::new();
    let labels =
        graph.source(ExternalSource::from_samples([0, 0, 1, 9].map(Tensor::scalar).to_vec()));
    let encode = |classes| labels.gpu().apply(OneHot::new().num_classes(classes)).cpu();
    let output = labels.if_else(|| encode(3), || encode(2));
    assert_mentions(
        graph.pipeline(output).batch_size(4).build().unwrap().run(),
        &["sample 3", "label 9"],
    );
}

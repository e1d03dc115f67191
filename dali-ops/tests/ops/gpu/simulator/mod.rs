//! What only the simulator can show.
#![allow(unsafe_code)]

mod compilers;
mod costs;
mod hand_over;

use std::process::Command;

use dali_ops::Buffer;

use super::*;

/// A function of the driver, whose type is `F`.
fn driver<F: Copy>(name: &str) -> F {
    assert!(gpu().name().contains("simulator"), "run this test through scripts/with-cuda-sim");
    // SAFETY: the library is loaded already, and each caller states the function's signature.
    unsafe { *libloading::Library::new("libcuda.so").unwrap().get::<F>(name).unwrap() }
}

fn count(what: &str) -> u64 {
    driver::<extern "C" fn() -> u64>(&format!("daliSim{what}Count"))()
}

/// How much each of the driver's counts rises during `work`.
fn counted<const N: usize>(names: [&str; N], work: impl FnOnce()) -> [u64; N] {
    let before = names.map(count);
    work();
    std::array::from_fn(|place| count(names[place]) - before[place])
}

fn bytes_in_use() -> u64 {
    driver::<extern "C" fn(i32) -> u64>("daliSimBytesInUse")(0)
}

/// Runs `test` in a process of its own, since the driver's counts are the whole process's.
fn alone(test: impl FnOnce()) {
    alone_with(|_| {}, test);
}

fn alone_with(prepare: impl FnOnce(&mut Command), test: impl FnOnce()) {
    const MARK: &str = "DALI_TEST_IS_ALONE";
    if std::env::var_os(MARK).is_some() {
        return test();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    prepare(command.args([&name, "--exact", "--test-threads=2"]).env(MARK, "1"));
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

#[test]
fn a_growable_buffer_reuses_freed_blocks() {
    alone(|| {
        drop(Buffer::growable(gpu(), 6 << 20, 8 << 20).unwrap());
        let before = (count("Allocation"), bytes_in_use());
        let _second = Buffer::growable(gpu(), 5 << 20, 64 << 20).unwrap();
        assert_eq!((count("Allocation"), bytes_in_use()), before);
    });
}

#[test]
fn running_out_of_memory_is_an_error_that_passes() {
    let fail_next = driver::<extern "C" fn(u32)>("daliSimFailAllocations");
    for pool in pools() {
        fail_next(2);
        assert_eq!(
            assert_mentions(pool.allocate(10), &["out of memory"]).kind(),
            ErrorKind::Memory
        );
        assert_eq!((pool.allocate(10).unwrap().len(), pool.statistics().peak), (10, 10));
    }
}

#[test]
fn work_stays_on_its_own_device() {
    let second = Device::new(1).unwrap();
    assert_eq!(Device::with_capability(8, 6).unwrap(), [gpu()]);
    let input = random_batch(1).make::<u8>();
    let (here, there) = (input.gpu().unwrap(), input.gpu().unwrap().to_device(second).unwrap());
    let joined = Cat::new().run([&there, &input]).unwrap();
    assert_eq!(
        (joined.device(), joined),
        (Some(second), Cat::new().run([&input, &input]).unwrap())
    );
    assert_mentions(Cat::new().run([&here, &there]), &["is on GPU 1", "work is on GPU 0"]);
    assert_eq!(
        training(true).device(second).build().unwrap().run().unwrap().unwrap()[0].device(),
        Some(second)
    );
    assert_mentions(
        training(true).device(second).memory_pool(pools()[0].clone()).build(),
        &["cannot use the device pool of GPU 0"],
    );
}

#[test]
fn the_current_device_is_the_default_and_no_other_gets_a_context() {
    alone(|| {
        let (mut context, second) = (0, Device::new(1).unwrap());
        assert_eq!(Device::current().unwrap(), gpu());
        driver::<extern "C" fn(&mut usize, i32) -> u32>("cuDevicePrimaryCtxRetain")(
            &mut context,
            1,
        );
        driver::<extern "C" fn(usize) -> u32>("cuCtxSetCurrent")(context);
        let [images, _] = training(true).build().unwrap().run().unwrap().unwrap();
        let uploaded = zeros(&[3], "").gpu().unwrap();
        // No node of this graph is on a GPU, but its output must be gathered there.
        let graph = Graph::new();
        let twice = Batch::new([uploaded[0].clone(), uploaded[0].clone()]).unwrap();
        let passed = graph.source(ExternalSource::from_batches(vec![twice]));
        let passed = graph.pipeline(passed).batch_size(2).build().unwrap().run().unwrap().unwrap();
        assert_eq!([images, uploaded, passed].map(|it| it.device()), [Some(second); 3]);

        let state =
            driver::<extern "C" fn(i32, &mut u32, &mut i32) -> u32>("cuDevicePrimaryCtxGetState");
        let mut active = [-1; 2];
        (0..2).for_each(|device| _ = state(device, &mut 0, &mut active[device as usize]));
        assert_eq!(active, [0, 1]);
    });
}

#[test]
fn memory_is_flat_in_the_length_of_the_graph_and_goes_back_at_the_end() {
    alone(|| {
        let input = random_batch(1).samples(2).shape([128..=128, 128..=128, 3..=3]).layout("HWC");
        let (input, batch_bytes) = (input.make::<f32>(), 2 * 128 * 128 * 3 * 4);
        let peak = |steps: i64| {
            let (graph, pool) = (Graph::new(), pools()[0].clone());
            let mut image = graph.source(ExternalSource::from_batches(vec![input.clone()])).gpu();
            // Deferred arithmetic holds its input, and the data grows a little at each step.
            for step in 0..steps {
                image = (image.apply(Flip::new()) * 2.0 + 1.0)
                    .apply(Pad::new().axes([0]).shape([129 + step]));
            }
            let builder = graph.pipeline(image).batch_size(2).memory_pool(pool.clone());
            let mut pipeline = builder.build().unwrap();
            let output = pipeline.run().unwrap().unwrap();
            let corner = output.cpu().unwrap()[0].as_slice::<f32>().unwrap()[0];
            let first = input[0].as_slice::<f32>().unwrap()[0];
            assert_eq!(corner, (0..steps).fold(first, |value, _| value * 2.0 + 1.0));
            drop((output, pipeline));
            // The kernels keep a few constants.
            assert!(pool.statistics().reserved == 0 && bytes_in_use() < 1000);
            pool.statistics().peak as f64 / batch_bytes as f64
        };
        let peaks = [2, 12].map(peak);
        assert!(peaks[1] < 6.5, "as much as {peaks:?} batches");
    });
}

#[test]
fn pools_on_two_devices_serve_their_own_pipelines_at_once() {
    let pools =
        [0, 1].map(|id| MemoryPool::growing(Device::new(id).unwrap(), MemoryKind::Device, 1 << 30));
    let batches = std::thread::scope(|scope| {
        let run = |(id, pool): (usize, &MemoryPool)| {
            let mut pipeline = training(true)
                .device(Device::new(id).unwrap())
                .memory_pool(pool.clone())
                .build()
                .unwrap();
            scope.spawn(move || [(); 3].map(|()| pipeline.run().unwrap().unwrap()[0].clone()))
        };
        let threads = Vec::from_iter(pools.iter().enumerate().map(run));
        Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
    });
    assert_eq!(batches[0], batches[1]);
    for (id, pool) in pools.iter().enumerate() {
        assert_eq!(batches[id][0].device(), Device::new(id).ok());
        assert!(pool.statistics().peak > 0);
    }
    let small = [0, 1]
        .map(|id| MemoryPool::reserve(Device::new(id).unwrap(), MemoryKind::Device, 1024).unwrap());
    let _all_of_first = small[0].allocate(1024).unwrap();
    assert_mentions(small[0].allocate(1), &["has no room"]);
    assert_eq!(small[1].allocate(1024).unwrap().device(), Device::new(1).ok());
}

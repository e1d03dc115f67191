//! What only the simulator can show.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;

use dali_core::__internal::kernels_in_use;
use dali_core::Kernel;
use dali_ops::Buffer;
use rayon::prelude::*;

use super::pipelines::Lender;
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

/// Runs `test` in a process of its own, since the driver's counts are the whole process's.
fn alone(test: impl FnOnce()) {
    let name = std::thread::current().name().unwrap().to_owned();
    if std::env::args().any(|argument| argument == "--exact") {
        return test();
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args([&name, "--exact", "--test-threads=2"])
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

#[test]
fn steady_state_neither_synchronises_the_device_nor_allocates() {
    alone(|| {
        let mut pipeline = training(true).build().unwrap();
        let mut run = |batches| {
            pipeline.epoch().take(batches).for_each(|step| _ = step.unwrap());
            [
                count("DeviceSync"),
                count("Allocation"),
                driver::<extern "C" fn(i32) -> u64>("daliSimBytesInUse")(0),
            ]
        };
        let (warm, later) = (run(10), run(50));
        assert_eq!((warm[0], warm), (0, later));
    });
}

#[test]
fn a_ragged_batch_takes_one_launch_for_each_pass() {
    alone(|| {
        let mut faults = Vec::new();
        for Use { operator, inputs, .. } in
            registry::uses(0).into_iter().filter(Use::takes_gpu_inputs)
        {
            // A policy has passes for each kind of primitive, so it needs more samples than those.
            let copies = if operator.name().ends_with("_augment") { 12 } else { 1 };
            let repeated = |input: &Batch| Batch::new(vec![input.to_vec(); copies].concat());
            let inputs: Vec<Batch> =
                inputs.iter().map(|input| repeated(input).unwrap().gpu().unwrap()).collect();
            let before = count("Launch");
            operator.run_with(&mut Generator::new(0), &inputs[..]).unwrap();
            let passes = match operator.name() {
                "resize" if inputs[0].layout().contains('D') => 3,
                "auto_contrast" | "equalize" | "normalize" => 3,
                "cutmix" | "joint_transform" | "mixup" | "multi_paste" => 3,
                "crop" | "erase" => 2,
                name if name.starts_with("reductions.") => 2,
                _ if copies > 1 => 30,
                _ => 1,
            };
            let launches = count("Launch") - before;
            faults.extend((launches > passes).then(|| format!("{}: {launches}", operator.name())));
        }
        assert!(faults.is_empty(), "{faults:?}");
    });
}

#[test]
fn no_kernel_spills_on_sm_80_or_sm_90() {
    alone(|| {
        let wide = random_batch(0).samples(5).shape([2..=2, 8..=8, 1100..=1100]).layout("HWC");
        let small =
            random_batch(0).samples(5).shape([8..=8, 8..=8, 3..=3]).layout("HWC").values(0..=5);
        for Use { operator, inputs, .. } in
            registry::uses(0).into_iter().filter(Use::takes_gpu_inputs)
        {
            let others = [DType::U8, DType::F32, DType::F64]
                .map(|dtype| vec![small.make_as(dtype); inputs.len()]);
            for inputs in others.into_iter().chain([vec![wide.make::<u8>(); inputs.len()], inputs])
            {
                let inputs: Vec<Batch> = inputs.iter().map(|input| input.gpu().unwrap()).collect();
                // Not every operator takes every input, and the names below show that enough did.
                _ = operator.run_with(&mut Generator::new(0), &inputs[..]);
            }
        }
        let kernels = kernels_in_use(gpu());
        let names: BTreeSet<&str> = kernels.iter().map(|kernel| kernel.name()).collect();
        let all = "audio_resample blend cast color_matrix convolve_axis convolve_tiles correlate \
            expression gather gaussian_noise grid_mask histogram join level_tables \
            lookup map_points median merge_moments moments normalize one_hot \
            patch reduce_parts reduce_totals resample_axis resample_nearest resample_strips salt_and_pepper \
            shot_noise standardize strided_copy tone warp";
        assert_eq!(names, all.split(' ').collect());
        let spills = |(kernel, architecture): (&Kernel, u32)| {
            let report = kernel.assembler_report(architecture).unwrap();
            let is_clean =
                report.contains(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads");
            let figures: Vec<&str> = report.lines().filter(|line| line.contains("stack")).collect();
            (!is_clean).then(|| format!("sm_{architecture} {}: {figures:?}", kernel.describe()))
        };
        let spilling: Vec<String> = kernels
            .par_iter()
            .flat_map(|kernel| [(kernel, 80), (kernel, 90)])
            .filter_map(spills)
            .collect();
        assert!(spilling.is_empty(), "{}", spilling.join("\n"));
    });
}

#[test]
fn a_growable_buffer_reuses_freed_blocks() {
    alone(|| {
        let in_use = || driver::<extern "C" fn(i32) -> u64>("daliSimBytesInUse")(0);
        drop(Buffer::growable(gpu(), 6 << 20, 8 << 20).unwrap());
        let before = (count("Allocation"), in_use());
        let _second = Buffer::growable(gpu(), 5 << 20, 64 << 20).unwrap();
        assert_eq!((count("Allocation"), in_use()), before);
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
fn an_output_is_freed_only_after_the_user_s_stream() {
    let lender = Arc::new(Lender::default());
    let [images, _] =
        training(true).allocator(lender.clone()).build().unwrap().run().unwrap().unwrap();
    let expected = images[0].cpu().unwrap();
    let target = MemoryPool::reserve(gpu(), MemoryKind::Pinned, 256).unwrap().allocate(16).unwrap();
    let (mut context, mut stream) = (0, 0);
    let statuses = [
        driver::<extern "C" fn(&mut usize, i32) -> u32>("cuDevicePrimaryCtxRetain")(
            &mut context,
            0,
        ),
        driver::<extern "C" fn(usize) -> u32>("cuCtxPushCurrent_v2")(context),
        driver::<extern "C" fn(&mut usize, u32) -> u32>("cuStreamCreate")(&mut stream, 1),
        driver::<extern "C" fn(u64, u64, usize, usize) -> u32>("cuMemcpyDtoHAsync_v2")(
            target.address(),
            images[0].address(),
            16,
            stream,
        ),
    ];
    assert_eq!(statuses, [0; 4]);
    // SAFETY: the stream is GPU 0's, and is never destroyed.
    unsafe { images[0].keep_for_stream(stream) };
    // The simulator runs the copy only when something waits for it.
    drop(images);
    let mut copied = [0; 16];
    target.read(0, &mut copied).unwrap();
    assert_eq!(
        (&copied[..], *lender.balance.lock().unwrap()),
        (&expected.bytes().unwrap()[..16], 0)
    );
}

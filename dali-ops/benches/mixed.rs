//! Times the training and validation pipelines on the CPU alone, and with the decoding on the GPU.
//!
//! `DALI_TEST_PHOTOS` names a folder of class folders; without it, it makes up photographs. `--small`
//! shrinks the work, for the simulator. There, `DALI_SIM_SKIP_WORK=1` leaves only the host's time.
#![allow(unsafe_code)]

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use dali_ops::prelude::*;
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const TARGET_SHARE: f64 = 0.15;

/// Waves under noise, of about the size of ImageNet's files.
fn make_up_photographs(folder: &Path, count: usize, [height, width]: [u16; 2]) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    std::fs::create_dir(folder.join("made_up")).expect("the folder is ours");
    for number in 0..count {
        let value = |at: usize| {
            let wave = ((at / 3 % usize::from(width) + 40 * (at % 3) + number) as f32 / 25.0).sin();
            (100.0 + 70.0 * wave + random.random_range(0.0..50.0)) as u8
        };
        let pixels = Vec::from_iter((0..usize::from(height) * usize::from(width) * 3).map(value));
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, 95);
        encoder.set_sampling_factor([SamplingFactor::R_4_4_4, SamplingFactor::R_4_2_0][number % 2]);
        encoder.encode(&pixels, width, height, ColorType::Rgb).expect("the sizes agree");
        std::fs::write(folder.join(format!("made_up/{number}.jpg")), file).expect("it is ours");
    }
}

fn pipeline(
    photos: &Path,
    is_training: bool,
    is_mixed: bool,
    batch_size: usize,
) -> Result<Pipeline<[Node; 2]>> {
    let (graph, place) = (Graph::new(), if is_mixed { Node::gpu } else { Node::clone });
    let [file, label] =
        graph.source(FileReader::new().file_root(photos).random_shuffle(is_training));
    let normalize = CropMirrorNormalize::new().mean([124, 116, 104]).std([58, 57, 57]);
    let image = match is_training {
        true => place(&file.apply(DecodeImageRandomCrop::new()))
            .apply(Resize::new().size([224, 224]))
            .apply(normalize.mirror(graph.source(CoinFlip::new()))),
        false => place(&file.apply(DecodeImage::new()))
            .apply(Resize::new().resize_shorter(256))
            .apply(normalize.crop([224, 224])),
    };
    graph.pipeline([image, place(&label)]).batch_size(batch_size).continuous(true).build()
}

/// The time that all threads of this process have been running.
fn host_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Samples a second, and the host's microseconds for each.
fn measure(mut pipeline: Pipeline<[Node; 2]>, warm_up: usize, span: Duration) -> Result<[f64; 2]> {
    (0..warm_up).try_for_each(|_| pipeline.run().map(drop))?;
    let (start, host_start, mut samples) = (Instant::now(), host_time(), 0);
    while samples == 0 || start.elapsed() < span {
        samples += pipeline.run()?.map_or(0, |[images, _]| images.len());
    }
    let host = (host_time() - host_start).as_secs_f64();
    Ok([samples as f64 / start.elapsed().as_secs_f64(), 1e6 * host / samples as f64])
}

fn main() -> Result<()> {
    let is_small = std::env::args().any(|argument| argument == "--small");
    let (batch_size, warm_up, span, rounds) =
        if is_small { (2, 0, Duration::ZERO, 1) } else { (256, 4, Duration::from_secs(1), 3) };
    let made_up = tempfile::tempdir().expect("there is a temporary folder");
    let photos = std::env::var_os("DALI_TEST_PHOTOS").map(PathBuf::from).unwrap_or_else(|| {
        make_up_photographs(
            made_up.path(),
            batch_size.min(64),
            if is_small { [48, 64] } else { [375, 500] },
        );
        made_up.path().into()
    });
    println!("{}: batches of {batch_size}, median of {rounds}", Device::current()?.name());
    println!("{:10}{:>30}{:>30}", "", "samples a second", "host microseconds a sample");
    println!("{:10}{:>15}{:>15}{:>15}{:>15}{:>10}", "", "cpu", "mixed", "cpu", "mixed", "share");
    for (name, is_training) in [("train", true), ("validate", false)] {
        let round = |_| {
            let time = |is_mixed| {
                measure(pipeline(&photos, is_training, is_mixed, batch_size)?, warm_up, span)
            };
            let ([cpu_rate, cpu], [rate, mixed]) = (time(false)?, time(true)?);
            Ok([cpu_rate, rate, cpu, mixed, mixed / cpu])
        };
        let mut all = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
        all.sort_by(|first, second| first[4].total_cmp(&second[4]));
        let [cpu_rate, rate, cpu, mixed, share] = all[rounds / 2];
        let verdict = if share > TARGET_SHARE { "  above the target of 15%" } else { "" };
        println!(
            "{name:10}{cpu_rate:15.0}{rate:15.0}{cpu:15.0}{mixed:15.0}{:9.0}%{verdict}",
            100.0 * share
        );
    }
    Ok(())
}

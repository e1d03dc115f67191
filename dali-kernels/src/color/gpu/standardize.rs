use bytemuck::Zeroable;
use dali_core::{Batch, DType, Kernel, Queue, Result};

use crate::color::Standardization;
use crate::gpu::{blocks, c_type, descriptors, kernel, real_for};

/// A count, a mean and a sum of squares.
const MOMENTS_BYTES: u64 = 24;
/// A mean and a factor.
const STATISTICS_BYTES: u64 = 16;
/// The offset of values that are not given.
const MEASURED: u64 = u64::MAX;

descriptors! {
    struct Sample {
        from: u64,
        to: u64,
        extents: [u64; 6],
        slices: u64,
        moments: u64,
        statistics: u64,
        shift: f64,
    }
    struct Merged {
        moments: u64,
        slices: u64,
        places: u64,
        statistics: u64,
        means: u64,
        variances: u64,
        ddof: f64,
        epsilon: f64,
        scale: f64,
    }
}

/// Queues [`Standardization::measure`] and [`Standardization::run`] for a batch on the GPU. With
/// `together`, all samples share their statistics.
pub fn launch_standardization(
    queue: &mut Queue,
    plans: &[Standardization],
    together: bool,
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let (mut samples, mut groups, mut given) =
        (Vec::new(), Vec::<Merged>::new(), Vec::<f64>::new());
    let (mut moments, mut statistics) = (0, 0);
    for (index, plan) in plans.iter().enumerate().filter(|&(index, _)| !input[index].is_empty()) {
        let places = plan.places() as u64;
        if !together || groups.is_empty() {
            let [means, variances] = [&plan.means, &plan.variances].map(|values| {
                let Some(values) = values else { return MEASURED };
                given.extend(values);
                8 * (given.len() - values.len()) as u64
            });
            let Standardization { ddof, epsilon, scale, .. } = *plan;
            groups.push(Merged {
                moments,
                places,
                statistics,
                means,
                variances,
                ddof,
                epsilon,
                scale,
                ..Zeroable::zeroed()
            });
            statistics += STATISTICS_BYTES * places;
        }
        // One thread measures a slice, and one merges all slices, so the two are about as long.
        let is_given = plan.means.is_some() && plan.variances.is_some();
        let slices =
            if is_given { 0 } else { plan.reduced().isqrt().min(plan.reduced().div_ceil(32)) };
        queue.limits().sample_bytes(DType::F64, &[plan.places(), slices, 3])?;
        let group = groups.last_mut().expect("there is a group");
        group.slices += slices as u64;
        let sample = Sample {
            from: input[index].address(),
            to: output[index].address(),
            extents: plan.extents.map(|extent| extent as u64),
            slices: slices as u64,
            moments,
            statistics: group.statistics,
            shift: plan.shift,
        };
        samples.push((sample, plan.places() * slices, input[index].len()));
        moments += MOMENTS_BYTES * places * slices as u64;
    }
    if samples.is_empty() {
        return Ok(());
    }
    let space = queue.scratch((statistics + moments) as usize)?;
    let given = if given.is_empty() { 0 } else { queue.table(&given)? };
    for (sample, ..) in &mut samples {
        sample.statistics += space;
        sample.moments += space + statistics;
    }
    for group in &mut groups {
        group.statistics += space;
        group.moments += space + statistics;
        for values in [&mut group.means, &mut group.variances] {
            *values = if *values == MEASURED { 0 } else { given + *values };
        }
    }
    let (run, from) = (4, c_type(input.dtype()));
    let measure = kernel!("moments" in "standardize.cu")
        .define("PASS", 0)
        .define("IN", &from)
        .define("RESIDENT_BLOCKS", 2);
    let merge = kernel!("merge_moments" in "standardize.cu").define("PASS", 1);
    let apply = kernel!("standardize" in "standardize.cu")
        .define("PASS", 2)
        .define("IN", from)
        .define("OUT", c_type(output.dtype()))
        .define("REAL", c_type(real_for(input.dtype())))
        .define("RUN", run)
        .define("RESIDENT_BLOCKS", 2);
    // SAFETY: the extents are the samples', and there is room for each place and each slice of it.
    unsafe {
        queue.launch(
            measure,
            0,
            samples.iter().map(|&(sample, threads, _)| (sample, threads.div_ceil(Kernel::THREADS))),
        )?;
        queue.launch(
            merge,
            0,
            groups.iter().map(|&group| (group, (group.places as usize).div_ceil(Kernel::THREADS))),
        )?;
        queue.launch(apply, 0, samples.iter().map(|&(sample, _, len)| (sample, blocks(len, run))))
    }
}

//! Joining samples along an axis.

mod gpu;

use fearless_simd::prelude::*;
use smallvec::SmallVec;

use crate::Isa;
use crate::simd::{Lanes, dispatch};
pub use gpu::launch;

/// With fewer rounds than this, making the shuffles costs more than they save.
const MIN_SHUFFLED_ROUNDS: usize = 64;

/// The bytes that one instruction copies on every machine.
const MOVE: usize = 16;

/// Cuts each input into `rounds` equal runs, and writes one run of each input in turn.
pub fn join(isa: Isa, inputs: &[&[u8]], rounds: usize, output: &mut [u8]) {
    if output.is_empty() {
        return;
    }
    let runs: SmallVec<[(&[u8], usize); 4]> = inputs
        .iter()
        .filter(|input| !input.is_empty())
        .map(|&input| (input, input.len() / rounds))
        .collect();
    let round_len = output.len() / rounds;
    let mut done = 0;
    let fills_moves = runs.iter().all(|(_, run)| (MOVE / 2..=MOVE).contains(run));
    if fills_moves && round_len > isa.lanes::<u8>() / 2 {
        done = move_rounds(&runs, rounds, output);
    } else if round_len <= isa.lanes::<u8>() && rounds >= MIN_SHUFFLED_ROUNDS {
        done = dispatch!(isa, simd => shuffle_rounds(simd, &runs, rounds, output));
    }
    for (round, mut rest) in output.chunks_exact_mut(round_len).enumerate().skip(done) {
        for &(input, run) in &runs {
            rest[..run].copy_from_slice(&input[round * run..][..run]);
            rest = &mut rest[run..];
        }
    }
}

/// Copies each run with one move, whose excess the next one overwrites. Returns the number of
/// rounds written, which is all but the last.
fn move_rounds(runs: &[(&[u8], usize)], rounds: usize, output: &mut [u8]) -> usize {
    let mut at = 0;
    let mut copy = |(input, run): (&[u8], usize), round: usize| {
        output[at..at + MOVE].copy_from_slice(&input[round * run..round * run + MOVE]);
        at += run;
    };
    match *runs {
        [first, second] => (0..rounds - 1)
            .for_each(|round| [first, second].into_iter().for_each(|run| copy(run, round))),
        _ => (0..rounds - 1).for_each(|round| runs.iter().for_each(|&run| copy(run, round))),
    }
    rounds - 1
}

/// Writes as many rounds at once as fit in a vector, and stops where a whole vector no longer fits
/// in some buffer. Returns the number of rounds written.
#[inline(always)]
fn shuffle_rounds<S: Lanes>(
    simd: S,
    runs: &[(&[u8], usize)],
    rounds: usize,
    output: &mut [u8],
) -> usize {
    let (lanes, round_len) = (S::u8s::LEN, output.len() / rounds);
    let mut shuffles = SmallVec::<[(&[u8], usize, S::u8s); 4]>::new();
    let mut before = 0;
    for &(input, run) in runs {
        // An index past the vector gives 0, so the inputs combine by `or`.
        let index = |lane: usize| match (lane % round_len).checked_sub(before) {
            Some(place) if place < run => (lane / round_len * run + place) as u8,
            _ => u8::MAX,
        };
        shuffles.push((input, run, S::u8s::from_fn(simd, index)));
        before += run;
    }
    let shortest = runs.iter().map(|&(_, run)| run).min().unwrap_or(1);
    let (shuffles, step) = (&shuffles[..], lanes / round_len);
    let mut round = 0;
    while round * shortest + lanes <= rounds * shortest {
        let mut joined = S::u8s::splat(simd, 0);
        for &(input, run, indices) in shuffles {
            joined |= S::u8s::from_slice(simd, &input[round * run..][..lanes])
                .swizzle_dyn_precise(indices);
        }
        joined.store_slice(&mut output[round * round_len..][..lanes]);
        round += step;
    }
    round
}

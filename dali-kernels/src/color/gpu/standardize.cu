// Standardises in three passes. No sum is atomic, so the results repeat.

struct Moments {
  f64 count, mean, squares;
};

struct Statistics {
  f64 mean, factor;
};

struct Sample {
  u64 from, to;
  u64 extents[6];  // Reduced and kept in turn.
  u64 slices, moments, statistics;
  f64 shift;
};

#if PASS == 0

// The element at a place on the kept axes, and an index on the reduced ones.
DEVICE f64 element(const Sample &sample, const Odometer<3> &kept, u64 index) {
  const u64 extents[3] = {sample.extents[0], sample.extents[2], sample.extents[4]};
  const Odometer<3> reduced(index, extents);
  u64 offset = 0;
#pragma unroll
  for (int axis = 0; axis < 3; axis++)
    offset = (offset * extents[axis] + reduced.at[axis]) * sample.extents[2 * axis + 1] + kept.at[axis];
  return to_real<f64>(global<const IN>(sample.from)[offset]);
}

// A thread measures one slice of one place: every `slices`-th element, so that reads coalesce.
BATCH_KERNEL(moments, Sample) {
  const u64 extents[3] = {sample.extents[1], sample.extents[3], sample.extents[5]};
  const u64 places = extents[0] * extents[1] * extents[2], thread = (u64)block * THREADS + threadIdx.x;
  if (thread >= places * sample.slices) return;
  const u64 slice = thread / places, len = sample.extents[0] * sample.extents[2] * sample.extents[4];
  const Odometer<3> kept(thread - slice * places, extents);
  // Distances from one of the elements do not cancel as the elements themselves would.
  const f64 pivot = element(sample, kept, slice);
  f64 count = 0, sum = 0, squares = 0;
  for (u64 index = slice; index < len; index += sample.slices) {
    const f64 distance = element(sample, kept, index) - pivot;
    count += 1, sum += distance, squares += distance * distance;
  }
  global<Moments>(sample.moments)[thread] = {count, pivot + sum / count, squares - sum * sum / count};
}

#elif PASS == 1

// The samples that share statistics. The addresses of means and variances are 0 unless they are given.
struct Merged {
  u64 moments, slices, places, statistics, means, variances;
  f64 ddof, epsilon, scale;
};

BATCH_KERNEL(merge_moments, Merged) {
  const u64 place = (u64)block * THREADS + threadIdx.x;
  if (place >= sample.places) return;
  const Moments *slices = global<const Moments>(sample.moments) + place;
  f64 count = 0, sum = 0, squares = 0;
  for (u64 slice = 0; slice < sample.slices; slice++) {
    const Moments part = slices[slice * sample.places];
    count += part.count, sum += part.count * part.mean;
  }
  const f64 mean = sample.means ? global<const f64>(sample.means)[place] : sum / count;
  for (u64 slice = 0; slice < sample.slices; slice++) {
    const Moments part = slices[slice * sample.places];
    squares += part.squares + part.count * (part.mean - mean) * (part.mean - mean);
  }
  const f64 measured = count > sample.ddof ? squares / (count - sample.ddof) : 0;
  const f64 variance = (sample.variances ? global<const f64>(sample.variances)[place] : measured) + sample.epsilon;
  global<Statistics>(sample.statistics)[place] = {mean, variance == 0 ? 0 : sample.scale / sqrt(variance)};
}

#else

BATCH_KERNEL(standardize, Sample) {
  u64 len = 1;
#pragma unroll
  for (int axis = 0; axis < 6; axis++) len *= sample.extents[axis];
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    const int count = remaining<RUN>(first, len);
    if (count == 0) return;
    Odometer<6> at(first, sample.extents);
    Run<IN, RUN> input;
    Run<OUT, RUN> output;
    input.load(global<const IN>(sample.from) + first, count);
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      const u64 place = (at.at[1] * sample.extents[3] + at.at[3]) * sample.extents[5] + at.at[5];
      const Statistics own = global<const Statistics>(sample.statistics)[place];
      const REAL centred = to_real<REAL>(input.at[i]) - (REAL)own.mean;
      output.at[i] = from_real<OUT>(fused(centred, (REAL)own.factor, (REAL)sample.shift));
      at.step(sample.extents);
    }
    output.store(global<OUT>(sample.to) + first, count);
  }
}

#endif

// A weighted mean of two samples.

struct Sample {
  u64 first, second, to, len;
  f64 share;
};

BATCH_KERNEL(blend, Sample) {
  const REAL share = sample.share, rest = 1.0 - sample.share;
  for (int step = 0; step < STEPS; step++) {
    const u64 start = first_element<RUN>(block, step);
    const int count = remaining<RUN>(start, sample.len);
    if (count == 0) return;
    Run<TYPE, RUN> first, second, mixed;
    first.load(global<const TYPE>(sample.first) + start, count);
    second.load(global<const TYPE>(sample.second) + start, count);
#pragma unroll
    for (int i = 0; i < RUN; i++)
      mixed.at[i] = from_real<TYPE>(fused(to_real<REAL>(first.at[i]), share, to_real<REAL>(second.at[i]) * rest));
    mixed.store(global<TYPE>(sample.to) + start, count);
  }
}

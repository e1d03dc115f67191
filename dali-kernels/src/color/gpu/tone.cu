// A linear function of the elements from a threshold up.

struct Sample {
  u64 from, to, len;
  f64 factor, offset, threshold;
};

BATCH_KERNEL(tone, Sample) {
  const REAL factor = sample.factor, offset = sample.offset, threshold = sample.threshold;
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    const int count = remaining<RUN>(first, sample.len);
    if (count == 0) return;
    Run<IN, RUN> input;
    Run<OUT, RUN> output;
    input.load(global<const IN>(sample.from) + first, count);
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      const REAL value = to_real<REAL>(input.at[i]);
      output.at[i] = from_real<OUT>(value < threshold ? value : fused(value, factor, offset));
    }
    output.store(global<OUT>(sample.to) + first, count);
  }
}

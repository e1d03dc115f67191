// Converts IN to OUT, through REAL unless that would lose digits.

struct Sample {
  u64 from, to, len;
};

BATCH_KERNEL(cast, Sample) {
  // All loads come first, so that they are in flight together.
  Run<IN, RUN> inputs[STEPS];
#pragma unroll
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    inputs[step].load(global<const IN>(sample.from) + first, remaining<RUN>(first, sample.len));
  }
#pragma unroll
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    Run<OUT, RUN> output;
#pragma unroll
    for (int i = 0; i < RUN; i++) output.at[i] = Conversion<OUT, REAL, IN>::of(inputs[step].at[i]);
    output.store(global<OUT>(sample.to) + first, remaining<RUN>(first, sample.len));
  }
}

// A linear function of each pixel's channels. Bytes take the CPU's fixed-point form, if there is one.

struct Sample {
  u64 from, to, pixels;
  f64 rows[3][4];
  i32 fixed_rows[3][4];
  u64 shift;
};

DEVICE OUT channel_of(const Sample &sample, int channel, const IN (&pixel)[INPUTS]) {
#if ON_BYTES
  if (sample.shift != 0) {
    i32 sum = sample.fixed_rows[channel][3];
#pragma unroll
    for (int i = 0; i < INPUTS; i++) sum += pixel[i] * sample.fixed_rows[channel][i];
    return min(max(sum >> (u32)sample.shift, 0), 255);
  }
#endif
  REAL sum = sample.rows[channel][3];
#pragma unroll
  for (int i = 0; i < INPUTS; i++) sum = fused(to_real<REAL>(pixel[i]), (REAL)sample.rows[channel][i], sum);
  return from_real<OUT>(sum);
}

BATCH_KERNEL(color_matrix, Sample) {
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    if (first >= sample.pixels) return;
    // RUN pixels are as many runs as there are channels.
    Run<IN, RUN> inputs[INPUTS];
    Run<OUT, RUN> outputs[OUTPUTS];
#pragma unroll
    for (int run = 0; run < INPUTS; run++) {
      const u64 start = first * INPUTS + run * RUN;
      inputs[run].load(global<const IN>(sample.from) + start, remaining<RUN>(start, sample.pixels * INPUTS));
    }
#pragma unroll
    for (int place = 0; place < RUN; place++) {
      IN pixel[INPUTS];
#pragma unroll
      for (int i = 0; i < INPUTS; i++) pixel[i] = inputs[(place * INPUTS + i) / RUN].at[(place * INPUTS + i) % RUN];
#pragma unroll
      for (int i = 0; i < OUTPUTS; i++)
        outputs[(place * OUTPUTS + i) / RUN].at[(place * OUTPUTS + i) % RUN] = channel_of(sample, i, pixel);
    }
#pragma unroll
    for (int run = 0; run < OUTPUTS; run++) {
      const u64 start = first * OUTPUTS + run * RUN;
      outputs[run].store(global<OUT>(sample.to) + start, remaining<RUN>(start, sample.pixels * OUTPUTS));
    }
  }
}

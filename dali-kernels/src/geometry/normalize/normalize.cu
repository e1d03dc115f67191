// Crops, flips, pads, reorders and normalises. Threads own pieces of the output, so the stores are
// wide in any order of axes, and neighbouring threads read neighbouring pixels.

struct Sample {
  u64 from, to, len, channels;
  u64 origin;  // The input's offset of the output's first element. It wraps if that is outside.
  u64 extents[5], strides[5];
  u64 inside_start[5], inside_len[5];  // Read only if PADDED.
};

BATCH_KERNEL(normalize, Sample) {
  for (int step = 0; step < STEPS; step++) {
    const INDEX first = first_element<RUN, INDEX>(block, step);
    const int count = remaining<RUN>(first, (INDEX)sample.len);
    if (count == 0) return;
    Odometer<RANK, INDEX> place(first, sample.extents);
    Run<OUT, RUN> run;
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      INDEX offset = sample.origin, channel_index = 0;
      bool is_inside = i < count;
#pragma unroll
      for (int axis = 0; axis < RANK; axis++) {
        offset += place.at[axis] * (INDEX)sample.strides[axis];
        if (PADDED) is_inside &= place.at[axis] - (INDEX)sample.inside_start[axis] < (INDEX)sample.inside_len[axis];
        if (axis == CHANNEL_AXIS && i < count) channel_index = place.at[axis];
      }
      const Channel channel = global<const Channel>(sample.channels)[channel_index];
      REAL value = channel.fill;
      if (is_inside) {
        const REAL centred = to_real<REAL>(global<const IN>(sample.from)[offset]) - channel.mean;
        value = fused(centred, (REAL)channel.factor, (REAL)channel.shift);
      }
      run.at[i] = from_real<OUT>(value);
      place.step(sample.extents);
    }
    run.store(global<OUT>(sample.to) + first, count);
  }
}

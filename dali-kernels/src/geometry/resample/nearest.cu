// Nearest-neighbour resampling, which only moves words.

struct Sample {
  u64 from, to, len, input_volume_len;
  u64 extents[5];  // Of the output: volumes, depth, height, width, channels.
  u64 offsets[3];  // For depth, height and width, a table with the input's offset of each index.
};

BATCH_KERNEL(resample_nearest, Sample) {
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    const int count = remaining<RUN>(first, sample.len);
    if (count == 0) return;
    Odometer<5> place(first, sample.extents);
    Run<WORD, RUN> run;
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      if (i == count) break;
      u64 offset = place.at[0] * sample.input_volume_len + place.at[4];
#pragma unroll
      for (int axis = 0; axis < 3; axis++) offset += global<const u64>(sample.offsets[axis])[place.at[axis + 1]];
      run.at[i] = global<const WORD>(sample.from)[offset];
      place.step(sample.extents);
    }
    run.store(global<WORD>(sample.to) + first, count);
  }
}

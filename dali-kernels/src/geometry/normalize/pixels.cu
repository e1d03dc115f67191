// Crops, flips and normalises an image whose channels come last. Each thread has four pixels of a row.

struct Sample {
  u64 from, from_len, to, channels;
  u64 corner, row_stride;  // The input's offset of the window's first pixel, and from row to row.
  u32 height, width, flips, unused;
};

BATCH_KERNEL(normalize_pixels, Sample) {
  Channel channels[CHANNELS];
#pragma unroll
  for (int c = 0; c < CHANNELS; c++) channels[c] = global<const Channel>(sample.channels)[c];
  const IN *start = global<const IN>(sample.from);
  const u32 fours = (sample.width + 3) / 4;
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u32 place = first_element<1, u32>(block, step), y = place / fours, x = 4 * (place - y * fours);
    if (y >= sample.height) return;
    const i32 count = sample.width - x, column = sample.flips ? count - 4 : x;
    const IN *from = start + sample.corner + y * sample.row_stride + column * CHANNELS;
    const auto group = load_group<4 * CHANNELS>(from, Bounds<IN>{start, start + sample.from_len});
    Run<OUT, 4 * CHANNELS> mixed;
#pragma unroll
    for (int c = 0; c < CHANNELS; c++) {
      REAL values[4];
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const REAL centred = group.template real<REAL>(i * CHANNELS + c) - channels[c].mean;
        values[i] = fused(centred, (REAL)channels[c].factor, (REAL)channels[c].shift);
      }
      Run<OUT, 4> run;
#pragma unroll
      for (int i = 0; i < 4; i++)
        mixed.at[i * CHANNELS + c] = run.at[i] = from_real<OUT>(sample.flips ? values[3 - i] : values[i]);
      if (PLANAR) run.store(global<OUT>(sample.to) + ((c * sample.height + y) * sample.width + x), count);
    }
    if (!PLANAR) mixed.store(global<OUT>(sample.to) + (y * sample.width + x) * CHANNELS, count * CHANNELS);
  }
}

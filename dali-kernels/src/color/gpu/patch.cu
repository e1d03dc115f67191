// Copies a sample, and paints over one rectangle of every plane.

enum Paint { SECOND, CHANNELS, NOISE };

struct Sample {
  u64 from, to, len;
  u64 extents[4];  // Planes, rows, columns and channels.
  u64 start[2], size[2];
  u64 paint, source, count, seed;  // The source is a second sample, or a palette of `count` elements.
};

DEVICE u64 hash(u64 seed, u64 place) {
  u64 state = seed + place * 0x9E3779B97F4A7C15ull;
  state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9ull;
  return (state ^ (state >> 27)) * 0x94D049BB133111EBull >> 32;
}

BATCH_KERNEL(patch, Sample) {
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    const int count = remaining<RUN>(first, sample.len);
    if (count == 0) return;
    Odometer<4> place(first, sample.extents);
    Run<WORD, RUN> run;
    run.load(global<const WORD>(sample.from) + first, count);
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      if (i < count && place.at[1] - sample.start[0] < sample.size[0] && place.at[2] - sample.start[1] < sample.size[1]) {
        u64 index = first + i;
        if (sample.paint == NOISE) index = hash(sample.seed, index) * sample.count >> 32;
        if (sample.paint == CHANNELS) index = (u32)(sample.extents[3] == 1 ? place.at[0] : place.at[3]) % (u32)sample.count;
        run.at[i] = global<const WORD>(sample.source)[index];
      }
      place.step(sample.extents);
    }
    run.store(global<WORD>(sample.to) + first, count);
  }
}

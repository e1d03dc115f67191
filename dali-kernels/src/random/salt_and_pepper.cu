struct Sample {
  Elements elements;
  u64 extents[3];  // Outer, channels, inner.
  u64 salt, pepper;
  u32 salt_limit, limit;
};

BATCH_KERNEL(salt_and_pepper, Sample) {
  change_runs(sample.elements, block, [&](Run<ELEMENT, RUN> &run, u64 first) {
    Odometer<3> place(first, sample.extents);
    Run<u32, 4> words = {};
    u32 drawn = 0;
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      const u64 pixel = place.at[0] * sample.extents[2] + place.at[2];
      if (i == 0 || (u32)(pixel / 4) != drawn) words = sample.elements.stream.words(drawn = pixel / 4, 0);
      const u32 even = pixel & 2 ? words.at[2] : words.at[0], odd = pixel & 2 ? words.at[3] : words.at[1];
      const u32 draw = (pixel & 1 ? odd : even) >> 1;
      if (draw < sample.limit) run.at[i] = draw < sample.salt_limit ? sample.salt : sample.pepper;
      place.step(sample.extents);
    }
  });
}

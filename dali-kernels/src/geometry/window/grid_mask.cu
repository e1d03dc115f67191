// Copies words, with zeros in a rotated grid of squares.

struct Sample {
  u64 from, to, len;
  u64 extents[4];  // Planes, height, width, channels.
  f32 matrix[2][3];
  f32 tile, side;
};

BATCH_KERNEL(grid_mask, Sample) {
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    const int count = remaining<RUN>(first, sample.len);
    if (count == 0) return;
    Odometer<4> place(first, sample.extents);
    Run<WORD, RUN> run;
    run.load(global<const WORD>(sample.from) + first, count);
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      bool is_in_square = true;
#pragma unroll
      for (int axis = 0; axis < 2; axis++) {
        const f32 *row = sample.matrix[axis];
        const f32 along = fmaf(row[0], (f32)(u32)place.at[2], fmaf(row[1], (f32)(u32)place.at[1], row[2]));
        is_in_square &= fmaxf(fmaf(-floorf(along / sample.tile), sample.tile, along), 0) < sample.side;
      }
      if (is_in_square) run.at[i] = 0;
      place.step(sample.extents);
    }
    run.store(global<WORD>(sample.to) + first, count);
  }
}

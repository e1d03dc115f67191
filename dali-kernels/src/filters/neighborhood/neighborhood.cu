// Windows of any size. A thread makes one element at a time from its window, which neighbouring
// threads share in the cache.

// Calls `visit` with the index of each element of a window, in row-major order, or with -1.
template <class Visit>
DEVICE void for_window(const Sample &sample, const Odometer<5> &place, Visit visit) {
#pragma unroll 1
  for (i64 dz = 0; dz < sample.window[0]; dz++) {
    const i64 z = resolve<i64>(sample.outside, place.at[1] + dz - sample.anchor[0], sample.input[0]);
#pragma unroll 1
    for (i64 dy = 0; dy < sample.window[1]; dy++) {
      const i64 y = resolve<i64>(sample.outside, place.at[2] + dy - sample.anchor[1], sample.input[1]);
      const i64 row = ((place.at[0] * sample.input[0] + z) * sample.input[1] + y) * sample.input[2];
#pragma unroll 1
      for (i64 dx = 0; dx < sample.window[2]; dx++) {
        const i64 x = resolve<i64>(sample.outside, place.at[3] + dx - sample.anchor[2], sample.input[2]);
        visit((x | y | z) < 0 ? -1 : (i64)((row + x) * sample.extents[4] + place.at[4]));
      }
    }
  }
}

#ifdef REAL

BATCH_KERNEL(correlate, Sample) {
  const IN *from = global<const IN>(sample.from);
  for (int step = 0; step < STEPS; step++) {
    const u64 index = first_element<1>(block, step);
    if (index >= sample.len) return;
    const Odometer<5> place(index, sample.extents);
    const bool is_edge = place.at[2] == 0 || place.at[2] == sample.extents[2] - 1 || place.at[3] == 0 ||
                         place.at[3] == sample.extents[3] - 1;
    if (sample.copies_edges && is_edge) {
      // Only outputs of the input's type have their edges copied.
      global<IN>(sample.to)[index] = from[index];
      continue;
    }
    const u64 frame = place.at[0] / sample.frame_volumes;
    const REAL fill = sample.fill ? to_real<REAL>(global<const IN>(sample.fill)[frame * sample.fill_step]) : 0;
    // From -0, the first multiply-add is the CPU's plain product.
    REAL sum = -0.0;
    const f32 *weight = global<const f32>(sample.weights) + frame * sample.weights_step;
    for_window(sample, place, [&](i64 at) { sum = fused(at < 0 ? fill : to_real<REAL>(from[at]), (REAL)*weight++, sum); });
    global<OUT>(sample.to)[index] = from_real<OUT>(sum);
  }
}

#else

// The median is the largest key that more than half of the window reaches. It is found bit by bit.
BATCH_KERNEL(median, Sample) {
  const WORD *from = global<const WORD>(sample.from);
  const u64 half = sample.window[0] * sample.window[1] * sample.window[2] / 2;
  for (int step = 0; step < STEPS; step++) {
    const u64 index = first_element<1>(block, step);
    if (index >= sample.len) return;
    const Odometer<5> place(index, sample.extents);
    WORD median = 0;
#pragma unroll 1
    for (WORD bit = HIGHEST; bit != 0; bit >>= 1) {
      u64 reaching = 0;
      for_window(sample, place, [&](i64 at) {
        reaching += key_of(at < 0 ? 0 : from[at]) >= (WORD)(median | bit);
      });
      if (reaching > half) median |= bit;
    }
    global<WORD>(sample.to)[index] = word_of(median);
  }
}

#endif

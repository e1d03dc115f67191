// Copies a block of four axes, from IN to OUT. Strides count elements.

struct Strided {
  u64 from, to, len;
  u64 extents[4];
  i64 from_strides[4], to_strides[4];
};

DEVICE i64 offset(const Odometer<4> &place, const i64 *strides) {
  i64 sum = 0;
#pragma unroll
  for (int axis = 0; axis < 4; axis++) sum += (i64)place.at[axis] * strides[axis];
  return sum;
}

BATCH_KERNEL(strided_copy, Strided) {
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    const int count = remaining<RUN>(first, sample.len);
    if (count == 0) return;
    const Odometer<4> start(first, sample.extents);
    const bool in_one_row = start.at[3] + count <= sample.extents[3];

    Run<IN, RUN> input = {};
    const IN *from = global<const IN>(sample.from);
    if (in_one_row && sample.from_strides[3] == 1) {
      input.load(from + offset(start, sample.from_strides), count);
    } else {
      Odometer<4> place = start;
#pragma unroll
      for (int i = 0; i < RUN; i++) {
        if (i < count) input.at[i] = from[offset(place, sample.from_strides)];
        place.step(sample.extents);
      }
    }

#if MOVES
    const Run<OUT, RUN> &output = input;
#else
    Run<OUT, RUN> output;
#pragma unroll
    for (int i = 0; i < RUN; i++) output.at[i] = from_real<OUT>(to_real<REAL>(input.at[i]));
#endif

    // Offsets in the output only grow, so the ends tell whether the run has gaps.
    OUT *to = global<OUT>(sample.to);
    const i64 begin = offset(start, sample.to_strides);
    if (in_one_row ? sample.to_strides[3] == 1
                   : offset(Odometer<4>(first + count - 1, sample.extents), sample.to_strides) - begin == count - 1) {
      output.store(to + begin, count);
    } else {
      Odometer<4> place = start;
#pragma unroll
      for (int i = 0; i < RUN; i++) {
        if (i < count) to[offset(place, sample.to_strides)] = output.at[i];
        place.step(sample.extents);
      }
    }
  }
}

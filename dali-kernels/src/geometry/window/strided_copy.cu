// Copies a block of four axes, from IN to OUT. Each place in it is a pixel of PIXEL neighbouring
// elements, and each thread has RUN pixels at a time. Strides count elements.

struct Strided {
  u64 from, to, len;
  u64 readable[2];  // The start and the end of the source.
  u64 extents[4];
  i64 from_strides[4], to_strides[4];
};

typedef Odometer<4, INDEX> Place;
constexpr int N = RUN * PIXEL;

DEVICE INDEX offset(const Place &place, const i64 *strides) {
  INDEX sum = 0;
#pragma unroll
  for (int axis = 0; axis < 4; axis++) sum += place.at[axis] * (INDEX)strides[axis];
  return sum;
}

BATCH_KERNEL(strided_copy, Strided) {
  const Bounds<IN> bounds = {global<const IN>(sample.readable[0]), global<const IN>(sample.readable[1])};
  const INDEX from_step = sample.from_strides[3];
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const INDEX first = first_element<RUN, INDEX>(block, step);
    const int count = remaining<RUN>(first, (INDEX)sample.len);
    if (count == 0) return;
    const Place start(first, sample.extents);
    const bool in_one_row = start.at[3] + count <= (INDEX)sample.extents[3];

    Group<IN, N> input = {};
    const IN *from = global<const IN>(sample.from), *own = from + offset(start, sample.from_strides);
    if (in_one_row && from_step == PIXEL) {
      input = load_group<N>(own, bounds);
    } else if (in_one_row && from_step == -PIXEL) {
      const auto mirrored = [](int i) { return (RUN - 1 - i / PIXEL) * PIXEL + i % PIXEL; };
      input = load_group<N>(own - (N - PIXEL), bounds).rearranged(mirrored);
    } else {
      Place place = start;
#pragma unroll
      for (int pixel = 0; pixel < RUN; pixel++) {
#pragma unroll
        for (int c = 0; c < PIXEL; c++)
          if (pixel < count) input.set(pixel * PIXEL + c, own[c]);
        if (in_one_row) {
          own += from_step;
        } else {
          place.step(sample.extents);
          own = from + offset(place, sample.from_strides);
        }
      }
    }

#if MOVES
    const Group<OUT, N> &output = input;
#else
    Group<OUT, N> output;
#pragma unroll
    for (int i = 0; i < N; i++) output.set(i, from_real<OUT>(input.template real<REAL>(i)));
#endif

    // Offsets in the output only grow, so the ends tell whether the run has gaps.
    OUT *to = global<OUT>(sample.to);
    const INDEX begin = offset(start, sample.to_strides);
    if (in_one_row ? (INDEX)sample.to_strides[3] == PIXEL
                   : offset(Place(first + count - 1, sample.extents), sample.to_strides) - begin == (count - 1) * PIXEL) {
      output.store(to + begin, count * PIXEL);
    } else {
      Place place = start;
#pragma unroll
      for (int i = 0; i < N; i++) {
        if (i / PIXEL < count) to[offset(place, sample.to_strides) + i % PIXEL] = output.get(i);
        if (i % PIXEL == PIXEL - 1) place.step(sample.extents);
      }
    }
  }
}

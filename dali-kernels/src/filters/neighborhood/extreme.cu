// The largest or smallest ELEMENT of a window along one axis.

struct Line {
  u64 from, to, len;
  u64 extents[3];  // What lies outside the axis, the axis, and what lies inside it.
  i64 window, anchor;
  u32 outside, is_largest;
};

template <class T> DEVICE T ordered(T value) { return value; }
DEVICE f32 ordered(f16 value) { return to_real<f32>(value); }
DEVICE u8 ordered(b8 value) { return value.byte; }

BATCH_KERNEL(extreme, Line) {
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 index = first_element<1>(block, step);
    if (index >= sample.len) return;
    const Odometer<3> place(index, sample.extents);
    const i64 at = place.at[1], len = sample.extents[1], stride = sample.extents[2];
    const ELEMENT *line = global<const ELEMENT>(sample.from) + index - at * stride;
    ELEMENT best = line[resolve(sample.outside, at - sample.anchor, len) * stride];
#pragma unroll 1
    for (i64 tap = 1; tap < sample.window; tap++) {
      const ELEMENT other = line[resolve(sample.outside, at - sample.anchor + tap, len) * stride];
      if (sample.is_largest ? ordered(other) > ordered(best) : ordered(other) < ordered(best)) best = other;
    }
    global<ELEMENT>(sample.to)[index] = best;
  }
}

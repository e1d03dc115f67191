// Warps IN to OUT with TAPS taps on each axis. Each thread makes whole pixels.

// Arrays go x, y, z.
struct Sample {
  u64 from, to, fill, pixels, channels;
  u32 size[3];
  i32 extents[3];
  f32 matrix[3][4];
  u32 border, is_perspective;
};

#if MOVES
#define VALUE
#else
#define VALUE to_real<REAL>
#endif

enum { CONSTANT, CLAMP, REFLECT, REFLECT_101, WRAP };
// The taps before the one at a point's floor.
enum { BEFORE = (TAPS - 1) / 2 };

DEVICE i32 modulo(i32 index, i32 period) {
  const i32 rest = index % period;
  return rest < 0 ? rest + period : rest;
}

// The pixel that stands at `index`, or -1 for the constant border.
DEVICE i32 resolve(u32 border, i32 index, i32 extent) {
  if ((u32)index < (u32)extent) return index;
  if (border == CONSTANT) return -1;
  if (border == CLAMP) return index < 0 ? 0 : extent - 1;
  const i32 period = border == WRAP ? extent : border == REFLECT ? 2 * extent : max(2 * extent - 2, 1);
  const i32 place = modulo(index, period);
  return place < extent ? place : period - place - (border == REFLECT);
}

// The pixels around a point along one axis.
struct Taps {
  i32 at[TAPS];
  f32 fraction;

  DEVICE Taps(f32 coordinate, u32 border, i32 extent) {
    // NaN goes to the low end.
    constexpr f32 farthest = 1 << 30;
    coordinate = coordinate > -farthest ? fminf(coordinate, farthest) : -farthest;
    const f32 whole = floorf(coordinate);
    fraction = coordinate - whole;
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) at[tap] = resolve(border, (i32)whole - BEFORE + tap, extent);
  }

  // A point on a pixel takes that alone, so that a NaN beside it stays there.
  template <class Value>
  DEVICE REAL blend(Value value) const {
    const REAL own = value(at[BEFORE]);
    if (TAPS == 1 || fraction == 0) return own;
    const f32 t = fraction, rest = 1 - fraction;
    const f32 cubic[4] = {-0.75f * t * rest * rest, 0, (1.25f * rest - 2.25f) * rest * rest + 1, -0.75f * rest * t * t};
    REAL sum = own;
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++)
      if (tap != BEFORE) sum = fused(value(at[tap]) - own, (REAL)(TAPS == 2 ? t : cubic[tap]), sum);
    return sum;
  }
};

BATCH_KERNEL(warp, Sample) {
  const u64 size[4] = {0, HAS_DEPTH ? sample.size[2] : 1, sample.size[1], sample.size[0]};
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 pixel = first_element<1>(block, step);
    if (pixel >= sample.pixels) return;
    const Odometer<4> place(pixel, size);
    f32 point[3];
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
      point[axis] = sample.matrix[axis][3];
#pragma unroll
      for (int term = 2; term >= 0; term--)
        point[axis] = fmaf(sample.matrix[axis][term], (f32)(u32)place.at[3 - term], point[axis]);
    }
    if (sample.is_perspective) point[0] /= point[2], point[1] /= point[2];
    const Taps across(point[0], sample.border, sample.extents[0]), down(point[1], sample.border, sample.extents[1]);
    const Taps deep(HAS_DEPTH ? point[2] : 0, HAS_DEPTH ? sample.border : CLAMP, HAS_DEPTH ? sample.extents[2] : 1);
#pragma unroll 1
    for (u64 channel = 0; channel < sample.channels; channel++) {
      const auto read = [&](i32 x, i32 y, i32 z) {
        const u64 row = (place.at[0] * sample.extents[2] + z) * sample.extents[1] + y;
        const u64 index = (row * sample.extents[0] + x) * sample.channels;
        return (x | y | z) < 0 ? VALUE(global<const FILL>(sample.fill)[channel])
                               : VALUE(global<const IN>(sample.from)[index + channel]);
      };
      OUT &result = global<OUT>(sample.to)[pixel * sample.channels + channel];
#if MOVES
      result = read(across.at[0], down.at[0], deep.at[0]);
#else
      result = from_real<OUT>(deep.blend([&](i32 z) {
        return down.blend([&](i32 y) { return across.blend([&](i32 x) { return read(x, y, z); }); });
      }));
#endif
    }
  }
}

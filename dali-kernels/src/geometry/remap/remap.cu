// Reads each pixel of type ELEMENT from a point of its own, which FIELD gives. The fields are those of `mod.rs`.

enum Field { MAPS, SHIFTS, SPHERE, JITTER };

struct Sample {
  u64 from, to, pixels;
  u64 extents[3];  // The output's volumes, height and width.
  i64 input[3];    // Height, width and channels.
  u64 tables[2], number;
  f64 fill;
  u32 spread;
  f32 shift;
  u64 is_linear;
};

constexpr f32 FARTHEST = 1 << 30;

DEVICE u64 scrambled(u64 seed, u64 counter) {
  u64 word = seed + counter * 0x9E3779B97F4A7C15ull;
  word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9ull;
  word = (word ^ word >> 27) * 0x94D049BB133111EBull;
  return word ^ word >> 31;
}

DEVICE f32 moved(i64 at, i64 len, u32 word, u32 spread) {
  const i64 by = (i64)((u64)word * spread >> 32) - spread / 2;
  return (f32)min(max(at + by, 0ll), len - 1) + 0.5f;
}

DEVICE f32 bounded(f32 at) { return at > -FARTHEST ? fminf(at, FARTHEST) : -FARTHEST; }

DEVICE void find_point(const Sample &sample, const Odometer<3> &place, f32 &x, f32 &y) {
  const u64 row = place.at[1], column = place.at[2], height = sample.extents[1], width = sample.extents[2];
  const f32 *table = global<const f32>(sample.tables[0]);
  if (FIELD == MAPS) {
    const u64 at = (place.at[0] / sample.number * height + row) * width + column;
    x = table[at] + sample.shift;
    y = global<const f32>(sample.tables[1])[at] + sample.shift;
  } else if (FIELD == SHIFTS) {
    x = (f32)column + table[row];
    y = (f32)row + table[height + column];
  } else if (FIELD == SPHERE) {
    const f32 centre_x = (f32)width / 2, centre_y = (f32)height / 2;
    const f32 off_x = (f32)column + 0.5f - centre_x, off_y = (f32)row + 0.5f - centre_y;
    const f32 radius = sqrtf(off_x * off_x + off_y * off_y) / fmaxf(centre_x, centre_y);
    x = centre_x + off_x * radius;
    y = centre_y + off_y * radius;
  } else {
    const u64 word = scrambled(sample.number, row * width + column);
    x = moved(column, width, (u32)word, sample.spread);
    y = moved(row, height, (u32)(word >> 32), sample.spread);
  }
}

BATCH_KERNEL(remap, Sample) {
  const i64 height = sample.input[0], width = sample.input[1], channels = sample.input[2];
  const ELEMENT fill = from_real<ELEMENT>(sample.fill);
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 pixel = first_element<1>(block, step);
    if (pixel >= sample.pixels) return;
    const Odometer<3> place(pixel, sample.extents);
    f32 x, y;
    find_point(sample, place, x, y);
    x = bounded(x) - (sample.is_linear ? 0.5f : 0);
    y = bounded(y) - (sample.is_linear ? 0.5f : 0);
    const i64 left = (i32)floorf(x), top = (i32)floorf(y);
    const REAL right = x - floorf(x), down = y - floorf(y);
    const ELEMENT *from = global<const ELEMENT>(sample.from) + place.at[0] * height * width * channels;
    ELEMENT *to = global<ELEMENT>(sample.to) + pixel * channels;
#pragma unroll 1
    for (i64 channel = 0; channel < channels; channel++) {
      const auto tap = [&](i64 column, i64 row) {
        const bool is_inside = is_below(column, width) && is_below(row, height);
        return is_inside ? from[(row * width + column) * channels + channel] : fill;
      };
      if (!sample.is_linear) {
        to[channel] = tap(left, top);
        continue;
      }
      const REAL a = to_real<REAL>(tap(left, top)), b = to_real<REAL>(tap(left + 1, top));
      const REAL c = to_real<REAL>(tap(left, top + 1)), d = to_real<REAL>(tap(left + 1, top + 1));
      const REAL upper = a + (b - a) * right, lower = c + (d - c) * right;
      to[channel] = from_real<ELEMENT>(upper + (lower - upper) * down);
    }
  }
}

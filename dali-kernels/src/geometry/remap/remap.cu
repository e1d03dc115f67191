// Reads each pixel of type ELEMENT from a point of its own, which FIELD gives. The fields are those of `fields.rs`.

enum Field { MAPS, SHIFTS, SPHERE, JITTER, AXES, LENS, ELASTIC };
enum { CONSTANT, CLAMP, REFLECT, REFLECT_101, WRAP, FADED };

struct Sample {
  u64 from, to, pixels;
  u64 extents[3];  // The output's volumes, height and width.
  i64 input[3];    // Height, width and channels.
  u64 tables[2], number, fill;
  u32 spread;
  f32 values[9];
};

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

DEVICE void find_point(const Sample &sample, const Odometer<3> &place, f32 &x, f32 &y) {
  const u64 row = place.at[1], column = place.at[2], height = sample.extents[1], width = sample.extents[2];
  const f32 *table = global<const f32>(sample.tables[0]), (&values)[9] = sample.values;
  const f32 centre_x = (f32)width / 2, centre_y = (f32)height / 2;
  x = (f32)column, y = (f32)row;
  if (FIELD == MAPS) {
    const u64 at = (place.at[0] / sample.number * height + row) * width + column;
    x = table[at] + (values[0] + values[1] * x);
    y = global<const f32>(sample.tables[1])[at] + (values[0] + values[1] * y);
  } else if (FIELD == SHIFTS) {
    x += table[row], y += table[height + column];
  } else if (FIELD == SPHERE) {
    const f32 off_x = x + 0.5f - centre_x, off_y = y + 0.5f - centre_y;
    const f32 radius = sqrtf(off_x * off_x + off_y * off_y) / fmaxf(centre_x, centre_y);
    x = centre_x + off_x * radius, y = centre_y + off_y * radius;
  } else if (FIELD == JITTER) {
    const u64 word = scrambled(sample.number, row * width + column);
    x = moved(column, width, (u32)word, sample.spread);
    y = moved(row, height, (u32)(word >> 32), sample.spread);
  } else if (FIELD == AXES) {
    x = table[height + column], y = table[row];
  } else if (FIELD == LENS) {
    const f32 off_x = x - centre_x, off_y = y - centre_y;
    const f32 u = off_x * (1 / (f32)width), v = off_y * (1 / (f32)height), square = u * u + v * v;
    const f32 growth = 1 + values[0] * (square + square * square);
    x = off_x * growth + (centre_x + 0.5f), y = off_y * growth + (centre_y + 0.5f);
  } else {
    const f32 *cell = table + row / sample.number * 2 * width + column;
    const f32 share = (f32)(row % sample.number) / (f32)sample.number;
    const f32 u = x + 0.5f + (cell[0] + (cell[2 * width] - cell[0]) * share);
    const f32 v = y + 0.5f + (cell[width] + (cell[3 * width] - cell[width]) * share);
    const f32 scale = 1 / (values[6] * u + values[7] * v + values[8]);
    x = (values[0] * u + values[1] * v + values[2]) * scale, y = (values[3] * u + values[4] * v + values[5]) * scale;
  }
}

// The two pixels around a point along one axis. -1 stands for the fill.
struct Taps {
  i64 first, second;
  f32 fraction;

  DEVICE Taps(f32 at, i64 extent) {
    if (BORDER == REFLECT || BORDER == REFLECT_101 || BORDER == WRAP) {
      const f32 low = BORDER == REFLECT_101 ? 0.5f : 0, len = fmaxf((f32)extent - 2 * low, 1.17549435e-38f);
      const f32 period = BORDER == WRAP ? len : 2 * len, phase = (at - low) - floorf((at - low) * (1 / period)) * period;
      if (!(at >= low && at < low + len)) at = low + (phase > len ? period - phase : phase);
    }
    // NaN goes to the low end.
    at = fminf(fmaxf(at - (IS_LINEAR ? 0.5f : 0), -1), (f32)extent);
    fraction = at - floorf(at);
    first = resolved((i64)floorf(at), extent), second = resolved((i64)floorf(at) + 1, extent);
  }

  static DEVICE i64 resolved(i64 index, i64 extent) {
    if (is_below(index, extent)) return index;
    if (BORDER == CONSTANT || BORDER == FADED) return -1;
    return (index < 0) == (BORDER == WRAP) ? extent - 1 : 0;
  }

  DEVICE f32 inside() const { return (first < 0 ? 0 : 1 - fraction) + (second < 0 ? 0 : fraction); }
};

BATCH_KERNEL(remap, Sample) {
  const i64 height = sample.input[0], width = sample.input[1], channels = sample.input[2];
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 pixel = first_element<1>(block, step);
    if (pixel >= sample.pixels) return;
    const Odometer<3> place(pixel, sample.extents);
    f32 x, y;
    find_point(sample, place, x, y);
    const Taps across(x, width), down(y, height);
    const ELEMENT *from = global<const ELEMENT>(sample.from) + place.at[0] * height * width * channels;
    ELEMENT *to = global<ELEMENT>(sample.to) + pixel * channels;
#pragma unroll 1
    for (i64 channel = 0; channel < channels; channel++) {
      const auto tap = [&](i64 column, i64 row) {
        return (column | row) < 0 ? global<const ELEMENT>(sample.fill)[channel] : from[(row * width + column) * channels + channel];
      };
      if (!IS_LINEAR) {
        to[channel] = tap(across.first, down.first);
        continue;
      }
      const auto line = [&](i64 row) {
        const REAL left = to_real<REAL>(tap(across.first, row));
        return fused(to_real<REAL>(tap(across.second, row)) - left, (REAL)across.fraction, left);
      };
      const REAL upper = line(down.first);
      REAL value = fused(line(down.second) - upper, (REAL)down.fraction, upper);
      if (BORDER == FADED) {
        const REAL share = across.inside() * down.inside(), fill = (1 - share) * to_real<REAL>(tap(-1, -1));
        value = (value - fill) * share + fill;
      }
      to[channel] = from_real<ELEMENT>(value);
    }
  }
}

// Warps IN to OUT with TAPS taps on each axis. A block has a tile of the output, whose input is
// compact at any angle, and each thread makes whole pixels down one of its columns.

// Arrays go x, y, z.
struct Sample {
  u64 from, to, fill, channels;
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
// With more taps than these, the channels of a pixel would not fit in registers.
constexpr int CHANNELS_AT_ONCE = UNROLLS && TAPS <= 2 && !HAS_DEPTH ? 4 : 1;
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

  DEVICE Taps(f32 coordinate) {
    // NaN goes to the low end.
    constexpr f32 farthest = 1 << 30;
    coordinate = fminf(fmaxf(coordinate, -farthest), farthest);
    const f32 whole = floorf(coordinate);
    fraction = coordinate - whole;
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) at[tap] = (i32)whole - BEFORE + tap;
  }

  DEVICE bool are_inside(i32 extent) const { return is_below(at[0], max(extent - (TAPS - 1), 0)); }

  DEVICE void resolve_all(u32 border, i32 extent) {
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++) at[tap] = resolve(border, at[tap], extent);
  }

  // A point on a pixel takes that alone, so that a NaN beside it stays there.
  template <class Value>
  DEVICE REAL blend(Value value) const {
    const REAL own = value(at[BEFORE]);
    if (TAPS == 1 || (HAS_NANS && fraction == 0)) return own;
    const f32 t = fraction, rest = 1 - fraction;
    const f32 cubic[4] = {-0.75f * t * rest * rest, 0, (1.25f * rest - 2.25f) * rest * rest + 1, -0.75f * rest * t * t};
    REAL sum = own;
#pragma unroll
    for (int tap = 0; tap < TAPS; tap++)
      if (tap != BEFORE) sum = fused(value(at[tap]) - own, (REAL)(TAPS == 2 ? t : cubic[tap]), sum);
    return sum;
  }
};

// Writes a pixel. `read` gives a channel of the input's pixel at x, y and z.
template <class Read>
DEVICE void write_pixel(OUT *to, INDEX channels, const Taps &across, const Taps &down, const Taps &deep, Read read) {
#pragma unroll CHANNELS_AT_ONCE
  for (INDEX channel = 0; channel < channels; channel++) {
#if MOVES
    to[channel] = read(across.at[0], down.at[0], deep.at[0], channel);
#else
    const auto plane = [&](i32 z) {
      return down.blend([&](i32 y) { return across.blend([&](i32 x) { return read(x, y, z, channel); }); });
    };
    to[channel] = from_real<OUT>(HAS_DEPTH ? deep.blend(plane) : plane(0));
#endif
  }
}

BATCH_KERNEL(warp, Sample) {
  const INDEX channels = CHANNELS, row_len = channels * sample.extents[0], plane_len = row_len * sample.extents[1];
  const u32 width = sample.size[0], height = sample.size[1], depth = HAS_DEPTH ? sample.size[2] : 1;
  const u32 tiles_across = (width + WARP - 1) / WARP, tiles_down = (height + TILE_ROWS - 1) / TILE_ROWS;
  const u32 band = block / tiles_across, plane = band / tiles_down;
  const u32 x = (block - band * tiles_across) * WARP + threadIdx.x % WARP, top = (band - plane * tiles_down) * TILE_ROWS;
  if (x >= width) return;
  const IN *volume = global<const IN>(sample.from) + (INDEX)(plane / depth) * sample.extents[2] * plane_len;
  OUT *column = global<OUT>(sample.to) + ((INDEX)plane * height * width + x) * channels;
#pragma unroll 1
  for (u32 y = top + threadIdx.x / WARP; y < min(top + TILE_ROWS, height); y += WARPS) {
    const auto mapped = [&](int axis) {
      const f32(&row)[4] = sample.matrix[axis];
      return fmaf(row[0], (f32)x, fmaf(row[1], (f32)y, HAS_DEPTH ? fmaf(row[2], (f32)(plane % depth), row[3]) : row[3]));
    };
    f32 point[3] = {mapped(0), mapped(1), HAS_DEPTH ? mapped(2) : 0};
    if (sample.is_perspective) point[0] /= mapped(2), point[1] /= mapped(2);
    Taps across(point[0]), down(point[1]), deep(HAS_DEPTH ? point[2] : 0);
    OUT *to = column + (INDEX)y * width * channels;

    if (across.are_inside(sample.extents[0]) && down.are_inside(sample.extents[1]) &&
        (!HAS_DEPTH || deep.are_inside(sample.extents[2]))) {
      const IN *corner = volume + (HAS_DEPTH * deep.at[0] * plane_len + down.at[0] * row_len + across.at[0] * channels);
#if READS_WORDS
      // Two neighbouring pixels take fewer loads as words than as bytes.
      Group<IN, 2 * CHANNELS> rows[2];
      if (rows->is_inside(corner, corner + row_len, {volume, volume + plane_len})) {
        rows[0].load_inside(corner), rows[1].load_inside(corner + row_len);
        write_pixel(to, channels, across, down, deep, [&](i32 x, i32 y, i32, INDEX channel) {
          return rows[y - down.at[0]].real<REAL>((x - across.at[0]) * CHANNELS + channel);
        });
        continue;
      }
#endif
      write_pixel(to, channels, across, down, deep, [&](i32 x, i32 y, i32 z, INDEX channel) {
        const IN *row = corner + (HAS_DEPTH * (z - deep.at[0]) * plane_len + (y - down.at[0]) * row_len);
        return VALUE((row + (x - across.at[0]) * channels)[channel]);
      });
      continue;
    }
    across.resolve_all(sample.border, sample.extents[0]), down.resolve_all(sample.border, sample.extents[1]);
    if (HAS_DEPTH) deep.resolve_all(sample.border, sample.extents[2]);
    write_pixel(to, channels, across, down, deep, [&](i32 x, i32 y, i32 z, INDEX channel) {
      return (x | y | z) < 0 ? VALUE(global<const FILL>(sample.fill)[channel])
                             : VALUE((volume + (z * plane_len + y * row_len + x * channels))[channel]);
    });
#if FADES
    const f32 share = across.blend([](i32 x) { return (REAL)(x >= 0); }) * down.blend([](i32 y) { return (REAL)(y >= 0); });
    for (INDEX channel = 0; channel < channels; channel++) {
      const REAL fill = (1 - share) * to_real<REAL>(global<const FILL>(sample.fill)[channel]);
      to[channel] = from_real<OUT>((to_real<REAL>(to[channel]) - fill) * share + fill);
    }
#endif
  }
}

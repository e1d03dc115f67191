// Sums of separable convolutions. The sums have the CPU's order, and so its bits: depth, width, then
// one chain over the heights of all terms.

// The index inside `0..len` that `index` mirrors to.
DEVICE i64 reflect(i64 index, i64 len) {
  if (index >= 0 && index < len) return index;
  const u64 period = max(2 * len - 2, 1ll), phase = (u64)llabs(index) % period;
  return min(phase, period - phase);
}

// A zero weight would still spread a NaN or an infinity.
DEVICE bool counts(REAL weight, int tap, int radius) { return weight != 0 || tap == radius; }

#ifdef TILE_ROWS

// All passes in one kernel. A block has TILE_ROWS rows of TILE_LEN elements. Each warp stages input
// rows in a buffer of its own, and filters them along their length into the block's tile.
struct Sample {
  u64 from, to;
  u64 weights, terms;  // For each term, windows along depth, width and height.
  i64 depth, height, width, channels;
  u64 radius_z, radius_y, radius_x, margin;  // The margin is in elements, and a multiple of 4.
  u64 tiles_down, tiles_across;
};

typedef Run<REAL, 4> Quad;
constexpr int OWN_ROWS = TILE_ROWS / WARPS;
static_assert(TILE_LEN == 4 * WARP, "a warp covers a row of the tile");

// Four elements of a row from `first` on, reflected at its ends.
DEVICE Run<IN, 4> load_reflected(const Sample &sample, const IN *row, i64 first) {
  Run<IN, 4> run;
  if (first >= 0 && first + 4 <= sample.width * sample.channels) {
    run.load(row + first, 4);
    return run;
  }
  // The shift makes the division round down.
  const u64 shifted = first + sample.margin * sample.channels, pixel = shifted / sample.channels;
  i64 x = pixel - sample.margin, channel = shifted - pixel * sample.channels;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    run.at[i] = row[reflect(x, sample.width) * sample.channels + channel];
    if (++channel == sample.channels) channel = 0, x++;
  }
  return run;
}

BATCH_KERNEL(convolve_tiles, Sample) {
  extern __shared__ __align__(16) u8 shared[];
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const int radius_z = sample.radius_z, radius_y = sample.radius_y, radius_x = sample.radius_x;
  const int margin = sample.margin, channels = sample.channels, staged_len = TILE_LEN + 2 * margin;
  REAL *tile = (REAL *)shared, *staged = tile + (TILE_ROWS + 2 * radius_y) * TILE_LEN + warp * staged_len;

  const u32 band = block / (u32)sample.tiles_across, plane = band / (u32)sample.tiles_down;
  const i64 left = (i64)(block % (u32)sample.tiles_across) * TILE_LEN;
  const i64 top = (i64)(band % (u32)sample.tiles_down) * TILE_ROWS, z = plane % (u32)sample.depth;
  const i64 row_len = sample.width * sample.channels, plane_len = sample.height * row_len;
  const IN *volume = global<const IN>(sample.from) + (plane - z) * plane_len;
  const int rows = remaining<TILE_ROWS>(top, sample.height), len = remaining<TILE_LEN>(left, row_len);
  const bool has_output = warp * OWN_ROWS < rows && 4 * lane < len;

  Quad totals[OWN_ROWS];
#pragma unroll
  for (int i = 0; i < 4 * OWN_ROWS; i++) totals[i / 4].at[i % 4] = -0.0f;

  const REAL *weights = global<const REAL>(sample.weights);
  for (int term = 0; term < (int)sample.terms; term++) {
    const REAL *along_z = weights, *along_x = along_z + 2 * radius_z + 1, *along_y = along_x + 2 * radius_x + 1;
    weights = along_y + 2 * radius_y + 1;
    if (term > 0) __syncthreads();

    // Rows and columns are rounded up to what a thread of the last pass reads.
    const int needed_rows = (rows + OWN_ROWS - 1) / OWN_ROWS * OWN_ROWS + 2 * radius_y, needed_len = (len + 3) & ~3;
    for (int row = warp; row < needed_rows; row += WARPS) {
      const IN *source = volume + reflect(top + row - radius_y, sample.height) * row_len;
      for (int at = 4 * lane; at < needed_len + 2 * margin; at += TILE_LEN) {
        Quad sum = {{-0.0f, -0.0f, -0.0f, -0.0f}};
        for (int tap = 0; tap <= 2 * radius_z; tap++) {
          const REAL weight = along_z[tap];
          if (!counts(weight, tap, radius_z)) continue;
          const IN *in_plane = source + reflect(z + tap - radius_z, sample.depth) * plane_len;
          const Run<IN, 4> run = load_reflected(sample, in_plane, left - margin + at);
#pragma unroll
          for (int i = 0; i < 4; i++) sum.at[i] = fused(to_real<REAL>(run.at[i]), weight, sum.at[i]);
        }
        *(Quad *)(staged + at) = sum;
      }
      __syncwarp();

      // Lanes take neighbouring elements, so no shift makes a bank conflict.
      Quad sum = {{-0.0f, -0.0f, -0.0f, -0.0f}};
      for (int tap = 0; tap <= 2 * radius_x; tap++) {
        const REAL weight = along_x[tap], *shifted = staged + margin + (tap - radius_x) * channels + lane;
        if (!counts(weight, tap, radius_x)) continue;
#pragma unroll
        for (int i = 0; i < 4; i++)
          if (i * WARP + lane < needed_len) sum.at[i] = fused(shifted[i * WARP], weight, sum.at[i]);
      }
#pragma unroll
      for (int i = 0; i < 4; i++) tile[row * TILE_LEN + i * WARP + lane] = sum.at[i];
      __syncwarp();
    }
    __syncthreads();
    if (!has_output) continue;

    // A window of rows slides through registers, so each tap loads one row for all of them.
    const Quad *column = (const Quad *)tile + warp * OWN_ROWS * WARP + lane;
    Quad window[OWN_ROWS];
#pragma unroll
    for (int row = 1; row < OWN_ROWS; row++) window[row] = column[(row - 1) * WARP];
#pragma unroll OWN_ROWS
    for (int tap = 0; tap <= 2 * radius_y; tap++) {
#pragma unroll
      for (int row = 1; row < OWN_ROWS; row++) window[row - 1] = window[row];
      window[OWN_ROWS - 1] = column[(tap + OWN_ROWS - 1) * WARP];
      const REAL weight = along_y[tap];
      if (!counts(weight, tap, radius_y)) continue;
#pragma unroll
      for (int i = 0; i < 4 * OWN_ROWS; i++)
        totals[i / 4].at[i % 4] = fused(window[i / 4].at[i % 4], weight, totals[i / 4].at[i % 4]);
    }
  }

  OUT *corner = global<OUT>(sample.to) + plane * plane_len + top * row_len + left;
#pragma unroll
  for (int own = 0; own < OWN_ROWS; own++) {
    const int row = warp * OWN_ROWS + own;
    Run<OUT, 4> run;
#pragma unroll
    for (int i = 0; i < 4; i++) run.at[i] = from_real<OUT>(totals[own].at[i]);
    if (row < rows) run.store(corner + row * row_len + 4 * lane, len - 4 * lane);
  }
}

#else

// One pass along one axis, for windows and pixels too wide for a tile.
struct Sample {
  u64 from, to, len;
  u64 earlier;  // The sum of the terms so far, or 0.
  u64 weights, radius;
  u64 extents[3];  // Outer, the axis, inner.
};

BATCH_KERNEL(convolve_axis, Sample) {
  const int radius = sample.radius;
  for (int step = 0; step < STEPS; step++) {
    const u64 index = first_element<1>(block, step);
    if (index >= sample.len) return;
    const i64 at = Odometer<3>(index, sample.extents).at[1], stride = sample.extents[2];
    const IN *line = global<const IN>(sample.from) + index - at * stride;
    REAL sum = sample.earlier ? global<const REAL>(sample.earlier)[index] : -0.0f;
    for (int tap = 0; tap <= 2 * radius; tap++) {
      const REAL weight = global<const REAL>(sample.weights)[tap];
      if (counts(weight, tap, radius))
        sum = fused(to_real<REAL>(line[reflect(at + tap - radius, sample.extents[1]) * stride]), weight, sum);
    }
    global<OUT>(sample.to)[index] = from_real<OUT>(sum);
  }
}

#endif

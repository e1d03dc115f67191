// Sums of separable convolutions. The sums have the CPU's order, and so its bits: depth, width, then
// one chain over the heights of all terms.

// The index inside `0..len` that `index` mirrors to.
template <class I>
DEVICE I reflect(I index, I len) {
  if (is_below(index, len)) return index;
  const I period = max(2 * len - 2, (I)1), phase = (index < 0 ? -index : index) % period;
  return min(phase, period - phase);
}

// A zero weight would still spread a NaN or an infinity.
DEVICE bool counts(REAL weight, int tap, int radius) { return !HAS_NANS || weight != 0 || tap == radius; }

#ifdef TILE_ROWS

// All passes in one kernel. A block has TILE_ROWS rows of TILE_LEN elements. Each warp stages input
// rows in a buffer of its own, and filters them along their length into the block's tile.
struct Sample {
  u64 from, to;
  u64 weights;  // For each term, windows along depth, width and height.
  i32 terms, depth, height, width, channels;
  i32 radius_z, radius_y, radius_x;
  u32 tiles_down, tiles_across;
};

typedef Run<REAL, 4> Quad;
constexpr int OWN_ROWS = TILE_ROWS / WARPS;
static_assert(TILE_LEN == 4 * WARP, "a warp covers a row of the tile");

// Filters the staged row into the tile's.
DEVICE void filter_row(const REAL *staged, REAL *filtered, const REAL *weights, int radius, int channels, int len) {
  const int lane = threadIdx.x % WARP;
  Quad sum = {{-0.0f, -0.0f, -0.0f, -0.0f}};
#ifdef CHANNELS
  // A lane has four neighbours, whose taps it takes from a few wide loads.
  constexpr int MARGIN = (RADIUS_X * CHANNELS + 3) & ~3;
  if (4 * lane >= len) return;
  Quad quads[MARGIN / 2 + 1];
#pragma unroll
  for (int i = 0; i <= MARGIN / 2; i++) quads[i] = ((const Quad *)(staged - MARGIN))[lane + i];
#pragma unroll
  for (int tap = 0; tap <= 2 * RADIUS_X; tap++) {
    if (!counts(weights[tap], tap, RADIUS_X)) continue;
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const int at = MARGIN + (tap - RADIUS_X) * CHANNELS + i;
      sum.at[i] = fused(quads[at / 4].at[at % 4], weights[tap], sum.at[i]);
    }
  }
  ((Quad *)filtered)[lane] = sum;
#else
  // Lanes take neighbouring elements, so no shift makes a bank conflict.
  for (int tap = 0; tap <= 2 * radius; tap++) {
    const REAL weight = weights[tap], *shifted = staged + (tap - radius) * channels + lane;
    if (!counts(weight, tap, radius)) continue;
#pragma unroll
    for (int i = 0; i < 4; i++)
      if (i * WARP + lane < len) sum.at[i] = fused(shifted[i * WARP], weight, sum.at[i]);
  }
#pragma unroll
  for (int i = 0; i < 4; i++) filtered[i * WARP + lane] = sum.at[i];
#endif
}

BATCH_KERNEL(convolve_tiles, Sample) {
  extern __shared__ __align__(16) u8 shared[];
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
#ifdef CHANNELS
  constexpr int radius_z = 0, radius_y = RADIUS_Y, radius_x = RADIUS_X, channels = CHANNELS, terms = TERMS;
  constexpr int STAGING_STEPS = 2;
#else
  const int radius_z = sample.radius_z, radius_y = sample.radius_y, radius_x = sample.radius_x;
  const int channels = sample.channels, terms = sample.terms;
  constexpr int STAGING_STEPS = 1;
#endif
  const int margin = (radius_x * channels + 3) & ~3, staged_len = TILE_LEN + 2 * margin;
  REAL *tile = (REAL *)shared, *staged = tile + (TILE_ROWS + 2 * radius_y) * TILE_LEN + warp * staged_len;

  const u32 band = block / sample.tiles_across, plane = band / sample.tiles_down;
  const i32 left = (block - band * sample.tiles_across) * TILE_LEN;
  const i32 top = (band - plane * sample.tiles_down) * TILE_ROWS, z = radius_z == 0 ? 0 : plane % sample.depth;
  const i32 row_len = sample.width * channels, plane_len = sample.height * row_len;
  const IN *volume = global<const IN>(sample.from) + (i64)(plane - z) * plane_len;
  const int rows = min(sample.height - top, TILE_ROWS), len = min(row_len - left, TILE_LEN);
  const bool has_output = warp * OWN_ROWS < rows && 4 * lane < len;
  const auto reflected = [&](i32 x) { return reflect(x, sample.width); };

  Quad totals[OWN_ROWS];
#pragma unroll
  for (int i = 0; i < 4 * OWN_ROWS; i++) totals[i / 4].at[i % 4] = -0.0f;

  const REAL *weights = global<const REAL>(sample.weights);
#pragma unroll 1
  for (int term = 0; term < terms; term++) {
    const REAL *along_z = weights, *along_x = along_z + 2 * radius_z + 1, *along_y = along_x + 2 * radius_x + 1;
    weights = along_y + 2 * radius_y + 1;
    if (term > 0) __syncthreads();
#ifdef CHANNELS
    // Copies stay in registers, since no store can change them.
    REAL own_z[1] = {along_z[0]}, own_x[2 * RADIUS_X + 1];
#pragma unroll
    for (int tap = 0; tap <= 2 * RADIUS_X; tap++) own_x[tap] = along_x[tap];
    along_z = own_z, along_x = own_x;
#endif

    // Rows and columns are rounded up to what a thread of the last pass reads.
    const int needed_rows = (rows + OWN_ROWS - 1) / OWN_ROWS * OWN_ROWS + 2 * radius_y, needed_len = (len + 3) & ~3;
#pragma unroll 1
    for (int row = warp; row < needed_rows; row += WARPS) {
      const IN *source = volume + reflect(top + row - radius_y, sample.height) * row_len;
#pragma unroll STAGING_STEPS
      for (int step = 0; step * TILE_LEN < staged_len; step++) {
        const int at = step * TILE_LEN + 4 * lane;
        if (at >= needed_len + 2 * margin) break;
        const Column<IN> column(left - margin + at, sample.width, channels);
        Quad sum = {{-0.0f, -0.0f, -0.0f, -0.0f}};
        for (int tap = 0; tap <= 2 * radius_z; tap++) {
          const REAL weight = along_z[tap];
          if (!counts(weight, tap, radius_z)) continue;
          const IN *in_plane = radius_z == 0 ? source : source + (i64)reflect(z + tap - radius_z, sample.depth) * plane_len;
          const auto group = column.load(in_plane, reflected, IN());
#pragma unroll
          for (int i = 0; i < 4; i++) sum.at[i] = fused(group.template real<REAL>(i), weight, sum.at[i]);
        }
        *(Quad *)(staged + at) = sum;
      }
      __syncwarp();
      filter_row(staged + margin, tile + row * TILE_LEN, along_x, radius_x, channels, needed_len);
      __syncwarp();
    }
    __syncthreads();
    if (!has_output) continue;

    // A window of rows slides through registers, so each tap loads one row for all of them.
    const Quad *column = (const Quad *)tile + warp * OWN_ROWS * WARP + lane;
    Quad window[OWN_ROWS];
#pragma unroll
    for (int row = 1; row < OWN_ROWS; row++) window[row] = column[(row - 1) * WARP];
#ifdef CHANNELS
#pragma unroll
#else
#pragma unroll OWN_ROWS
#endif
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

  OUT *corner = global<OUT>(sample.to) + (i64)plane * plane_len + ((top + warp * OWN_ROWS) * row_len + left + 4 * lane);
#pragma unroll
  for (int own = 0; own < OWN_ROWS; own++, corner += row_len) {
    Run<OUT, 4> run;
#pragma unroll
    for (int i = 0; i < 4; i++) run.at[i] = from_real<OUT>(totals[own].at[i]);
    if (warp * OWN_ROWS + own < rows) run.store(corner, len - 4 * lane);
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
        sum = fused(to_real<REAL>(line[reflect(at + tap - radius, (i64)sample.extents[1]) * stride]), weight, sum);
    }
    global<OUT>(sample.to)[index] = from_real<OUT>(sum);
  }
}

#endif

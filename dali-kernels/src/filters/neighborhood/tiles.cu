// Small windows on planes. A block stages the input of its tile in shared memory, with the border,
// and each thread makes four elements in each of some rows.

constexpr int OWN_ROWS = TILE_ROWS / WARPS;
// A staged row starts on a multiple of 4 elements, which keeps its loads wide.
constexpr int LEAD = (ANCHOR_X * CHANNELS + 3) & ~3, SKIPPED = LEAD - ANCHOR_X * CHANNELS;
// The fours that hold all which a thread reads of a row.
constexpr int READ = (SKIPPED + (WINDOW_X - 1) * CHANNELS + 7) / 4;
constexpr int STAGED_ROWS = TILE_ROWS + WINDOW_Y - 1, STAGED_FOURS = WARP + READ - 1;

// Where a block and a thread are.
struct Tile {
  u32 plane;
  i32 top, left, row_len;
  // The thread's first row in the tile, and how many of its rows and elements are in the output.
  int first_row, rows, count;

  DEVICE Tile(const Sample &sample, u32 block) {
    const i32 height = sample.extents[2];
    row_len = (i32)sample.extents[3] * CHANNELS;
    const u32 across = (row_len + 4 * WARP - 1) / (4 * WARP), down = (height + TILE_ROWS - 1) / TILE_ROWS;
    const u32 band = block / across;
    plane = band / down;
    top = (band - plane * down) * TILE_ROWS, left = (block - band * across) * 4 * WARP;
    first_row = threadIdx.x / WARP * OWN_ROWS;
    rows = height - top - first_row, count = row_len - first();
  }

  DEVICE i32 first() const { return left + 4 * (threadIdx.x % WARP); }

  template <class T>
  DEVICE T *output(const Sample &sample) const {
    return global<T>(sample.to) + (plane * sample.extents[2] + top + first_row) * row_len + first();
  }

  // Fills `staged` with what `value` makes of each element of a group.
  template <class T, class V, class Value>
  DEVICE void stage(const Sample &sample, Run<V, 4> *staged, T fill, Value value) const {
    const i32 height = sample.input[1], width = sample.input[2];
    const T *start = global<const T>(sample.from) + plane * sample.input[1] * sample.input[2] * CHANNELS;
    const int needed = min(((i32)sample.extents[2] - top + OWN_ROWS - 1) / OWN_ROWS * OWN_ROWS, TILE_ROWS) + WINDOW_Y - 1;
    const auto resolved = [&](i32 x) { return resolve(sample.outside, x, width); };
    // A thread keeps to one column, so that it works out its border once.
    constexpr int STEP = THREADS / STAGED_FOURS;
    const int four = threadIdx.x % STAGED_FOURS;
    const Column<T> column(left - LEAD + 4 * four, width, CHANNELS);
    if (threadIdx.x < STEP * STAGED_FOURS && left + 4 * (four - READ + 1) < row_len) {
#pragma unroll 1
      for (int row = threadIdx.x / STAGED_FOURS; row < needed; row += STEP) {
        const i32 y = resolve(sample.outside, top + row - (i32)sample.anchor[1], height);
        Group<T, 4> group;
        if (y >= 0) {
          group = column.load(start + y * width * CHANNELS, resolved, fill);
        } else {
#pragma unroll
          for (int i = 0; i < 4; i++) group.set(i, fill);
        }
        staged[row * STAGED_FOURS + four] = {{value(group, 0), value(group, 1), value(group, 2), value(group, 3)}};
      }
    }
    __syncthreads();
  }

  // What the thread reads of a staged row, counted from its own first.
  template <class V>
  DEVICE const Run<V, 4> *reads(const Run<V, 4> *staged, int row) const {
    return staged + (first_row + row) * STAGED_FOURS + threadIdx.x % WARP;
  }
};

// The value under column `dx` of the window of element `i`.
template <class V>
DEVICE V under(const Run<V, 4> *fours, int i, int dx) {
  const int at = SKIPPED + i + dx * CHANNELS;
  return fours[at / 4].at[at % 4];
}

#ifdef REAL

BATCH_KERNEL(correlate_tiles, Sample) {
  __shared__ Run<REAL, 4> staged[STAGED_ROWS * STAGED_FOURS];
  const Tile tile(sample, block);
  const u32 frame = tile.plane / (u32)(sample.frame_volumes * sample.extents[1]);
  const IN fill = sample.fill ? global<const IN>(sample.fill)[frame * sample.fill_step] : IN();
  tile.stage(sample, staged, fill, [](const Group<IN, 4> &group, int i) { return group.template real<REAL>(i); });
  if (tile.rows <= 0 || tile.count <= 0) return;

  const f32 *weights = global<const f32>(sample.weights) + frame * sample.weights_step;
  // From -0, the first multiply-add is the CPU's plain product.
  REAL sums[OWN_ROWS][4];
#pragma unroll
  for (int i = 0; i < 4 * OWN_ROWS; i++) sums[i / 4][i % 4] = -0.0;
  // More weights than these would not stay in registers.
  constexpr int ROWS_AT_ONCE = WINDOW_Y * WINDOW_X <= 9 ? STAGED_ROWS : 1;
#pragma unroll ROWS_AT_ONCE
  for (int row = 0; row < OWN_ROWS + WINDOW_Y - 1; row++) {
    Run<REAL, 4> fours[READ];
#pragma unroll
    for (int four = 0; four < READ; four++) fours[four] = tile.reads(staged, row)[four];
#pragma unroll
    for (int own = 0; own < OWN_ROWS; own++) {
      if (row < own || row >= own + WINDOW_Y) continue;
#pragma unroll
      for (int tap = 0; tap < 4 * WINDOW_X; tap++) {
        const int i = tap % 4, dx = tap / 4;
        sums[own][i] = fused(under(fours, i, dx), (REAL)weights[(row - own) * WINDOW_X + dx], sums[own][i]);
      }
    }
  }

  OUT *to = tile.output<OUT>(sample);
#pragma unroll
  for (int own = 0; own < OWN_ROWS; own++, to += tile.row_len) {
    Run<OUT, 4> run;
#pragma unroll
    for (int i = 0; i < 4; i++) run.at[i] = from_real<OUT>(sums[own][i]);
    if (own < tile.rows) run.store(to, tile.count);
  }

  const bool is_first = tile.top + tile.first_row == 0;
  if (!sample.copies_edges || (!is_first && tile.rows > OWN_ROWS && tile.first() >= CHANNELS && tile.count >= 4 + CHANNELS)) return;
  // Only outputs of the input's type and shape have their edges copied.
  IN *edge = tile.output<IN>(sample);
  const IN *from = global<const IN>(sample.from) + (edge - global<IN>(sample.to));
#pragma unroll 1
  for (int own = 0; own < min(tile.rows, OWN_ROWS); own++, edge += tile.row_len, from += tile.row_len) {
    const bool is_whole_row = (is_first && own == 0) || own == tile.rows - 1;
#pragma unroll
    for (int i = 0; i < 4; i++)
      if (i < tile.count && (is_whole_row || tile.first() + i < CHANNELS || tile.count - i <= CHANNELS)) edge[i] = from[i];
  }
}

#else

DEVICE void order(u32 &low, u32 &high) {
  const u32 least = min(low, high);
  high = max(low, high), low = least;
}

DEVICE u32 middle(u32 a, u32 b, u32 c) { return max(min(a, b), min(max(a, b), c)); }

// Neighbours share their columns, so the compiler sorts each only once.
DEVICE u32 median_of_nine(const Run<u32, 4> (&rows)[3][READ], int i) {
  u32 low[3], mid[3], high[3];
#pragma unroll
  for (int dx = 0; dx < 3; dx++) {
    low[dx] = under(rows[0], i, dx), mid[dx] = under(rows[1], i, dx), high[dx] = under(rows[2], i, dx);
    order(low[dx], mid[dx]), order(mid[dx], high[dx]), order(low[dx], mid[dx]);
  }
  return middle(max(max(low[0], low[1]), low[2]), middle(mid[0], mid[1], mid[2]), min(min(high[0], high[1]), high[2]));
}

BATCH_KERNEL(median_tiles, Sample) {
  __shared__ Run<u32, 4> staged[STAGED_ROWS * STAGED_FOURS];
  const Tile tile(sample, block);
  tile.stage(sample, staged, WORD(), [](const Group<WORD, 4> &group, int i) { return (u32)key_of(group.get(i)); });
  if (tile.count <= 0) return;

  WORD *to = tile.output<WORD>(sample);
#pragma unroll 1
  for (int own = 0; own < min(tile.rows, OWN_ROWS); own++, to += tile.row_len) {
#if WINDOW_X == 3 && WINDOW_Y == 3
    Run<u32, 4> rows[3][READ];
#pragma unroll
    for (int at = 0; at < 3 * READ; at++) rows[at / READ][at % READ] = tile.reads(staged, own + at / READ)[at % READ];
    Run<WORD, 4> run;
#pragma unroll
    for (int i = 0; i < 4; i++) run.at[i] = word_of(median_of_nine(rows, i));
    run.store(to, tile.count);
#else
#pragma unroll 1
    for (int i = 0; i < min(tile.count, 4); i++) {
      u32 keys[WINDOW_Y * WINDOW_X];
#pragma unroll
      for (int at = 0; at < WINDOW_Y * WINDOW_X; at++)
        keys[at] = ((const u32 *)tile.reads(staged, own + at / WINDOW_X))[SKIPPED + i + at % WINDOW_X * CHANNELS];
      // The compiler drops the steps of the sort that do not reach the middle.
      SORTING_NETWORK
      to[i] = word_of(keys[WINDOW_Y * WINDOW_X / 2]);
    }
#endif
  }
}

#endif

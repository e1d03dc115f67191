// Resampling with weights that the host has worked out, which are the CPU's.

// The run of input pixels that makes one output pixel.
struct alignas(16) Span {
  u64 first;
  u32 len, weights;
};

#ifdef STAGED_BYTES

// Height, then width, in one kernel. Each warp has one output row of a strip of columns: it sums the
// input rows into a buffer of its own, and sums along that. The warps of a block have neighbouring
// rows, so they share their input through the cache.
struct alignas(16) Strip {
  u32 first_pixel, pixels;  // Of the output.
  u32 first_element;        // Of an input row.
  u16 len, most_taps;
};

// What an output pixel reads of its strip's row.
struct alignas(4) Reach {
  u16 first_element, taps;
};

struct Sample {
  u64 from, to, input_len;
  u64 spans_y, weights_y, reaches;
  u64 weights_x;  // Each pixel's first weight, then each one's second, and so on, `pitch` apart.
  u64 strips;
  u32 channels, input_height, input_row_len, height, row_len, rows, strip_count, pitch;
};

// The elements of a row that a lane sums at a time.
constexpr int N = sizeof(IN) == 1 ? 8 : 4;

template <class Load>
DEVICE void sum_rows(const IN *from, u32 row_len, const REAL *weights, u32 taps, REAL *staged, Load load) {
  Run<REAL, N> sum;
#pragma unroll
  for (int i = 0; i < N; i++) sum.at[i] = -0.0f;
  __builtin_assume(taps > 0);
#pragma unroll 2
  for (u32 tap = 0; tap < taps; tap++, from += row_len) {
    const Group<IN, N> group = load(from);
    const REAL weight = weights[tap];
#pragma unroll
    for (int i = 0; i < N; i++) sum.at[i] = fused(group.template real<REAL>(i), weight, sum.at[i]);
  }
  *(Run<REAL, N> *)staged = sum;
}

BATCH_KERNEL(resample_strips, Sample) {
  __shared__ __align__(16) u8 shared[WARPS][STAGED_BYTES];
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  REAL *staged = (REAL *)shared[warp];
  const Strip strip = global<const Strip>(sample.strips)[block % sample.strip_count];
  const u32 row = block / sample.strip_count * WARPS + warp, plane = row / sample.height;
  if (row >= sample.rows) return;

  const Span down = global<const Span>(sample.spans_y)[row - plane * sample.height];
  const REAL *weights = global<const REAL>(sample.weights_y) + down.weights;
  const Bounds<IN> bounds = {global<const IN>(sample.from), global<const IN>(sample.from) + sample.input_len};
  const IN *corner = bounds.begin + ((u64)plane * sample.input_height + down.first) * sample.input_row_len + strip.first_element;
  const u64 last_row = (u64)(down.len - 1) * sample.input_row_len;
#pragma unroll 1
  for (u32 at = N * lane; at < strip.len; at += N * WARP) {
    const IN *from = corner + at;
    if (Group<IN, N>::is_inside(from, from + last_row, bounds)) {
      sum_rows(from, sample.input_row_len, weights, down.len, staged + at, [](const IN *inside) {
        Group<IN, N> group;
        group.load_inside(inside);
        return group;
      });
    } else {
      sum_rows(from, sample.input_row_len, weights, down.len, staged + at, [&](const IN *any) { return load_group<N>(any, bounds); });
    }
  }
  __syncwarp();

  // A lane writes at least a word at a time: whole pixels if their size is known, and else elements.
#ifdef CHANNELS
  constexpr u32 channels = CHANNELS, PART = CHANNELS;
#else
  constexpr u32 PART = 1;
  const u32 channels = sample.channels;
#endif
  constexpr int PARTS = (4 + sizeof(OUT) - 1) / sizeof(OUT);
  const u32 len = strip.pixels * channels;
  OUT *to = global<OUT>(sample.to) + (u64)row * sample.row_len + strip.first_pixel * channels;
#pragma unroll 1
  for (u32 at = PARTS * PART * lane; at < len; at += PARTS * PART * WARP) {
    const REAL *values[PARTS];
    u32 pixels[PARTS], taps[PARTS];
    REAL sums[PARTS * PART];
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
      const u32 element = at + part * PART, pixel = element / channels;
      pixels[part] = strip.first_pixel + pixel;
      const Reach reach = global<const Reach>(sample.reaches)[pixels[part]];
      values[part] = staged + (reach.first_element + element - pixel * channels);
      taps[part] = element < len ? reach.taps : 0;
    }
#pragma unroll
    for (int i = 0; i < PARTS * PART; i++) sums[i] = -0.0f;
    const REAL *of_tap = global<const REAL>(sample.weights_x);
#pragma unroll 1
    for (u32 tap = 0; tap < strip.most_taps; tap++, of_tap += sample.pitch) {
      Run<REAL, PARTS> own;
#ifdef CHANNELS
      own.load(of_tap + pixels[0], PARTS);
#else
#pragma unroll
      for (int part = 0; part < PARTS; part++) own.at[part] = of_tap[pixels[part]];
#endif
#pragma unroll
      for (int part = 0; part < PARTS; part++) {
        if (tap >= taps[part]) continue;
#pragma unroll
        for (int c = 0; c < PART; c++)
          sums[part * PART + c] = fused(values[part][tap * channels + c], own.at[part], sums[part * PART + c]);
      }
    }
    Run<OUT, PARTS * PART> run;
#pragma unroll
    for (int i = 0; i < PARTS * PART; i++) run.at[i] = from_real<OUT>(sums[i]);
    run.store(to + at, len - at);
  }
}

#else

// One pass along one axis: for depth, and where one pixel's span is too wide for a warp's buffer.
struct Sample {
  u64 from, to, len, spans, weights, input_extent;
  u64 extents[3];  // Of the output: outer, the axis, inner.
};

BATCH_KERNEL(resample_axis, Sample) {
  for (int step = 0; step < STEPS; step++) {
    const u64 index = first_element<1>(block, step);
    if (index >= sample.len) return;
    const Odometer<3> place(index, sample.extents);
    const Span span = global<const Span>(sample.spans)[place.at[1]];
    const u64 stride = sample.extents[2];
    const IN *line = global<const IN>(sample.from) + (place.at[0] * sample.input_extent + span.first) * stride + place.at[2];
    const REAL *weights = global<const REAL>(sample.weights) + span.weights;
    REAL sum = -0.0f;
    for (u32 tap = 0; tap < span.len; tap++) sum = fused(to_real<REAL>(line[tap * stride]), weights[tap], sum);
    global<OUT>(sample.to)[index] = from_real<OUT>(sum);
  }
}

#endif

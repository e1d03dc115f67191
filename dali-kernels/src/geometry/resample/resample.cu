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
struct Strip {
  u64 first_pixel, pixels;  // Of the output.
  u64 first_element, len;   // Of an input row.
};

struct Sample {
  u64 from, to, channels;
  u64 input_height, input_row_len, height, row_len, rows;
  u64 spans_y, weights_y, spans_x, weights_x, strips, strip_count;
};

BATCH_KERNEL(resample_strips, Sample) {
  __shared__ __align__(16) u8 shared[WARPS][STAGED_BYTES];
  const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  REAL *staged = (REAL *)shared[warp];
  const Strip strip = global<const Strip>(sample.strips)[block % (u32)sample.strip_count];
  const u64 row = (u64)(block / (u32)sample.strip_count) * WARPS + warp, plane = row / sample.height;
  if (row >= sample.rows) return;

  const Span down = global<const Span>(sample.spans_y)[row - plane * sample.height];
  const REAL *weights = global<const REAL>(sample.weights_y) + down.weights;
  const IN *corner = global<const IN>(sample.from) + strip.first_element +
                     (plane * sample.input_height + down.first) * sample.input_row_len;
  for (int at = 4 * lane; at < (int)strip.len; at += 4 * WARP) {
    Run<REAL, 4> sum = {{-0.0f, -0.0f, -0.0f, -0.0f}};
#pragma unroll 2
    for (u32 tap = 0; tap < down.len; tap++) {
      Run<IN, 4> run;
      run.load(corner + tap * sample.input_row_len + at, (int)strip.len - at);
#pragma unroll
      for (int i = 0; i < 4; i++) sum.at[i] = fused(to_real<REAL>(run.at[i]), weights[tap], sum.at[i]);
    }
    *(Run<REAL, 4> *)(staged + at) = sum;
  }
  __syncwarp();

  const u32 channels = sample.channels, len = strip.pixels * channels;
  const Span *spans = global<const Span>(sample.spans_x) + strip.first_pixel;
  OUT *to = global<OUT>(sample.to) + row * sample.row_len + strip.first_pixel * channels;
  for (u32 at = 4 * lane; at < len; at += 4 * WARP) {
    u32 pixel = at / channels, channel = at - pixel * channels;
    Run<OUT, 4> run;
#pragma unroll
    for (int i = 0; i < 4; i++) {
      if (at + i == len) break;
      const Span across = spans[pixel];
      const REAL *weights = global<const REAL>(sample.weights_x) + across.weights;
      const REAL *values = staged + (u32)(across.first * channels - strip.first_element) + channel;
      REAL sum = -0.0f;
#pragma unroll 2
      for (u32 tap = 0; tap < across.len; tap++) sum = fused(values[tap * channels], weights[tap], sum);
      run.at[i] = from_real<OUT>(sum);
      if (++channel == channels) channel = 0, pixel++;
    }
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

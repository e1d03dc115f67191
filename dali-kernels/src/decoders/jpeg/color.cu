// Enlarges the components of a region, converts them, and turns the result upright. Each thread
// writes four neighbouring pixels at a time. The arithmetic is the CPU decoder's.

struct Component {
  u64 samples;
  u32 stride, is_smooth;
  i32 last_row, last_column;  // An edge of the image repeats.
  u32 shift_y, shift_x;       // A sample covers 2 to these powers of pixels.
};

enum Source { AS_STORED, FROM_YCBCR, FROM_LUMA };

struct Picture {
  u64 to;
  Component components[3];
  u32 pixels, width, channels, conversion;
  // The stored row and column of the output's first pixel, and their steps down and across it.
  i32 corner[2], down[2], across[2];
  u32 is_reversed, is_mixed;
  f32 mix[3][4];  // For each channel, the weights of red, green and blue, and an offset.
};

// Doubling takes 3 parts of the nearest sample and 1 of the next. Halves round up and down in turn.
DEVICE i32 value_at(const Component &component, i32 y, i32 x) {
  const i32 row = y >> component.shift_y, column = x >> component.shift_x;
  const u8 *near = global<const u8>(component.samples) + (u64)row * component.stride;
  if (!component.is_smooth) return near[column];
  const i32 is_lower = y & 1, is_right = x & 1;
  const i32 next_row = min(max(row + 2 * is_lower - 1, 0), component.last_row);
  const i32 next_column = min(max(column + 2 * is_right - 1, 0), component.last_column);
  if (component.shift_y == 0) return (3 * near[column] + near[next_column] + 1 + is_right) >> 2;
  const u8 *far = global<const u8>(component.samples) + (u64)next_row * component.stride;
  const i32 between = 3 * near[column] + far[column];
  if (component.shift_x == 0) return (between + 1 + is_lower) >> 2;
  return (3 * between + 3 * near[next_column] + far[next_column] + 8 - is_right) >> 4;
}

DEVICE i32 to_byte(i32 value) { return min(max(value, 0), 255); }

DEVICE void color_at(const Picture &picture, i32 y, i32 x, i32 (&color)[3]) {
  color[0] = color[1] = color[2] = value_at(picture.components[0], y, x);
  if (picture.conversion != FROM_LUMA)
    color[1] = value_at(picture.components[1], y, x), color[2] = value_at(picture.components[2], y, x);
  if (picture.conversion == FROM_YCBCR) {
    const i32 luma = color[0], cb = color[1] - 128, cr = color[2] - 128;
    color[0] = to_byte(luma + cr + ((13173 * cr + (1 << 14)) >> 15));
    color[1] = to_byte(luma - cr + ((18734 * cr - 22554 * cb + (1 << 15)) >> 16));
    color[2] = to_byte(luma + 2 * cb + (((1 << 14) - 7471 * cb) >> 15));
  }
  if (!picture.is_mixed) return;
  const f32 rgb[3] = {(f32)color[0], (f32)color[1], (f32)color[2]};
#pragma unroll
  for (int c = 0; c < 3; c++) {
    const f32(&mix)[4] = picture.mix[c];
    color[c] = to_byte((i32)(mix[3] + 0.5f + rgb[0] * mix[0] + rgb[1] * mix[1] + rgb[2] * mix[2]));
  }
}

BATCH_KERNEL(jpeg_color, Picture) {
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<4>(block, step);
    const int count = remaining<4>(first, (u64)sample.pixels);
    if (count == 0) return;
    i32 y = (u32)first / sample.width, x = (u32)first - y * sample.width;
    Group<u8, 12> colors;
    Group<u8, 4> greys;
#pragma unroll
    for (int i = 0; i < 4; i++) {
      if (i == count) break;
      i32 color[3];
      color_at(sample, sample.corner[0] + y * sample.down[0] + x * sample.across[0],
               sample.corner[1] + y * sample.down[1] + x * sample.across[1], color);
      greys.set(i, color[0]);
#pragma unroll
      for (int c = 0; c < 3; c++) colors.set(3 * i + c, sample.is_reversed ? color[2 - c] : color[c]);
      if (++x == sample.width) x = 0, y++;
    }
    if (sample.channels == 1) greys.store(global<u8>(sample.to) + first, count);
    else colors.store(global<u8>(sample.to) + 3 * first, 3 * count);
  }
}

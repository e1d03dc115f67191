// RGB from luma and from chroma at half size, all in planes of whole blocks.

struct Frame {
  u64 image, planes[3];
  i64 size[2];
};

// The chroma sample that is second nearest.
DEVICE i64 far(i64 at, i64 len) { return min(max(at / 2 + 2 * (at & 1) - 1, 0ll), (len - 1) / 2); }

DEVICE i32 chroma(const Frame &frame, u64 plane, i64 y, i64 x) {
  const i64 stride = (frame.size[1] + 15) / 16 * 8, other_x = far(x, frame.size[1]);
  const u8 *near = global<const u8>(plane) + y / 2 * stride, *other = global<const u8>(plane) + far(y, frame.size[0]) * stride;
  return ((9 * near[x / 2] + 3 * other[x / 2] + 3 * near[other_x] + other[other_x] + 8 - (i32)(x & 1)) >> 4) - 128;
}

DEVICE u8 shifted(i32 luma, i32 shift) { return min(max(luma + ((shift + 32768) >> 16), 0), 255); }

BATCH_KERNEL(jpeg_to_rgb, Frame) {
  const i64 width = sample.size[1];
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const i64 pixel = first_element<1>(block, step), y = pixel / width, x = pixel - y * width;
    if (y >= sample.size[0]) return;
    const i32 luma = global<const u8>(sample.planes[0])[y * ((width + 7) / 8 * 8) + x];
    const i32 blue = chroma(sample, sample.planes[1], y, x), red = chroma(sample, sample.planes[2], y, x);
    u8 *to = global<u8>(sample.image) + 3 * pixel;
    to[0] = shifted(luma, 91881 * red);
    to[1] = shifted(luma, -22554 * blue - 46802 * red);
    to[2] = shifted(luma, 116130 * blue);
  }
}

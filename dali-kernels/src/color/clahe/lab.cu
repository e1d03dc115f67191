// The conversions of `lab.rs`, on interleaved channels. The input may be the output.

struct Pixels {
  u64 from, to, pixels, tables;
};

constexpr f32 KNEE = 6.0f / 29, LAST_STEP = (1 << 14) - 1;

DEVICE u32 rounded(f32 value, f32 high) { return (u32)rintf(fminf(fmaxf(value, 0), high)); }

DEVICE f32 compress(f32 weighted) {
  const f32 light = floorf(weighted * (1 / 4096.0f) + 0.5f) * (1 / 2040.0f);
  f32 root = __uint_as_float(0x54A21D2Au - __float_as_uint(light) / 3);
#pragma unroll
  for (int round = 0; round < 3; round++) root *= 4.0f / 3 - light * (1.0f / 3) * root * (root * root);
  root = light > KNEE * KNEE * KNEE ? light * (root * root) : light * 7.787f + 4.0f / 29;
  return floorf(root * 32768 + 0.495f) * (1 / 32768.0f);
}

DEVICE f32 expand(f32 root) { return root > KNEE ? root * root * root : (root - 4.0f / 29) * (1 / 7.787f); }

BATCH_KERNEL(lab, Pixels) {
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 pixel = first_element<1>(block, step);
    if (pixel >= sample.pixels) return;
    const u8 *from = global<const u8>(sample.from) + 3 * pixel;
    u8 *to = global<u8>(sample.to) + 3 * pixel;
#if TO_RGB
    const u8 *encoded = global<const u8>(sample.tables) + 256 * sizeof(f32);
    const f32 root = (to_real<f32>(from[0]) + 40.8f) * (1 / 295.8f), y = expand(root) * LAST_STEP;
    const f32 x = expand(root + (to_real<f32>(from[1]) - 128) * 0.002f) * LAST_STEP;
    const f32 z = expand(root - (to_real<f32>(from[2]) - 128) * 0.005f) * LAST_STEP;
    to[0] = encoded[rounded(3.079933f * x - 1.53715f * y - 0.542782f * z, LAST_STEP)];
    to[1] = encoded[rounded(1.875991f * y - 0.921235f * x + 0.045244f * z, LAST_STEP)];
    to[2] = encoded[rounded(0.052891f * x - 0.204043f * y + 1.151152f * z, LAST_STEP)];
#else
    const f32 *linear = global<const f32>(sample.tables), r = linear[from[0]], g = linear[from[1]], b = linear[from[2]];
    const f32 x = compress(1777.0f * r + 1541.0f * g + 778.0f * b);
    const f32 y = compress(871.0f * r + 2929.0f * g + 296.0f * b);
    const f32 z = compress(73.0f * r + 448.0f * g + 3575.0f * b);
    to[0] = rounded(296 * y - 40.8f, 255), to[1] = rounded(500 * (x - y) + 128, 255), to[2] = rounded(200 * (y - z) + 128, 255);
#endif
  }
}

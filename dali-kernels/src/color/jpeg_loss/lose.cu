// One plane of an RGB image, through the cosine transform and its quantisation. A thread has one value.

struct Plane {
  u64 image, plane, cosines, steps;
  i64 size[2], blocks[2];
  i32 weights[4];
  u64 is_halved;
};

DEVICE i32 at(const Plane &plane, i64 y, i64 x) {
  const i64 index = min(y, plane.size[0] - 1) * plane.size[1] + min(x, plane.size[1] - 1);
  const u8 *pixel = global<const u8>(plane.image) + 3 * index;
  const i32 *weights = plane.weights;
  return (weights[0] * pixel[0] + weights[1] * pixel[1] + weights[2] * pixel[2] + weights[3]) >> 16;
}

DEVICE i32 value_of(const Plane &plane, i64 y, i64 x) {
  if (!plane.is_halved) return at(plane, y, x);
  const i64 top = 2 * min(y, (plane.size[0] - 1) / 2), left = 2 * x;
  const i32 sum = at(plane, top, left) + at(plane, top, left + 1) + at(plane, top + 1, left) + at(plane, top + 1, left + 1);
  return (sum + 1 + (i32)(x & 1)) >> 2;
}

// This thread's entry of `left * right`, once it has put `value` into the block that is one of them.
DEVICE f32 entry(f32 *block, f32 value, const f32 *left, const f32 *right) {
  const int own = threadIdx.x % 64;
  __syncthreads();
  block[own] = value;
  __syncthreads();
  f32 sum = 0;
#pragma unroll
  for (int k = 0; k < 8; k++) sum = fmaf(left[own / 8 * 8 + k], right[8 * k + own % 8], sum);
  return sum;
}

BATCH_KERNEL(jpeg_lose, Plane) {
  __shared__ f32 values[THREADS];
  f32 *own = values + threadIdx.x / 64 * 64;
  const f32 *forward = global<const f32>(sample.cosines), *back = forward + 64;
  const i64 number = (i64)block * (THREADS / 64) + threadIdx.x / 64, across = sample.blocks[1];
  const i64 y = number / across * 8 + threadIdx.x % 64 / 8, x = number % across * 8 + threadIdx.x % 8;

  f32 value = value_of(sample, y, x) - 128;
  value = entry(own, entry(own, value, forward, own), own, back);
  const f32 step = global<const f32>(sample.steps)[threadIdx.x % 64], eighths = floorf(8 * fabsf(value) + 0.5f);
  value = copysignf(floorf((eighths + 4 * step) / (8 * step)) * step, value);
  value = entry(own, entry(own, value, back, own), own, forward);
  if (y < 8 * sample.blocks[0]) global<u8>(sample.plane)[y * 8 * across + x] = fminf(fmaxf(value + 128.5f, 0), 255);
}

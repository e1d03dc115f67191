// A table for each tile of a plane, and then each pixel from the four tables around it.

static_assert(THREADS == 256, "a thread for each level");

// Arrays go down, across.
struct Plane {
  u64 from, to, stride, tables, size[2], tile[2], tiles[2], ceiling;
};

#if COUNTS

DEVICE u64 mirrored(u64 at, u64 extent) {
  if (at < extent) return at;
  const u64 period = max(2 * extent - 2, 1ull), place = at % period;
  return min(place, period - place);
}

// The sum of `own` over this level and those below it.
DEVICE u32 running_sum(u32 (&sums)[256], u32 own) {
  for (u32 reach = 1; reach <= 256; reach *= 2) {
    __syncthreads();
    sums[threadIdx.x] = own;
    __syncthreads();
    if (threadIdx.x >= reach) own += sums[threadIdx.x - reach];
  }
  return own;
}

BATCH_KERNEL(clahe_tables, Plane) {
  __shared__ u32 counts[256];
  const u32 level = threadIdx.x, wide = sample.tile[1], area = sample.tile[0] * wide, across = sample.tiles[1];
  counts[level] = 0;
  __syncthreads();
  for (u64 place = level; place < area; place += THREADS) {
    const u64 y = mirrored(block / across * sample.tile[0] + (u32)place / wide, sample.size[0]);
    const u64 x = mirrored(block % across * sample.tile[1] + (u32)place % wide, sample.size[1]);
    atomicAdd(&counts[global<const u8>(sample.from)[(y * sample.size[1] + x) * sample.stride]], 1);
  }
  __syncthreads();
  const u32 kept = running_sum(counts, min(counts[level], (u32)sample.ceiling));
  const u32 excess = area - counts[255], rest = excess % 256;
  const u32 sum = kept + excess / 256 * (level + 1) + min(level / (256 / max(rest, 1u)) + 1, rest);
  global<u8>(sample.tables)[(u64)block * 256 + level] = (u32)fminf(rintf((f32)sum * (255 / (f32)area)), 255);
}

#else

BATCH_KERNEL(clahe, Plane) {
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 pixel = first_element<1>(block, step);
    if (pixel >= sample.size[0] * sample.size[1]) return;
    const Odometer<2> at(pixel, sample.size);
    i32 tiles[2][2];
    f32 shares[2];
#pragma unroll
    for (int axis = 0; axis < 2; axis++) {
      const f32 place = (f32)at.at[axis] * (1 / (f32)sample.tile[axis]) - 0.5f;
      const i32 before = (i32)floorf(place), last = (i32)sample.tiles[axis] - 1;
      tiles[axis][0] = min(max(before, 0), last), tiles[axis][1] = min(before + 1, last);
      shares[axis] = place - floorf(place);
    }
    const u8 *entries = global<const u8>(sample.tables) + global<const u8>(sample.from)[pixel * sample.stride];
    const auto line = [&](i32 row) {
      const u8 *own = entries + row * sample.tiles[1] * 256;
      return to_real<f32>(own[tiles[1][0] * 256]) * (1 - shares[1]) + to_real<f32>(own[tiles[1][1] * 256]) * shares[1];
    };
    const f32 value = line(tiles[0][0]) * (1 - shares[0]) + line(tiles[0][1]) * shares[0];
    global<u8>(sample.to)[pixel * sample.stride] = (u32)fminf(rintf(value), 255);
  }
}

#endif

// Histograms of bytes, and the tone curves that follow from them. Each thread owns one level.

static_assert(THREADS == 256, "a thread for each level");

struct Sample {
  u64 from, counts, tables, pixels, channels, parts;
  u32 curve;
  f32 factor;
};

#ifdef PART_PIXELS

// A block counts one part of one channel of one volume.
BATCH_KERNEL(histogram, Sample) {
  __shared__ u32 counts[256];
  counts[threadIdx.x] = 0;
  __syncthreads();
  const u32 table = block / (u32)sample.parts, channels = sample.channels;
  const u64 start = (u64)(block % (u32)sample.parts) * PART_PIXELS, end = min(start + PART_PIXELS, sample.pixels);
  const u8 *values = global<const u8>(sample.from) + table / channels * sample.pixels * channels + table % channels;
  for (u64 pixel = start + threadIdx.x; pixel < end; pixel += THREADS) atomicAdd(&counts[values[pixel * channels]], 1);
  __syncthreads();
  global<u32>(sample.counts)[(u64)block * 256 + threadIdx.x] = counts[threadIdx.x];
}

#else

enum Curve { EQUALIZE, EQUALIZE_IN_STEPS, STRETCH, CONTRAST, TRUNCATED_CONTRAST };

DEVICE u64 count_in(const Sample &sample, u64 table) {
  u64 count = 0;
  // Unrolled, its four uses spill.
#pragma unroll 1
  for (u64 part = 0; part < sample.parts; part++)
    count += global<const u32>(sample.counts)[(table * sample.parts + part) * 256 + threadIdx.x];
  return count;
}

// This level's part in the sum of a volume's luma, with 16 bits of fraction.
DEVICE u64 luma_in(const Sample &sample, u32 table) {
  if (sample.channels != 3) return (count_in(sample, table) << 16) * threadIdx.x;
  const u32 red = table / 3 * 3;
  return (19595 * count_in(sample, red) + 38470 * count_in(sample, red + 1) + 7471 * count_in(sample, red + 2)) * threadIdx.x;
}

// A block makes the table of one channel of one volume.
BATCH_KERNEL(level_tables, Sample) {
  __shared__ u64 sums[256];
  __shared__ u32 lowest, highest;
  const u32 level = threadIdx.x;
  const u64 own = sample.curve >= CONTRAST ? luma_in(sample, block) : count_in(sample, block);
  u64 up_to = own;
  for (u32 reach = 1; reach < 256; reach *= 2) {
    sums[level] = up_to;
    __syncthreads();
    if (level >= reach) up_to += sums[level - reach];
    __syncthreads();
  }
  sums[level] = up_to;
  if (own > 0 && up_to == own) lowest = level;
  if (own > 0 && up_to == sample.pixels) highest = level;
  __syncthreads();

  f64 value = level;
  if (sample.curve == CONTRAST) {
    const u64 whole = sample.pixels << 16;
    const f32 mean = (sums[255] + whole / 2) / whole;
    value = (level - mean) * sample.factor + (mean + 0.5f);
  } else if (sample.curve == TRUNCATED_CONTRAST) {
    const f32 mean = (f32)((f64)sums[255] / (f64)(sample.pixels << 16)) - (sample.channels == 3 ? 0.5f : 0);
    value = level * sample.factor + mean * (1 - sample.factor);
  } else if (lowest < highest) {
    const u64 darkest = sums[lowest], step = sums[highest - 1] / 255;
    if (sample.curve == EQUALIZE) {
      value = rintf((f32)(up_to - min(up_to, darkest)) * (255.0f / (f32)(sample.pixels - darkest)));
    } else if (sample.curve == STRETCH) {
      const f64 scale = 255.0 / (highest - lowest);
      value = level * scale - lowest * scale;
    } else if (step > 0) {
      value = (up_to - own + step / 2) / step;
    }
  }
  global<u8>(sample.tables)[(u64)block * 256 + level] = (u32)fmin(fmax(value, 0.0), 255.0);
}

#endif

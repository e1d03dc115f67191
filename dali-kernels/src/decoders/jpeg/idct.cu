// Dequantisation and the inverse DCT, with a thread for each block. Every factor, rounding and
// overflow is the CPU decoder's.

// One component of a region.
struct Plane {
  u64 coefficients;  // Its first block in the first MCU.
  u64 quantization, samples;
  u32 kept_blocks, mcus_across;
  u32 blocks_down, blocks_across;  // In an MCU.
  u32 side, count;
};

enum { FACTOR_BITS = 13, KEPT_BITS = 2 };

// The place of a frequency in the zigzag order.
DEVICE constexpr int zigzag(int row, int column) {
  const bool is_late = row + column > 7;
  const int y = is_late ? 7 - row : row, x = is_late ? 7 - column : column, diagonal = x + y;
  const int place = diagonal * (diagonal + 1) / 2 + (diagonal % 2 == 0 ? x : y);
  return is_late ? 63 - place : place;
}

// Transforms 8 frequencies to SIDE samples. Sums are unsigned, so that they may wrap.
template <int SIDE>
DEVICE void transform(const u32 (&f)[8], int shift, int level, int low, int high, u32 (&samples)[8]) {
  // At a reduced scale, each sum is over two samples or over four.
  shift += SIDE == 8 ? 0 : SIDE == 4 ? 1 : 2;
  const u32 bias = (level << shift) + (1 << (shift - 1));
  const auto odd_sum = [&](int a, int b, int c, int d) { return f[1] * a + f[3] * b + f[5] * c + f[7] * d; };
  u32 even[4], odd[4] = {};
  if (SIDE == 8) {
    const u32 sum = ((f[0] + f[4]) << FACTOR_BITS) + bias, difference = ((f[0] - f[4]) << FACTOR_BITS) + bias;
    const u32 outer = f[2] * 10703 + f[6] * 4433, inner = f[2] * 4433 - f[6] * 10704;
    even[0] = sum + outer, even[1] = difference + inner, even[2] = difference - inner, even[3] = sum - outer;
    odd[0] = odd_sum(11363, 9633, 6437, 2260), odd[1] = odd_sum(9633, -2259, -11362, -6436);
    odd[2] = odd_sum(6437, -11362, 2261, 9633), odd[3] = odd_sum(2260, -6436, 9633, -11363);
  } else if (SIDE == 4) {
    const u32 mean = (f[0] << (FACTOR_BITS + 1)) + bias, outer = f[2] * 15137 - f[6] * 6270;
    even[0] = mean + outer, even[1] = mean - outer;
    odd[0] = odd_sum(20995, 7373, -4926, -4176), odd[1] = odd_sum(8697, -17799, 11893, -1730);
  } else {
    even[0] = (f[0] << (FACTOR_BITS + 2)) + bias;
    if (SIDE == 2) odd[0] = odd_sum(29692, -10426, 6967, -5906);
  }
  const auto narrowed = [&](u32 sum) { return min(max((i32)sum >> shift, low), high); };
#pragma unroll
  for (int at = 0; at < (SIDE + 1) / 2; at++)
    samples[at] = narrowed(even[at] + odd[at]), samples[SIDE - 1 - at] = narrowed(even[at] - odd[at]);
}

template <int SIDE>
DEVICE void write_block(const Run<i16, 64> &values, u8 *to, u32 stride) {
  u32 columns[8][8];
#pragma unroll
  for (int x = 0; x < 8; x++) {
    u32 frequencies[8];
#pragma unroll
    for (int y = 0; y < 8; y++) frequencies[y] = values.at[zigzag(y, x)];
    transform<SIDE>(frequencies, FACTOR_BITS - KEPT_BITS, 0, -32768, 32767, columns[x]);
  }
#pragma unroll
  for (int y = 0; y < SIDE; y++) {
    u32 frequencies[8], samples[8];
#pragma unroll
    for (int x = 0; x < 8; x++) frequencies[x] = columns[x][y];
    // Each pass gains a factor of the square root of 8.
    transform<SIDE>(frequencies, FACTOR_BITS + KEPT_BITS + 3, 128, 0, 255, samples);
    Group<u8, SIDE> row;
#pragma unroll
    for (int x = 0; x < SIDE; x++) row.set(x, samples[x]);
    row.store(to + y * stride, SIDE);
  }
}

BATCH_KERNEL(jpeg_idct, Plane) {
  const u32 index = block * THREADS + threadIdx.x, across = sample.mcus_across * sample.blocks_across;
  if (index >= sample.count) return;
  const u32 y = index / across, x = index - y * across;
  const u32 mcu = y / sample.blocks_down * sample.mcus_across + x / sample.blocks_across;
  const u32 inner = y % sample.blocks_down * sample.blocks_across + x % sample.blocks_across;
  Run<i16, 64> values = global<const Run<i16, 64>>(sample.coefficients)[mcu * sample.kept_blocks + inner];
#pragma unroll
  for (int eight = 0; eight < 8; eight++) {
    const Run<i16, 8> steps = global<const Run<i16, 8>>(sample.quantization)[eight];
#pragma unroll
    for (int i = 0; i < 8; i++) values.at[8 * eight + i] *= steps.at[i];
  }
  const u32 stride = across * sample.side;
  u8 *to = global<u8>(sample.samples) + ((u64)y * stride + x) * sample.side;
  if (sample.side == 8) write_block<8>(values, to, stride);
  else if (sample.side == 4) write_block<4>(values, to, stride);
  else if (sample.side == 2) write_block<2>(values, to, stride);
  else write_block<1>(values, to, stride);
}

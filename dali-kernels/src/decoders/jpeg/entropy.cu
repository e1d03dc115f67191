// From the coded bits of a JPEG file to the quantised coefficients of a region, with one block for
// each image.
//
// The bits are cut into legs, and each thread walks one from a guess. Huffman codes soon fall into
// step, so most legs end right although they began wrong. A thread walks again whenever the leg
// before its own turns out to end elsewhere than it began. Each such round settles at least one more
// leg, whatever the bits are. Prefix sums then give each leg its place and its DC values.

struct Code {
  i32 limits[16];   // For each length, the 16 bits that follow its words.
  u32 offsets[16];  // For each length, a word's bits less its place among the symbols.
  u8 symbols[256];
};

// Bits whose start is known to be that of an MCU. After the last comes one that has only `first_leg`.
struct Stretch {
  u32 first_bit, end_bit, first_mcu, blocks, first_leg;
};

struct Image {
  u64 bits, stretches, codes, coefficients, error_record, error_tag;
  u32 stretch_count, code_count, leg_bits;
  u32 components;  // Two bits for each block of an MCU.
  u32 mcu_blocks, kept_blocks, mcus_across;
  u32 first_row, rows, first_column, columns, unused;  // The region, in MCUs.
};

// A step has a word's length less 1, then the bits of its value, then how far it advances a block.
typedef u16 Step;
// A block that gets past its 64 coefficients is invalid, unless an end-of-block word took it there.
enum { FULL = 64, INVALID = FULL + 1, END_OF_BLOCK = 128 };
enum { LOOKUP_BITS = 10, MOST_CODES = 6 };
constexpr u32 NOWHERE = ~0u;

struct Tables {
  Code codes[MOST_CODES];
  Step steps[MOST_CODES][1 << LOOKUP_BITS];  // 0 for a longer word.
};

// The step for the word that `ahead` starts with, or 0 if that has more than `most` bits.
DEVICE Step find_step(const Code &code, bool is_dc, u32 ahead, u32 known_to_exceed, u32 most) {
  const i32 top = ahead >> 16;
#pragma unroll 1
  for (u32 shorter = known_to_exceed; shorter < most; shorter++) {
    if (top >= code.limits[shorter]) continue;
    const u32 symbol = code.symbols[(u8)((top >> (15 - shorter)) - code.offsets[shorter])];
    const u32 run = symbol >> 4, size = symbol & 15;
    const u32 advance = is_dc || size != 0 || run == 15 ? run + 1 : run == 0 ? END_OF_BLOCK : INVALID;
    return shorter | size << 4 | advance << 8;
  }
  return most < 16 ? 0 : 15 | INVALID << 8;
}

struct Place {
  u32 bit;
  u16 block, done;  // The block's place in its MCU, and its coefficients so far.

  DEVICE bool operator!=(Place other) const { return bit != other.bit || block != other.block || done != other.done; }
};

// What some legs hold: whole blocks, and for each component the sum of its DC differences.
struct Tally {
  // Each sum wraps at 16 bits, and has spare bits above it to carry into.
  static constexpr int FIELD = 21;
  static constexpr u64 SUMS = 0xFFFFull | 0xFFFFull << FIELD | 0xFFFFull << 2 * FIELD;
  u64 dcs;
  u32 blocks;

  DEVICE Tally operator+(Tally other) const { return {(dcs + other.dcs) & SUMS, blocks + other.blocks}; }
};

// Where a block of a stretch goes, or null if nothing needs it.
DEVICE i16 *destination(const Image &image, const Stretch &stretch, u32 index) {
  const u32 own_mcu = index / image.mcu_blocks, block = index - own_mcu * image.mcu_blocks;
  const u32 mcu = stretch.first_mcu + own_mcu, y = mcu / image.mcus_across;
  const u32 row = y - image.first_row, column = mcu - y * image.mcus_across - image.first_column;
  if (index >= stretch.blocks || block >= image.kept_blocks || row >= image.rows || column >= image.columns) return nullptr;
  return global<i16>(image.coefficients) + (u64)((row * image.columns + column) * image.kept_blocks + block) * FULL;
}

// Moves `place` to the first word from the bit `end` on, and adds what it passes to `tally`. Returns
// the first invalid block.
template <bool WRITES>
DEVICE u32 walk(const Image &image, const Tables &tables, const Stretch &stretch, u32 end, Place &place, Tally &tally) {
  const auto word = [&](u32 index) { return __byte_perm(global<const u32>(image.bits)[index], 0, 0x0123); };
  u32 bit = place.bit, block = place.block, done = place.done, invalid = NOWHERE;
  u32 high = word(bit / 32), low = word(bit / 32 + 1), component = image.components >> 2 * block & 3;
  i16 *to = WRITES ? destination(image, stretch, tally.blocks) : nullptr;
  while (bit < end) {
    const u32 ahead = __funnelshift_l(low, high, bit);
    const bool is_dc = done == 0;
    const u32 code = 2 * component + !is_dc;
    u32 step = tables.steps[code][ahead >> (32 - LOOKUP_BITS)];
    if (step == 0) step = find_step(tables.codes[code], is_dc, ahead, LOOKUP_BITS, 16);
    const u32 length = (step & 15) + 1, size = step >> 4 & 15;
    done += step >> 8;

    if (is_dc || (WRITES && to)) {
      // A leading 0 marks a negative value.
      const u32 rest = ahead << length, magnitude = __funnelshift_l(rest, 0, size);
      u16 value = (i32)rest < 0 ? magnitude : magnitude + 1 - (1 << size);
      if (is_dc) {
        tally = tally + Tally{(u64)value << Tally::FIELD * component, 0};
        value = tally.dcs >> Tally::FIELD * component;
      }
      if (WRITES && to && done <= FULL) to[done - 1] = value;
    }

    const u32 next = bit + length + size;
    if ((next ^ bit) >= 32) high = low, low = word(next / 32 + 1);
    bit = next;
    if (done < FULL) continue;
    if (bit > stretch.end_bit) break;
    if (done > FULL && done <= END_OF_BLOCK) invalid = min(invalid, tally.blocks);
    tally.blocks++, done = 0, block = block + 1 == image.mcu_blocks ? 0 : block + 1;
    component = image.components >> 2 * block & 3;
    if (WRITES) to = destination(image, stretch, tally.blocks);
  }
  place = {bit, (u16)block, (u16)done};
  return invalid;
}

DEVICE void load_tables(const Image &image, Tables &tables) {
  for (u32 at = threadIdx.x; at < image.code_count * sizeof(Code) / 4; at += THREADS)
    ((u32 *)tables.codes)[at] = global<const u32>(image.codes)[at];
  __syncthreads();
  for (u32 at = threadIdx.x; at < image.code_count << LOOKUP_BITS; at += THREADS) {
    const u32 code = at >> LOOKUP_BITS, ahead = at << (32 - LOOKUP_BITS);
    tables.steps[code][at % (1 << LOOKUP_BITS)] = find_step(tables.codes[code], code % 2 == 0, ahead, 0, LOOKUP_BITS);
  }
}

DEVICE u32 stretch_of(const Image &image, u32 leg) {
  u32 low = 0, high = image.stretch_count;
  while (high - low > 1) {
    const u32 middle = (low + high) / 2;
    if (global<const Stretch>(image.stretches)[middle].first_leg <= leg) low = middle; else high = middle;
  }
  return low;
}

BATCH_KERNEL(jpeg_entropy, Image) {
  __shared__ Tables tables;
  __shared__ Place ends[THREADS];
  __shared__ u64 dc_sums[THREADS];
  __shared__ u32 block_sums[THREADS], last_unsettled;
  const u32 thread = threadIdx.x;
  if (thread == 0) last_unsettled = 0;
  load_tables(sample, tables);
  const Stretch *stretches = global<const Stretch>(sample.stretches);
  const u32 legs = stretches[sample.stretch_count].first_leg;
  const auto sum_at = [&](u32 place) { return Tally{dc_sums[place], block_sums[place]}; };

  // The threads take THREADS legs at a time. These are what the earlier ones leave to the first.
  Place carried_place = {};
  Tally carried = {};
  for (u32 first_leg = 0, round = 0; first_leg < legs;) {
    __syncthreads();
    const u32 leg = first_leg + thread, index = stretch_of(sample, leg);
    const Stretch stretch = stretches[index];
    const bool has_leg = leg < legs;
    const u32 earlier = has_leg ? leg - stretch.first_leg : 0, followed = min(earlier, thread);
    const bool is_carried_on = thread == 0 && earlier > 0;
    const u32 first_bit = stretch.first_bit + earlier * sample.leg_bits;
    const u32 end = min(first_bit + sample.leg_bits, stretch.end_bit);

    Place start = is_carried_on ? carried_place : Place{first_bit, 0, 0};
    Tally own = {};
    u32 invalid = NOWHERE;
    bool must_walk = has_leg;
    do {
      round++;
      if (must_walk) {
        Place place = start;
        own = {};
        invalid = walk<false>(sample, tables, stretch, end, place, own);
        ends[thread] = place;
      }
      __syncthreads();
      must_walk = followed > 0 && ends[thread - 1] != start;
      if (must_walk) start = ends[thread - 1], atomicMax(&last_unsettled, round);
      __syncthreads();
    } while (last_unsettled == round);

    Tally before = is_carried_on ? carried : Tally{}, after = before + own;
    for (u32 gap = 1;; gap *= 2) {
      dc_sums[thread] = after.dcs, block_sums[thread] = after.blocks;
      __syncthreads();
      if (gap == THREADS) break;
      if (gap <= followed) after = after + sum_at(thread - gap);
      __syncthreads();
    }
    if (followed > 0) before = sum_at(thread - 1);

    if (has_leg && before.blocks < stretch.blocks) {
      const bool is_short = end == stretch.end_bit && after.blocks < stretch.blocks;
      if (is_short || invalid < stretch.blocks - before.blocks) atomicMin(global<u64>(sample.error_record), sample.error_tag);
      const u32 last_mcu = stretch.first_mcu + after.blocks / sample.mcu_blocks;
      if (last_mcu >= sample.first_row * sample.mcus_across) walk<true>(sample, tables, stretch, end, start, before);
    }

    first_leg += THREADS;
    if (first_leg >= legs) break;
    carried_place = ends[THREADS - 1], carried = sum_at(THREADS - 1);
    // The rest of a stretch whose needed blocks are done is passed over.
    const Stretch *last = stretches + stretch_of(sample, first_leg - 1);
    if (carried.blocks >= last->blocks) first_leg = last[1].first_leg;
  }
}

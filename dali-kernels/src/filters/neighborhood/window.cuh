// A window that slides over a sample, and what it finds outside.

enum Outside { MIRRORED, MIRRORED_WITH_EDGE, WRAPPED, CLAMPED, FILLED };

struct Sample {
  u64 from, to, len;
  u64 extents[5];  // The output's volumes, depth, height, width and channels.
  i64 input[3], window[3], anchor[3];
  u32 outside, copies_edges;
  u64 weights, fill;
  u64 frame_volumes, weights_step, fill_step;  // The steps go from frame to frame.
};

template <class I>
DEVICE I modulo(I value, I period) {
  const I rest = value % period;
  return rest < 0 ? rest + period : rest;
}

// The place that stands for `at` on an axis, or -1 for the fill value.
template <class I>
DEVICE I resolve(u32 outside, I at, I len) {
  if (is_below(at, len)) return at;
  if (outside == FILLED) return -1;
  if (outside == CLAMPED) return at < 0 ? 0 : len - 1;
  const I period = outside == WRAPPED ? len : outside == MIRRORED ? max(2 * len - 2, (I)1) : 2 * len;
  const I place = modulo(at, period);
  return place < len ? place : period - place - (outside == MIRRORED_WITH_EDGE);
}

#ifdef WORD
constexpr WORD HIGHEST = (WORD)1 << (8 * sizeof(WORD) - 1);

// Keys have the order of the elements, as unsigned integers.
DEVICE WORD key_of(WORD word) { return word ^ (word & HIGHEST ? FLIP_HIGH : FLIP); }
DEVICE WORD word_of(WORD key) { return key ^ (key & HIGHEST ? FLIP : FLIP_HIGH); }
#endif


// Noise on elements of type ELEMENT, computed in REAL. The functions are twins of those in `draws.rs`.

// The elements that one Philox block serves, and that a thread owns.
enum { RUN = 4 };

struct Stream {
  u32 name[4];

  DEVICE Run<u32, 4> words(u32 block, u32 round) const {
    u32 a = block, b = round, c = name[2], d = name[3], low_key = name[0], high_key = name[1];
#pragma unroll
    for (int i = 0; i < 10; i++) {
      const u64 first = (u64)a * 0xD2511F53u, second = (u64)c * 0xCD9E8D57u;
      a = (u32)(second >> 32) ^ b ^ low_key;
      b = (u32)second;
      c = (u32)(first >> 32) ^ d ^ high_key;
      d = (u32)first;
      low_key += 0x9E3779B9u;
      high_key += 0xBB67AE85u;
    }
    return {{a, b, c, d}};
  }
};

constexpr f32 LN_2 = 0.693147180559945309f, LOG2_E = 1.44269504088896341f, HALF_PI = 1.57079632679489662f;
constexpr f32 SMALL_MEAN = 10, NOISELESS_MEAN = 1e36f;
constexpr int MOST_EVENTS = 32;

DEVICE f32 unit(u32 word) { return ((f32)(i32)(word >> 1) + 0.5f) * (1 / 2147483648.0f); }

DEVICE f32 logarithm(f32 value) {
  const i32 exponent = (__float_as_int(value) - 0x3F3504F3) >> 23;
  const f32 mantissa = __uint_as_float(__float_as_uint(value) - ((u32)exponent << 23));
  const f32 ratio = (mantissa - 1) / (mantissa + 1), square = ratio * ratio;
  const f32 series = 2 + square * (2.0f / 3 + square * (2.0f / 5 + square * (2.0f / 7)));
  return (f32)exponent * LN_2 + ratio * series;
}

DEVICE f32 decay(f32 value) {
  const f32 shifted = value * LOG2_E + 8388608.0f;
  const f32 x = (shifted - 8388608.0f) * LN_2 - value;
  const f32 tail = 1.0f / 24 + x * (1.0f / 120 + x * (1.0f / 720));
  const f32 series = 1 + x * (1 + x * (0.5f + x * (1.0f / 6 + x * tail)));
  return __uint_as_float(__float_as_uint(series) - (__float_as_uint(shifted) << 23));
}

DEVICE void normal_pair(u32 radial, u32 angular, f32 &first, f32 &second) {
  const f32 length = sqrtf(-2 * logarithm(unit(radial)));
  const f32 angle = ((f32)((i32)angular >> 9) + 0.5f) * (HALF_PI / 8388608.0f), x = angle * angle;
  const f32 sine = angle * (1 - x * (1.0f / 6 - x * (1.0f / 120 - x * (1.0f / 5040))));
  const f32 cosine = 1 - x * (0.5f - x * (1.0f / 24 - x * (1.0f / 720 - x * (1.0f / 40320))));
  const f32 radius = __uint_as_float(__float_as_uint(length) ^ (angular << 31));
  first = radius * (angular & 2 ? sine : cosine);
  second = radius * (angular & 2 ? cosine : sine);
}

DEVICE Run<f32, 4> normals(const Stream &stream, u32 block) {
  const Run<u32, 4> words = stream.words(block, 0);
  Run<f32, 4> normals;
  normal_pair(words.at[0], words.at[1], normals.at[0], normals.at[1]);
  normal_pair(words.at[2], words.at[3], normals.at[2], normals.at[3]);
  return normals;
}

DEVICE f32 small_count(f32 mean, u32 word) {
  f32 term = decay(mean), left = unit(word) - term, count = 0;
  // Unrolled, so that the inverses are constants.
#pragma unroll
  for (int events = 1; events <= MOST_EVENTS; events++) {
    term = term * (mean * (1.0f / events));
    if (!(left > 0 && term > 1e-8f)) break;
    left -= term;
    count = events;
  }
  return count;
}

DEVICE f32 poisson_deviation(f32 mean, f32 normal) {
  const f32 spread = sqrtf(mean), square = normal * normal, inverse = 1 / spread;
  const f32 third = square * (7.0f / 810 + square * (1.0f / 270)) - 8.0f / 405;
  const f32 second = third * inverse - normal * (1.0f / 36 + square * (1.0f / 72));
  return spread * normal + (1.0f / 3 + square * (1.0f / 6) + second * inverse);
}

struct Elements {
  u64 from, to, len;
  Stream stream;
};

// Copies this thread's runs, after `change` has seen each with the index of its first element.
template <class Change>
DEVICE void change_runs(const Elements &elements, u32 block, Change change) {
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    const int count = remaining<RUN>(first, elements.len);
    if (count == 0) return;
    Run<ELEMENT, RUN> run;
    run.load(global<const ELEMENT>(elements.from) + first, count);
    change(run, first);
    run.store(global<ELEMENT>(elements.to) + first, count);
  }
}

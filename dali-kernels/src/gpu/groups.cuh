// Neighbouring elements in registers. Bytes stay four to a word, and move as words from any address.

// The elements that may be read.
template <class T>
struct Bounds {
  const T *begin, *end;
};

template <class T, int N>
struct Group {
  Run<T, N> run;

  DEVICE T get(int i) const { return run.at[i]; }
  DEVICE void set(int i, T value) { run.at[i] = value; }
  template <class R> DEVICE R real(int i) const { return to_real<R>(run.at[i]); }
  DEVICE void store(T *to, int count) const { run.store(to, count); }

  // Element `i` of the result is element `source(i)`.
  template <class Source>
  DEVICE Group rearranged(Source source) const {
    Group result;
#pragma unroll
    for (int i = 0; i < N; i++) result.set(i, get(source(i)));
    return result;
  }

  // The elements at each end that `load_inside` may read too.
  static constexpr int SLACK = 0;
  // Whether `load_inside` may be used for each start from `first` to `last`.
  static DEVICE bool is_inside(const T *first, const T *last, Bounds<T> bounds) {
    return first >= bounds.begin && last <= bounds.end - N;
  }
  DEVICE void load_inside(const T *from) { run.load(from, N); }
};

template <int N>
struct Group<u8, N> {
  static constexpr int WORDS = (N + 3) / 4;
  Run<u32, WORDS> words = {};

  DEVICE u8 get(int i) const { return __byte_perm(words.at[i / 4], 0, 0x4440 + i % 4); }
  DEVICE void set(int i, u8 value) {
    words.at[i / 4] = __byte_perm(words.at[i / 4], value, 0x3210 + ((4 - i % 4) << 4 * (i % 4)));
  }

  // As `to_real` does it.
  template <class R> DEVICE R real(int i) const {
    f32 biased;
#define PICK(byte) asm("prmt.b32 %0, %1, 0x4B000000, 0x744" #byte ";" : "=f"(biased) : "r"(words.at[i / 4]))
    if (i % 4 == 0) PICK(0); else if (i % 4 == 1) PICK(1); else if (i % 4 == 2) PICK(2); else PICK(3);
    return biased - 8388608.0f;
  }

  DEVICE void store(u8 *to, int count) const {
    if (N % 4 == 0 && count >= N && (u64)to % 4 == 0) return words.store((u32 *)to, WORDS);
#pragma unroll
    for (int i = 0; i < N; i++)
      if (i < count) to[i] = get(i);
  }

  template <class Source>
  DEVICE Group rearranged(Source source) const {
    const auto pair = [&](int i) {
      const int first = source(min(i, N - 1)), second = source(min(i + 1, N - 1));
      return __byte_perm(words.at[first / 4], words.at[second / 4], first % 4 + 16 * (4 + second % 4));
    };
    Group result;
#pragma unroll
    for (int i = 0; i < WORDS; i++) result.words.at[i] = __byte_perm(pair(4 * i), pair(4 * i + 2), 0x5410);
    return result;
  }

  // The words that hold the bytes reach past them at both ends.
  static constexpr int SLACK = 3;
  static DEVICE bool is_inside(const u8 *first, const u8 *last, Bounds<u8> bounds) {
    return first >= bounds.begin + SLACK && last <= bounds.end - (4 * WORDS + SLACK);
  }

  DEVICE void load_inside(const u8 *from) {
    if (WORDS == 4 && (u64)from % 16 == 0) return words.load((const u32 *)from, WORDS);
    const u32 *aligned = (const u32 *)((u64)from & ~3ull), shift = 8 * (u32)(u64)from;
    u32 all[WORDS + 1];
#pragma unroll
    for (int i = 0; i <= WORDS; i++) all[i] = i < WORDS || (const u8 *)aligned != from ? aligned[i] : all[0];
#pragma unroll
    for (int i = 0; i < WORDS; i++) words.at[i] = __funnelshift_r(all[i], all[i + 1], shift);
  }
};

// Elements outside the bounds are zero.
template <int N, class T>
DEVICE Group<T, N> load_group(const T *from, Bounds<T> bounds) {
  Group<T, N> group;
  if (group.is_inside(from, from, bounds)) {
    group.load_inside(from);
    return group;
  }
#pragma unroll
  for (int i = 0; i < N; i++) group.set(i, from + i >= bounds.begin && from + i < bounds.end ? from[i] : T());
  return group;
}

// The place of four elements in a row, which may reach outside it.
template <class T>
struct Column {
  i32 first, width, channels;
  bool is_inside;

  DEVICE Column(i32 first, i32 width, i32 channels) : first(first), width(width), channels(channels) {
    is_inside = first >= Group<T, 4>::SLACK && first + 4 + Group<T, 4>::SLACK <= width * channels;
  }

  // `resolve` gives the pixel that stands at a place in or outside the row, or -1 for `fill`.
  template <class Resolve>
  DEVICE Group<T, 4> load(const T *row, Resolve resolve, T fill) const {
    Group<T, 4> group;
    if (is_inside) return group.load_inside(row + first), group;
    i32 x = first / channels, channel = first % channels;
    if (channel < 0) x--, channel += channels;
    i32 place = resolve(x);
#pragma unroll
    for (int i = 0; i < 4; i++) {
      group.set(i, place < 0 ? fill : row[place * channels + channel]);
      if (i < 3 && ++channel == channels) channel = 0, place = resolve(++x);
    }
    return group;
  }
};

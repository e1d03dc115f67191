// Converts IN to OUT, through REAL unless that would lose digits.

struct Sample {
  u64 from, to, len;
};

template <class To, class From>
struct Conversion {
  static DEVICE To of(From value) { return from_real<To>(to_real<REAL>(value)); }
};
template <class T> struct Conversion<T, T> { static DEVICE T of(T value) { return value; } };
template <> struct Conversion<u64, i64> { static DEVICE u64 of(i64 value) { return max(value, 0ll); } };
template <> struct Conversion<i64, u64> { static DEVICE i64 of(u64 value) { return min(value, ~0ull >> 1); } };
template <> struct Conversion<f32, i64> { static DEVICE f32 of(i64 value) { return (f32)value; } };
template <> struct Conversion<f32, u64> { static DEVICE f32 of(u64 value) { return (f32)value; } };

BATCH_KERNEL(cast, Sample) {
  // All loads come first, so that they are in flight together.
  Run<IN, RUN> inputs[STEPS];
#pragma unroll
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    inputs[step].load(global<const IN>(sample.from) + first, remaining<RUN>(first, sample.len));
  }
#pragma unroll
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    Run<OUT, RUN> output;
#pragma unroll
    for (int i = 0; i < RUN; i++) output.at[i] = Conversion<OUT, IN>::of(inputs[step].at[i]);
    output.store(global<OUT>(sample.to) + first, remaining<RUN>(first, sample.len));
  }
}

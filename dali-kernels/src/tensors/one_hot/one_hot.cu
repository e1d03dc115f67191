// One-hot encoding. Threads own pieces of the output, so it is written once, with wide stores.

struct Sample {
  u64 labels, to, len;
  u64 extents[3];  // Outer, classes, inner.
  u64 on, off;
  i64 ignored;
  u64 error_record, error_tag;
};

// What stands for a label that is no 64-bit integer, and for no ignored label.
constexpr i64 NOT_WHOLE = 1ull << 63;

template <class T> DEVICE i64 whole(T label) { return label; }
DEVICE i64 whole(u64 label) { return (i64)label < 0 ? NOT_WHOLE : label; }
DEVICE i64 whole(b8 label) { return label.byte != 0; }
DEVICE i64 whole(f64 label) { return fabs(label) < 9e18 && trunc(label) == label ? (i64)label : NOT_WHOLE; }
DEVICE i64 whole(f32 label) { return fabsf(label) < 9e18f && truncf(label) == label ? (i64)label : NOT_WHOLE; }
DEVICE i64 whole(f16 label) { return whole(to_real<f32>(label)); }

BATCH_KERNEL(one_hot, Sample) {
  constexpr int N = 16 / sizeof(WORD);
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<N>(block, step);
    const int count = remaining<N>(first, sample.len);
    if (count == 0) return;
    Odometer<3> place(first, sample.extents);
    Run<WORD, N> run;
#pragma unroll
    for (int i = 0; i < N; i++) {
      if (i == count) break;
      const u64 index = place.at[0] * sample.extents[2] + place.at[2];
      const i64 label = whole(global<const IN>(sample.labels)[index]);
      const bool is_ignored = label == sample.ignored && label != NOT_WHOLE;
      run.at[i] = (u64)label == place.at[1] && !is_ignored ? sample.on : sample.off;
      // One thread reports each bad label: the one that has its class 0.
      if (place.at[1] == 0 && (u64)label >= sample.extents[1] && !is_ignored)
        atomicMin(global<u64>(sample.error_record), sample.error_tag | index);
      place.step(sample.extents);
    }
    run.store(global<WORD>(sample.to) + first, count);
  }
}

// Looks up each integer. With BY_CHANNEL, each channel of each volume has a table of its own.

struct Sample {
  u64 from, to, len, table, last;
  u64 extents[3];  // Volumes, pixels and channels. Read only if BY_CHANNEL.
};

template <class T> DEVICE u64 key_of(T value) { return (u64)value; }
DEVICE u64 key_of(b8 value) { return value.byte != 0; }

BATCH_KERNEL(lookup, Sample) {
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<RUN>(block, step);
    const int count = remaining<RUN>(first, sample.len);
    if (count == 0) return;
    Run<IN, RUN> keys;
    Run<WORD, RUN> values;
    keys.load(global<const IN>(sample.from) + first, count);
#if BY_CHANNEL
    Odometer<3> place(first, sample.extents);
#endif
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      u64 entry = min(key_of(keys.at[i]), sample.last);
#if BY_CHANNEL
      if (i < count) entry += (place.at[0] * sample.extents[2] + place.at[2]) * 256;
      place.step(sample.extents);
#endif
      values.at[i] = global<const WORD>(sample.table)[entry];
    }
    values.store(global<WORD>(sample.to) + first, count);
  }
}

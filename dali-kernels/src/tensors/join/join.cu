// Joins inputs along an axis. The output is rounds, each of one run from every input. Threads own
// pieces of the output, so the stores are wide however short the runs are.

// An input that is not empty, and the words of a round that it fills.
struct Part {
  u64 from, start, end;
};

struct Sample {
  u64 to, len, round_len, parts, part_count;
};

BATCH_KERNEL(join, Sample) {
  constexpr int N = 16 / sizeof(WORD);
  const Part *parts = global<const Part>(sample.parts);
  for (int step = 0; step < STEPS; step++) {
    const u64 first = first_element<N>(block, step);
    const int count = remaining<N>(first, sample.len);
    if (count == 0) return;
    u64 round = first / sample.round_len, place = first - round * sample.round_len;
    u32 index = 0;
    for (u32 high = sample.part_count; high - index > 1;) {
      const u32 middle = (index + high) / 2;
      if (parts[middle].start <= place) index = middle; else high = middle;
    }
    Part part = parts[index];
    const auto source = [&] {
      return global<const WORD>(part.from) + round * (part.end - part.start) + (place - part.start);
    };

    Run<WORD, N> run;
    if (place + count <= part.end) {
      run.load(source(), count);
    } else {
#pragma unroll
      for (int i = 0; i < N; i++) {
        run.at[i] = i < count ? *source() : 0;
        if (++place < part.end) continue;
        if (++index == sample.part_count) index = 0, place = 0, round++;
        part = parts[index];
      }
    }
    run.store(global<WORD>(sample.to) + first, count);
  }
}

// Copies scattered samples into one block.

struct Piece {
  u64 from, to, words;
};

BATCH_KERNEL(gather, Piece) {
  constexpr int N = 16 / sizeof(WORD);
#pragma unroll
  for (int step = 0; step < STEPS; step++) {
    const u64 first = (((u64)block * STEPS + step) * THREADS + threadIdx.x) * N;
    const int count = remaining<N>(first, sample.words);
    Run<WORD, N> run;
    run.load(global<const WORD>(sample.from) + first, count);
    run.store(global<WORD>(sample.to) + first, count);
  }
}

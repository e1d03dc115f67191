// Writes an expression.

struct Sample {
  u64 table, to, len;
};

BATCH_KERNEL(expression, Sample) {
  // All loads come first, so that they are in flight together.
  RESULT results[STEPS];
#pragma unroll
  for (int step = 0; step < STEPS; step++)
    results[step] = evaluate(sample.table, min(first_element<1>(block, step), sample.len - 1));
#pragma unroll
  for (int step = 0; step < STEPS; step++)
    if (first_element<1>(block, step) < sample.len) global<RESULT>(sample.to)[first_element<1>(block, step)] = results[step];
}

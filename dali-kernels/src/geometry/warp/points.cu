// An affine map of vectors. Each thread makes single elements.

struct Sample {
  u64 from, to, len, matrix, rows, columns;
};

BATCH_KERNEL(map_points, Sample) {
  for (int step = 0; step < STEPS; step++) {
    const u64 element = first_element<1>(block, step);
    if (element >= sample.len) return;
    const IN *vector = global<const IN>(sample.from) + element / sample.rows * sample.columns;
    const REAL *row = global<const REAL>(sample.matrix) + element % sample.rows * (sample.columns + 1);
    REAL sum = row[sample.columns];
    for (u64 column = 0; column < sample.columns; column++)
      if (row[column] != 0) sum = fused(to_real<REAL>(vector[column]), row[column], sum);
    global<OUT>(sample.to)[element] = from_real<OUT>(sum);
  }
}

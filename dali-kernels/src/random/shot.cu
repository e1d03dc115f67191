struct Sample {
  Elements elements;
  f64 factor;
};

BATCH_KERNEL(shot_noise, Sample) {
  const REAL factor = sample.factor;
  change_runs(sample.elements, block, [&](Run<ELEMENT, RUN> &run, u64 first) {
    if (factor == 0) return;
    const Run<f32, 4> normal = normals(sample.elements.stream, first / RUN);
    const Run<u32, 4> words = sample.elements.stream.words(first / RUN, 1);
#pragma unroll
    for (int i = 0; i < RUN; i++) {
      const REAL value = to_real<REAL>(run.at[i]), exact_mean = value / factor;
      const f32 mean = exact_mean;
      REAL count = 0;
      if (mean >= SMALL_MEAN) count = floor(exact_mean + (REAL)poisson_deviation(mean, normal.at[i]));
      else if (mean > 0) count = small_count(mean, words.at[i]);
      run.at[i] = from_real<ELEMENT>(mean < NOISELESS_MEAN ? (count > 0 ? count : (REAL)0) * factor : value);
    }
  });
}

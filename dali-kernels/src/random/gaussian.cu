struct Sample {
  Elements elements;
  f32 mean, stddev;
};

BATCH_KERNEL(gaussian_noise, Sample) {
  change_runs(sample.elements, block, [&](Run<ELEMENT, RUN> &run, u64 first) {
    const Run<f32, 4> normal = normals(sample.elements.stream, first / RUN);
#pragma unroll
    for (int i = 0; i < RUN; i++)
      run.at[i] = from_real<ELEMENT>(to_real<REAL>(run.at[i]) + ((REAL)normal.at[i] * sample.stddev + sample.mean));
  });
}

// Resamples sound from IN to OUT. Each thread sums one output, in the order that the CPU does.

struct Sound {
  u64 from, to, weights;
  i64 in_len, outputs, channels, lead, taps;
  f64 per_phase, advance;
  f32 in_silence, gain, out_silence;
  u32 phases;
};

typedef Run<f32, PARTS> Weights;

BATCH_KERNEL(audio_resample, Sound) {
  const i64 element = (i64)block * THREADS + threadIdx.x;
  if (element >= sample.outputs) return;
  const i64 index = element / sample.channels, channel = element - index * sample.channels;

  const f64 place = (f64)index * sample.advance;
  const i64 whole = (i64)place;
  const i64 frame = (i64)(((f64)whole + 0.5) * sample.per_phase);
  const f32 blend = (f32)(place - (f64)whole);
  const f32 *row = global<const f32>(sample.weights) + (whole - frame * sample.phases) * sample.taps;
  const IN *values = global<const IN>(sample.from) + channel;
  const i64 first = min(frame, sample.in_len) - sample.lead;

  f32 sums[PARTS] = {};
  for (i64 tap = 0; tap < sample.taps; tap += PARTS) {
    Weights weights = *(const Weights *)(row + tap);
    if (blend != 0) {
      const Weights above = *(const Weights *)(row + sample.taps + tap);
#pragma unroll
      for (int i = 0; i < PARTS; i++) weights.at[i] = fused(above.at[i] - weights.at[i], blend, weights.at[i]);
    }
#pragma unroll
    for (int i = 0; i < PARTS; i++) {
      const i64 at = first + tap + i;
      if ((u64)at >= (u64)sample.in_len) continue;
      const f32 value = (to_real<f32>(values[at * sample.channels]) - sample.in_silence) * sample.gain + sample.out_silence;
      sums[i] = fused(value, weights.at[i], sums[i]);
    }
  }
  const f32 even = (sums[0] + sums[4]) + (sums[2] + sums[6]), odd = (sums[1] + sums[5]) + (sums[3] + sums[7]);
  global<OUT>(sample.to)[element] = from_real<OUT>(even + odd);
}

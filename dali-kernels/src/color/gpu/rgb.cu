// The functions of `rgb.rs`. A thread has whole pixels.

struct Sample {
  u64 from, to, pixels;
  u32 is_hsv;
  f32 hue, saturation[2], value[2], white, padding;
};

DEVICE f32 within(f32 value, f32 high) { return fminf(fmaxf(value, 0), high); }

DEVICE void shift(const Sample &sample, f32 (&pixel)[3]) {
  constexpr f32 tiny = 1.17549435e-38f;
  const f32 r = pixel[0], g = pixel[1], b = pixel[2];
  const f32 top = fmaxf(fmaxf(r, g), b), span = top - fminf(fminf(r, g), b);
  const f32 rise = top == r ? g - b : top == g ? b - r : r - g, start = top == r ? 6 : top == g ? 2 : 4;
  const f32 turned = rise / fmaxf(span, tiny) + start + sample.hue, hue = turned - 6 * floorf(turned * (1.0f / 6));
  const f32 saturation = span / fmaxf(top, tiny) * sample.saturation[0] + sample.saturation[1];
  const f32 value = within(top * sample.value[0] + sample.value[1], sample.white);
  const f32 chroma = span > 0 ? value * within(saturation, 1) : 0;
#pragma unroll
  for (int channel = 0; channel < 3; channel++) {
    const f32 distance = fabsf(hue - 2 * channel);
    pixel[channel] = value - chroma * within(fminf(distance, 6 - distance) - 1, 1);
  }
}

BATCH_KERNEL(map_rgb, Sample) {
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 place = first_element<1>(block, step);
    if (place >= sample.pixels) return;
    const IN *from = global<const IN>(sample.from) + 3 * place;
    f32 pixel[3] = {to_real<f32>(from[0]), to_real<f32>(from[1]), to_real<f32>(from[2])};
    if (sample.is_hsv) {
      shift(sample, pixel);
    } else {
      const f32 factor = sample.saturation[0];
      const f32 grey = floorf(0.2989f * pixel[0] + 0.587f * pixel[1] + 0.114f * pixel[2]) * (1 - factor);
#pragma unroll
      for (int channel = 0; channel < 3; channel++) pixel[channel] = floorf(pixel[channel] * factor + grey);
    }
#pragma unroll
    for (int channel = 0; channel < 3; channel++) global<OUT>(sample.to)[3 * place + channel] = from_real<OUT>(pixel[channel]);
  }
}

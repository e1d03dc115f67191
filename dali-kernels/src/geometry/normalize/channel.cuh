// What becomes of one channel.

struct alignas(16) Channel {
  f32 mean, factor, shift, fill;
};


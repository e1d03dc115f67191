// Colour from a mosaic of type ELEMENT, as in `mod.rs`.

struct Sample {
  u64 from, to, pixels;
  u64 extents[3];  // Planes, height and width.
  u32 red[2], follows_edges, is_gray;
};

struct Taps {
  i64 before, own, after;

  DEVICE Taps(i64 at, i64 len) {
    own = len == 2 ? at : min(max(at, 1ll), len - 2);
    before = len == 2 ? 1 - at : own - 1;
    after = len == 2 ? 1 - at : own + 1;
  }
};

DEVICE u32 distance(u32 a, u32 b) { return a > b ? a - b : b - a; }

BATCH_KERNEL(debayer, Sample) {
  const i64 height = sample.extents[1], width = sample.extents[2];
#pragma unroll 1
  for (int step = 0; step < STEPS; step++) {
    const u64 pixel = first_element<1>(block, step);
    if (pixel >= sample.pixels) return;
    const Odometer<3> place(pixel, sample.extents);
    const Taps y(place.at[1], height), x(place.at[2], width);
    const ELEMENT *plane = global<const ELEMENT>(sample.from) + place.at[0] * height * width;
    const ELEMENT *above = plane + y.before * width, *own = plane + y.own * width, *below = plane + y.after * width;
    const u32 centre = 4 * own[x.own], across = own[x.before] + own[x.after], down = above[x.own] + below[x.own];
    const u32 corners = above[x.before] + above[x.after] + below[x.before] + below[x.after];
    const bool is_rough_across = distance(own[x.before], own[x.after]) > distance(above[x.own], below[x.own]);
    const u32 between = !sample.follows_edges ? across + down : 2 * (is_rough_across ? down : across);
    const bool in_red_row = (y.own & 1) == sample.red[0], in_red_column = (x.own & 1) == sample.red[1];
    const u32 red = in_red_row ? (in_red_column ? centre : 2 * across) : (in_red_column ? 2 * down : corners);
    const u32 blue = in_red_row ? (in_red_column ? corners : 2 * down) : (in_red_column ? 2 * across : centre);
    const u32 green = in_red_row == in_red_column ? between : centre;
    ELEMENT *to = global<ELEMENT>(sample.to);
    if (sample.is_gray) {
      to[pixel] = (4899 * red + 9617 * green + 1868 * blue + (1 << 15)) >> 16;
    } else {
      to[3 * pixel] = (red + 2) >> 2;
      to[3 * pixel + 1] = (green + 2) >> 2;
      to[3 * pixel + 2] = (blue + 2) >> 2;
    }
  }
}

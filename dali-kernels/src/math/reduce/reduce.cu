// Each thread of the first kernel reduces one part of the values of one output, and each thread of
// the second joins an output's parts.

struct Sample {
  u64 table, parts, to;
  u64 outputs, values, part_count;
  u64 walks;  // KEPT and then REDUCED axes, each an extent and a stride, innermost first.
  u64 outputs_adjoin;  // Whether neighbouring values go to neighbouring outputs.
  f64 divisor;
};

DEVICE RESULT combine(RESULT a, RESULT b) {
  return COMBINE == 0 ? do_add(a, b) : (COMBINE == 1 ? a < b : a > b) || a != a ? a : b;
}

template <int N>
DEVICE u64 offset_of(u64 index, const u64 *walk) {
  u64 offset = 0;
#pragma unroll
  for (int axis = 0; axis < N; axis++) {
    const u64 outer = axis + 1 < N ? index / walk[2 * axis] : 0;
    offset += (index - outer * walk[2 * axis]) * walk[2 * axis + 1];
    index = outer;
  }
  return offset;
}

#ifndef OUT

BATCH_KERNEL(reduce_parts, Sample) {
  const u64 thread = (u64)block * THREADS + threadIdx.x, *walks = global<const u64>(sample.walks);
  if (thread >= sample.outputs * sample.part_count) return;
  const u64 output = sample.outputs_adjoin ? thread % sample.outputs : thread / sample.part_count;
  const u64 part = sample.outputs_adjoin ? thread / sample.outputs : thread % sample.part_count;
  const u64 base = offset_of<KEPT>(output, walks);
  RESULT total = evaluate(sample.table, base + offset_of<REDUCED>(part, walks + 2 * KEPT));
#pragma unroll 1
  for (u64 value = part + sample.part_count; value < sample.values; value += sample.part_count)
    total = combine(total, evaluate(sample.table, base + offset_of<REDUCED>(value, walks + 2 * KEPT)));
  global<RESULT>(sample.parts)[part * sample.outputs + output] = total;
}

#else

BATCH_KERNEL(reduce_totals, Sample) {
  const u64 output = (u64)block * THREADS + threadIdx.x;
  if (output >= sample.outputs) return;
  const RESULT *parts = global<const RESULT>(sample.parts) + output;
  RESULT total = sample.part_count > 0 ? parts[0] : 0;
  for (u64 part = 1; part < sample.part_count; part++) total = combine(total, parts[part * sample.outputs]);
  if (FINISH > 0) total = FINISH == 2 ? sqrt(total / sample.divisor) : total / sample.divisor;
  global<OUT>(sample.to)[output] = Conversion<OUT, f64, RESULT>::of(total);
}

#endif

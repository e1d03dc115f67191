// How every kernel sees a ragged batch: one launch, and a table with one descriptor for each sample.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;

#define DEVICE __device__ __forceinline__

// The blocks that must fit on a multiprocessor at once, which sets the registers that a thread may
// have. Left to itself, the assembler spills to fit more.
#ifndef RESIDENT_BLOCKS
#define RESIDENT_BLOCKS 4
#endif

// A descriptor, and the first of the blocks that work on it.
template <class Sample>
struct Entry {
  u64 first_block;
  Sample sample;
};

// Defines the kernel `name`, and starts the function that each block runs with its sample and its
// place among that sample's blocks.
#define BATCH_KERNEL(name, Sample)                                                                   \
  static_assert(sizeof(Sample) == DESCRIPTOR_BYTES, "the descriptor differs from the one in Rust"); \
  static_assert(alignof(Sample) <= 8, "the descriptor is aligned to more than 8 bytes");             \
  DEVICE void name##_block(const Sample &sample, u32 block);                                         \
  extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)                             \
      name(const Entry<Sample> *__restrict__ table, u64 count) {                                     \
    u32 low = 0, high = (u32)count;                                                                  \
    while (high - low > 1) {                                                                         \
      const u32 middle = (low + high) / 2;                                                           \
      if ((u32)table[middle].first_block <= blockIdx.x) low = middle; else high = middle;            \
    }                                                                                                \
    const Sample sample = table[low].sample;                                                         \
    name##_block(sample, blockIdx.x - (u32)table[low].first_block);                                  \
  }                                                                                                  \
  DEVICE void name##_block(const Sample &sample, u32 block)

// An address from a descriptor. The compiler is not told that it is global: NVRTC 12.9 loops on
// `__cvta_global_to_generic` in some kernels, and fails on `__isGlobal` in others.
template <class T>
DEVICE T *global(u64 address) {
  return (T *)address;
}

// N neighbouring elements, which move in wide accesses where they are whole and aligned.
template <class T, int N>
struct alignas((sizeof(T) * N | 16) & -(sizeof(T) * N | 16)) Run {
  T at[N];

  // Elements from `count` on are zero.
  DEVICE void load(const T *from, int count) {
    if (count >= N && (u64)from % alignof(Run) == 0) {
      *this = *(const Run *)from;
      return;
    }
#pragma unroll
    for (int i = 0; i < N; i++) at[i] = i < count ? from[i] : T();
  }

  DEVICE void store(T *to, int count) const {
    if (count >= N && (u64)to % alignof(Run) == 0) {
      if constexpr (sizeof(T) >= 4 && sizeof(Run) % 16 == 0) {
        // The compiler would merge a plain assignment with the narrow stores below.
        u32 words[sizeof(Run) / 4];
        memcpy(words, at, sizeof(Run));
#pragma unroll
        for (int i = 0; i < sizeof(Run) / 4; i += 4)
          asm volatile("st.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"((u32 *)to + i), "r"(words[i]), "r"(words[i + 1]),
                       "r"(words[i + 2]), "r"(words[i + 3]) : "memory");
      } else {
        *(Run *)to = *this;
      }
      return;
    }
    if (count >= N) {
#pragma unroll
      for (int i = 0; i < N; i++) to[i] = at[i];
      return;
    }
#pragma unroll
    for (int i = 0; i < N - 1; i++)
      if (i < count) to[i] = at[i];
  }
};

// How many of N elements from `first` on are before `len`.
template <int N, class I>
DEVICE int remaining(I first, I len) {
  return first >= len ? 0 : len - first < N ? (int)(len - first) : N;
}

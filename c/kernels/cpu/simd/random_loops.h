// The single-threaded parts of random draws that each instruction set provides.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_RANDOM_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_RANDOM_LOOPS_H_

#include <cstdint>
#include <tuple>

namespace backtape::internal {

// Each writes elements `begin` up to `end` of the draw that starts at `output`. `begin` is a
// multiple of `kNumbersPerBlock<T>`.
template <typename T>
struct RandomLoopsOf {
  void (*uniform)(uint64_t key, int64_t begin, int64_t end, T* output);
  void (*normal)(uint64_t key, int64_t begin, int64_t end, T* output);
  // Here `begin` is a multiple of 4, and `output` may be `x`.
  void (*dropout)(uint64_t key, int64_t begin, int64_t end, double rate, const T* x, T* output);
};

using RandomLoops = std::tuple<RandomLoopsOf<float>, RandomLoopsOf<double>>;

// Defined in each variant.
void FillRandomLoops(RandomLoops& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_RANDOM_LOOPS_H_

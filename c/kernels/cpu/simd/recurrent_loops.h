// The steps of LSTMs and GRUs between their matrix products, which each instruction set provides.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_RECURRENT_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_RECURRENT_LOOPS_H_

#include <cstdint>
#include <tuple>

#include "c/kernels/math/recurrent_arrays.h"

namespace backtape::internal {

// Each takes one step of one sequence.
template <typename T>
struct RecurrentLoops {
  void (*forward)(const RecurrentForwardArrays<T>& arrays, int64_t slot, int64_t token);
  void (*backward)(const RecurrentBackwardArrays<T>& arrays, int64_t slot, int64_t token);
};

using AllRecurrentLoops = std::tuple<RecurrentLoops<float>, RecurrentLoops<double>>;

// Defined in each variant.
void FillRecurrentLoops(AllRecurrentLoops& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_RECURRENT_LOOPS_H_

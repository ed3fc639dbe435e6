// The leaf loops of the optimizers. No two of a call's arrays overlap.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_OPTIMIZER_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_OPTIMIZER_LOOPS_H_

#include <cstdint>

#include "c/kernels/math/optimizer_coefficients.h"

namespace backtape::internal {

template <typename T>
struct OptimizerLoops {
  void (*sgd)(SgdCoefficients<T> sgd, const T* gradients, T* weights, int64_t count);
  void (*momentum)(SgdCoefficients<T> sgd, const T* gradients, T* weights, T* velocities,
                   int64_t count);
  void (*adam)(AdamCoefficients<T> adam, const T* gradients, T* weights, T* first_moments,
               T* second_moments, int64_t count);
  // `first_moments` is null unless it is centered, and `velocities` unless it has momentum.
  void (*rms_prop)(RmsPropCoefficients<T> rms, const T* gradients, T* weights, T* first_moments,
                   T* second_moments, T* velocities, int64_t count);
};

// Defined in each variant.
void FillOptimizerLoops(OptimizerLoops<float>& loops);
void FillOptimizerLoops(OptimizerLoops<double>& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_OPTIMIZER_LOOPS_H_

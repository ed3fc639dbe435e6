// The single-threaded parts of the normalisations that each instruction set provides.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_NORMALIZATION_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_NORMALIZATION_LOOPS_H_

#include <cstdint>
#include <tuple>

#include "c/kernels/math/moments.h"

namespace backtape::internal {

// Dense rows, with at least one column. `dy` is null in a forward op. `result` may be `x` or `dy`.
template <typename T>
struct NormRows {
  NormRows Part(int64_t begin, int64_t end) const {
    const int64_t first = begin * columns;
    return {end - begin, columns, x + first, dy == nullptr ? dy : dy + first, result + first};
  }

  int64_t rows, columns;
  const T* x;
  const T* dy;
  T* result;
};

// The other arrays have an element per column. The functions throw std::bad_alloc.
template <typename T>
struct NormalizationLoops {
  // Where `offset` or `doffset` is null, the rows are not centred, which is RMS normalisation.
  void (*layer_norm)(const NormRows<T>& rows, const T* scale, const T* offset, double epsilon);
  // Adds to `dscale` and `doffset`.
  void (*layer_norm_grad)(const NormRows<T>& rows, const T* scale, double epsilon, double* dscale,
                          double* doffset);
  // Leaves `result` alone.
  void (*sum_columns)(const NormRows<T>& rows, const Frame<>* frames, bool is_survey,
                      DeviationSums<>* sums);
  void (*map_columns)(const NormRows<T>& rows, const NormMap<>* maps);
};

using AllNormalizationLoops = std::tuple<NormalizationLoops<float>, NormalizationLoops<double>>;

// Defined in each variant.
void FillNormalizationLoops(AllNormalizationLoops& loops);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_NORMALIZATION_LOOPS_H_

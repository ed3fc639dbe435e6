// The leaf loop of complex arithmetic, which keeps real and imaginary parts in separate vectors.
// Only for the sources of the variants.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_COMPLEX_LOOPS_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_COMPLEX_LOOPS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/math/complex_number.h"

namespace backtape::internal {

template <typename Part>
using ComplexVec = ComplexNumber<Vec<Part>>;

// From and to two vectors of alternating parts.
template <typename Part, int... kLane>
[[gnu::always_inline]] inline ComplexVec<Part> SplitParts(
    Vec<Part> low, Vec<Part> high, std::integer_sequence<int, kLane...> /*lanes*/) {
  return {__builtin_shufflevector(low, high, (2 * kLane)...),
          __builtin_shufflevector(low, high, (2 * kLane + 1)...)};
}

template <typename Part, int kFirst, int... kLane>
[[gnu::always_inline]] inline Vec<Part> JoinParts(ComplexVec<Part> z,
                                                  std::integer_sequence<int, kLane...> /*lanes*/) {
  return __builtin_shufflevector(z.real(), z.imag(),
                                 (kFirst + kLane / 2 + kLane % 2 * kLanes<Part>)...);
}

// For a functor that only adds, subtracts and multiplies.
template <typename Functor, typename Part, size_t... kInput>
void ComplexVectorLoop(const LoopInput* inputs, void* output, int64_t count) {
  constexpr int64_t kWidth = kLanes<Part>;
  constexpr auto kAllLanes = std::make_integer_sequence<int, kWidth>{};
  const LoopInput sources[] = {inputs[kInput]...};
  // Works on `size` parts from `offset` on, which fill two vectors if `kWhole`.
  const auto step = [&]<bool kWhole>(int64_t offset, int64_t size) {
    const int64_t low_size = std::min(size, kWidth);
    const auto load = [&](const LoopInput& input) -> ComplexVec<Part> {
      const auto* from = static_cast<const Part*>(input.data);
      if (input.repeats) return {Broadcast(from[0]), Broadcast(from[1])};
      from += offset;
      if constexpr (kWhole) return SplitParts<Part>(Load(from), Load(from + kWidth), kAllLanes);
      return SplitParts<Part>(LoadPartial(from, low_size),
                              LoadPartial(from + low_size, size - low_size), kAllLanes);
    };
    const ComplexVec<Part> result = Functor{}(load(sources[kInput])...);
    const Vec<Part> low = JoinParts<Part, 0>(result, kAllLanes);
    const Vec<Part> high = JoinParts<Part, kWidth / 2>(result, kAllLanes);
    Part* to = static_cast<Part*>(output) + offset;
    if constexpr (kWhole) {
      Store(to, low);
      Store(to + kWidth, high);
    } else {
      StorePartial(to, low, low_size);
      StorePartial(to + low_size, high, size - low_size);
    }
  };
  int64_t done = 0;
  for (; done + kWidth <= count; done += kWidth) {
    step.template operator()<true>(2 * done, 2 * kWidth);
  }
  if (done < count) step.template operator()<false>(2 * done, 2 * (count - done));
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_COMPLEX_LOOPS_H_

#include "c/kernels/cpu/simd/recurrent_loops.h"

#include <algorithm>
#include <cstdint>

#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_functions.h"
#include "c/kernels/math/recurrent_steps.h"

namespace backtape::internal {
namespace {

// Only AVX-512's masks cost nothing. Elsewhere the last part of a row is moved out of line.
constexpr bool kMasksAreFree = kVectorBytes == 64;

template <typename T>
[[gnu::noinline, gnu::cold]] Vec<T> LoadRest(const T* from, int64_t count) {
  return LoadPartial(from, count);
}

template <typename T>
[[gnu::noinline, gnu::cold]] void StoreRest(T* to, Vec<T> value, int64_t count) {
  StorePartial(to, value, count);
}

// `count` units from `first` on. One loop serves whole vectors and the last part of one, since a
// second copy of a step would be large.
template <typename T>
struct VectorOfUnits {
  using Value = Vec<T>;

  [[gnu::always_inline]] Value Get(const T* row) const {
    if constexpr (kMasksAreFree) return LoadPartial(row + first, count);
    return count == kLanes<T> ? Load(row + first) : LoadRest(row + first, count);
  }
  [[gnu::always_inline]] void Set(T* row, Value value) const {
    if constexpr (kMasksAreFree) return StorePartial(row + first, value, count);
    count == kLanes<T> ? Store(row + first, value) : StoreRest(row + first, value, count);
  }

  int64_t first, count;
};

template <typename T>
void Forward(const RecurrentForwardArrays<T>& arrays, int64_t slot, int64_t token) {
  // A masked store might change anything but a local copy, as far as the compiler knows.
  const RecurrentForwardArrays<T> local = arrays;
  for (int64_t first = 0; first < local.width; first += kLanes<T>) {
    const VectorOfUnits<T> units = {first, std::min<int64_t>(kLanes<T>, local.width - first)};
    math::StepForward(units, local, slot, token);
  }
}

template <typename T>
void Backward(const RecurrentBackwardArrays<T>& arrays, int64_t slot, int64_t token) {
  const RecurrentBackwardArrays<T> local = arrays;
  for (int64_t first = 0; first < local.width; first += kLanes<T>) {
    const VectorOfUnits<T> units = {first, std::min<int64_t>(kLanes<T>, local.width - first)};
    math::StepBackward(units, local, slot, token);
  }
}

}  // namespace

void FillRecurrentLoops(AllRecurrentLoops& loops) {
  loops = {{Forward<float>, Backward<float>}, {Forward<double>, Backward<double>}};
}

}  // namespace backtape::internal

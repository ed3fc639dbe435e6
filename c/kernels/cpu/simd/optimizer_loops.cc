#include "c/kernels/cpu/simd/optimizer_loops.h"

#include <cstdint>

#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_functions.h"
#include "c/kernels/cpu/simd/vector_math.h"
#include "c/kernels/math/optimizer_updates.h"

namespace backtape::internal {
namespace {

// Calls `body(load, store)` for each vector of `count` elements. Both take the start of an array.
template <typename T, typename Body>
[[gnu::always_inline]] inline void ForEachVector(int64_t count, Body body) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    body([i](const T* array) { return Load(array + i); },
         [i](T* array, Vec<T> value) { Store(array + i, value); });
  }
  if (i == count) return;
  body([=](const T* array) { return LoadPartial(array + i, count - i); },
       [=](T* array, Vec<T> value) { StorePartial(array + i, value, count - i); });
}

template <typename T>
[[gnu::flatten]] void SgdLoop(SgdCoefficients<T> sgd, const T* gradients, T* weights,
                              int64_t count) {
  ForEachVector<T>(count, [=](auto load, auto store) {
    Vec<T> weight = load(weights);
    SgdUpdate(sgd, load(gradients), weight);
    store(weights, weight);
  });
}

template <typename T>
[[gnu::flatten]] void MomentumLoop(SgdCoefficients<T> sgd, const T* gradients, T* weights,
                                   T* velocities, int64_t count) {
  ForEachVector<T>(count, [=](auto load, auto store) {
    Vec<T> weight = load(weights);
    Vec<T> velocity = load(velocities);
    MomentumUpdate(sgd, load(gradients), weight, velocity);
    store(weights, weight);
    store(velocities, velocity);
  });
}

template <typename T>
[[gnu::flatten]] void AdamLoop(AdamCoefficients<T> adam, const T* gradients, T* weights,
                               T* first_moments, T* second_moments, int64_t count) {
  ForEachVector<T>(count, [=](auto load, auto store) {
    Vec<T> weight = load(weights);
    Vec<T> first_moment = load(first_moments);
    Vec<T> second_moment = load(second_moments);
    AdamUpdate(adam, load(gradients), weight, first_moment, second_moment);
    store(weights, weight);
    store(first_moments, first_moment);
    store(second_moments, second_moment);
  });
}

template <typename T>
[[gnu::flatten]] void RmsPropLoop(RmsPropCoefficients<T> rms, const T* gradients, T* weights,
                                  T* first_moments, T* second_moments, T* velocities,
                                  int64_t count) {
  ForEachVector<T>(count, [=](auto load, auto store) {
    Vec<T> weight = load(weights);
    Vec<T> second_moment = load(second_moments);
    Vec<T> first_moment = first_moments != nullptr ? load(first_moments) : Vec<T>{};
    Vec<T> velocity = velocities != nullptr ? load(velocities) : Vec<T>{};
    RmsPropUpdate(rms, /*centered=*/first_moments != nullptr, load(gradients), weight, first_moment,
                  second_moment, velocity);
    store(weights, weight);
    store(second_moments, second_moment);
    if (first_moments != nullptr) store(first_moments, first_moment);
    if (velocities != nullptr) store(velocities, velocity);
  });
}

}  // namespace

void FillOptimizerLoops(OptimizerLoops<float>& loops) {
  loops = {SgdLoop, MomentumLoop, AdamLoop, RmsPropLoop};
}
void FillOptimizerLoops(OptimizerLoops<double>& loops) {
  loops = {SgdLoop, MomentumLoop, AdamLoop, RmsPropLoop};
}

}  // namespace backtape::internal

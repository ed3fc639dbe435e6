#include "c/kernels/cpu/simd/attention_loops.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/cpu/simd/vector_functions.h"
#include "c/kernels/math/math.h"

namespace backtape::internal {
namespace {

// The sum of `term(key)` over the keys before `end`, in runs that keep a long sum accurate.
template <typename T, typename Term>
[[gnu::always_inline]] inline Vec<T> SumOverKeys(int64_t end, Term term) {
  constexpr int64_t kRun = 64;
  Vec<T> total{};
  for (int64_t first = 0; first < end; first += kRun) {
    Vec<T> sum{};
    for (int64_t key = first; key < std::min(first + kRun, end); ++key) sum += term(key);
    total += sum;
  }
  return total;
}

// Calls `body(column, end)` for each vector of columns, none of which sees a key from `end` on.
// Those keys get zeros in `result`.
template <typename T, typename Body>
[[gnu::always_inline]] inline void ForEachStrip(const ScoreBlock<T>& block, T* result, Body body) {
  for (int64_t column = 0; column < block.queries; column += kLanes<T>) {
    const int64_t end = std::clamp<int64_t>(block.last_key + column + kLanes<T>, 0, block.keys);
    body(column, end);
    for (int64_t key = end; key < block.keys; ++key) {
      Store(result + key * kBlockQueries + column, Vec<T>{});
    }
  }
}

template <typename T>
void Softmax(const ScoreBlock<T>& block, const T* bias, T* scores) {
  using V = Vec<T>;
  constexpr T kHidden = -math::kInfinity<T>;
  // Smaller weights are about to turn denormal, which would slow the products that follow.
  constexpr T kLeastExponent = std::is_same_v<T, float> ? -87 : -708;
  V lanes{};
  for (int lane = 0; lane < kLanes<T>; ++lane) lanes[lane] = static_cast<T>(lane);
  const T scale = block.scale;

  ForEachStrip(block, scores, [&](int64_t column, int64_t end) {
    T* const strip = scores + column;
    const int64_t seen_by_all = block.last_key + column;
    V greatest = Broadcast(kHidden);
    for (int64_t key = 0; key < end; ++key) {
      V score = Load(strip + key * kBlockQueries) * scale;
      if (bias != nullptr) {
        const V added = Load(bias + key * kBlockQueries + column);
        score = added == kHidden ? kHidden : score + added;
      }
      if (key > seen_by_all) score = lanes < static_cast<T>(key - seen_by_all) ? kHidden : score;
      Store(strip + key * kBlockQueries, score);
      greatest = score > greatest ? score : greatest;
    }

    const V shift = greatest == kHidden ? 0 : greatest;
    const V total = SumOverKeys<T>(end, [&](int64_t key) {
      const V exponent = Load(strip + key * kBlockQueries) - shift;
      const V weight = exponent < kLeastExponent ? 0 : math::ExpOfSum(exponent, -V{});
      Store(strip + key * kBlockQueries, weight);
      return weight;
    });

    const V inverse = total == 0 ? 0 : 1 / total;
    for (int64_t key = 0; key < end; ++key) {
      Store(strip + key * kBlockQueries, Load(strip + key * kBlockQueries) * inverse);
    }
  });
}

template <typename T>
void SoftmaxGradient(const ScoreBlock<T>& block, const T* weights, T* gradients) {
  const T scale = block.scale;
  ForEachStrip(block, gradients, [&](int64_t column, int64_t end) {
    const auto at = [column](int64_t key) { return key * kBlockQueries + column; };
    // A gradient whose weight is nearly 1 would cancel against the mean, so the others are measured
    // from it. Where there is none, the pivot is 0.
    Vec<T> pivot{};
    Vec<T> light_weights{};
    const Vec<T> light_terms = SumOverKeys<T>(end, [&](int64_t key) {
      const Vec<T> weight = Load(weights + at(key));
      const Vec<T> gradient = Load(gradients + at(key));
      const auto is_heavy = weight > T{0.75};
      const Vec<T> light_weight = is_heavy ? 0 : weight;
      pivot = is_heavy ? gradient : pivot;
      light_weights += light_weight;
      return light_weight * gradient;
    });
    const Vec<T> mean = light_terms - pivot * light_weights;
    for (int64_t key = 0; key < end; ++key) {
      Store(gradients + at(key),
            (Load(gradients + at(key)) - pivot - mean) * Load(weights + at(key)) * scale);
    }
  });
}

}  // namespace

void FillAttentionLoops(AllAttentionLoops& loops) {
  loops = {{Softmax<float>, SoftmaxGradient<float>}, {Softmax<double>, SoftmaxGradient<double>}};
}

}  // namespace backtape::internal

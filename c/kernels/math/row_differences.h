// The arithmetic of CenterRows and BalanceRows, which softmax's derivatives are made of, for every
// device. V is double or a vector of doubles. Along a row, with values v and weights w:
//
//   CenterRows:  v * Sum(w) - Sum(v * w)
//   BalanceRows: v * Sum(w) - w * Sum(v)
//
// An element's own term is in both sums, and cancels. With weights of [1e-20, 1] that term would
// round the other away first, so a heavy element, one that outweighs all others, is summed apart.

#ifndef BACKTAPE_C_KERNELS_MATH_ROW_DIFFERENCES_H_
#define BACKTAPE_C_KERNELS_MATH_ROW_DIFFERENCES_H_

#include <cstdint>

#include "c/kernels/math/host_device.h"

namespace backtape::internal {

enum class RowDifference : uint8_t { kCenter, kBalance };

// `weight_sizes` is the sum of the absolute weights of the row.
template <RowDifference kKind, typename V = double>
struct DifferenceSums {
  BACKTAPE_HOST_DEVICE static auto IsHeavy(V weight, V weight_sizes) {
    return (weight < 0 ? -weight : weight) > weight_sizes / 2;
  }

  BACKTAPE_HOST_DEVICE void Add(V value, V weight, V weight_sizes) {
    const auto is_heavy = IsHeavy(weight, weight_sizes);
    heavy_value += is_heavy ? value : V{};
    heavy_weight += is_heavy ? weight : V{};
    other_terms += is_heavy ? V{} : (kKind == RowDifference::kCenter ? value * weight : value);
    other_weights += is_heavy ? V{} : weight;
  }

  BACKTAPE_HOST_DEVICE DifferenceSums operator+(const DifferenceSums& other) const {
    return {heavy_value + other.heavy_value, heavy_weight + other.heavy_weight,
            other_terms + other.other_terms, other_weights + other.other_weights};
  }

  // The op's result for one element, once the whole row has been added.
  BACKTAPE_HOST_DEVICE V Result(V value, V weight, V weight_sizes) const {
    if constexpr (kKind == RowDifference::kCenter) {
      return (value - heavy_value) * heavy_weight + (value * other_weights - other_terms);
    } else {
      const V with_heavy = value * heavy_weight - weight * heavy_value;
      return (IsHeavy(weight, weight_sizes) ? V{} : with_heavy) +
             (value * other_weights - weight * other_terms);
    }
  }

  // Both are 0 if no element is heavy.
  V heavy_value, heavy_weight;
  V other_terms, other_weights;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_ROW_DIFFERENCES_H_

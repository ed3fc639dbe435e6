// What each reduction computes, for every device.
//
// A reducer folds elements of type `Input` into an `Accumulator`, in any order and grouping:
//
//   Combine(Combine(Identity(), Map(Accumulator(x[0]))), Map(Accumulator(x[1])))
//
// `Map` and `Combine` take accumulators or vectors of them. `Partials` is the reducer that folds
// accumulators. A finisher then turns an accumulator into the result.

#ifndef BACKTAPE_C_KERNELS_MATH_REDUCERS_H_
#define BACKTAPE_C_KERNELS_MATH_REDUCERS_H_

#include <cstdint>
#include <type_traits>

#include "c/core/dtype.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"

namespace backtape::internal {

// Floating point in double precision; integers as they are.
template <typename T>
using Widened = typename DTypeTraits<DTypeOf<T>()>::Accumulator;

// Integers wrap, and floating point adds up in double precision.
template <typename T>
struct SumReducer {
  using Input = T;
  using Accumulator = Widened<T>;
  using Partials = SumReducer<Accumulator>;

  BACKTAPE_HOST_DEVICE static constexpr Accumulator Identity() { return 0; }
  template <typename V>
  BACKTAPE_HOST_DEVICE static V Map(V x) {
    return x;
  }
  template <typename V>
  BACKTAPE_HOST_DEVICE static V Combine(V a, V b) {
    if constexpr (std::is_integral_v<V>) {
      return math::Add(a, b);
    } else {
      return a + b;
    }
  }
};

// The sum times `kScale`, which no tensor of finite doubles can make overflow.
struct ScaledSumReducer : SumReducer<double> {
  static constexpr double kScale = 0x1p-64;

  template <typename V>
  BACKTAPE_HOST_DEVICE static V Map(V x) {
    return x * kScale;
  }
};

// A sum of exp(x - maximum) has a term of 1, which rounds away the digits of small other terms. If
// the sum is below `kNearOne`, this gives those other terms' own sum.
template <typename T>
struct SumBelowOneReducer : SumReducer<T> {
  // Floats are summed in doubles, which have digits to spare.
  static constexpr double kNearOne = std::is_same_v<T, float> ? 1 + 0x1p-12 : 1.5;

  template <typename V>
  BACKTAPE_HOST_DEVICE static V Map(V x) {
    return x < 1 ? x : V{};
  }
};

// Integers wrap, and floating point multiplies in double precision.
template <typename T>
struct ProdReducer : SumReducer<T> {
  using Partials = ProdReducer<Widened<T>>;

  BACKTAPE_HOST_DEVICE static constexpr Widened<T> Identity() { return 1; }
  template <typename V>
  BACKTAPE_HOST_DEVICE static V Combine(V a, V b) {
    if constexpr (std::is_integral_v<V>) {
      return math::Multiply(a, b);
    } else {
      return a * b;
    }
  }
};

// The sum of squares, for which a float has room to spare in a double. A double does not.
template <typename T>
struct SquareSumReducer : SumReducer<T> {
  template <typename V>
  BACKTAPE_HOST_DEVICE static V Map(V x) {
    return x * x;
  }
};

enum class Extreme : uint8_t { kMinimum, kMaximum };

// Whether ArgMax prefers `later` to `earlier`: NaN is the greatest, and the first of ties wins.
template <typename T>
BACKTAPE_HOST_DEVICE bool IsNewMaximum(T later, T earlier) {
  // Without branches, so that loops vectorise.
  const bool exceeds_or_unordered = !(later <= earlier);
  const bool earlier_is_number = earlier == earlier;  // NOLINT(misc-redundant-expression)
  return exceeds_or_unordered & earlier_is_number;
}

// NaN propagates.
template <typename T>
struct MaxReducer {
  using Input = T;
  using Accumulator = T;
  using Partials = MaxReducer;

  BACKTAPE_HOST_DEVICE static constexpr T Identity() {
    if constexpr (std::is_floating_point_v<T>) {
      return -math::kInfinity<T>;
    } else {
      return math::kLowest<T>;
    }
  }
  template <typename V>
  BACKTAPE_HOST_DEVICE static V Map(V x) {
    return x;
  }
  template <typename V>
  BACKTAPE_HOST_DEVICE static V Combine(V a, V b) {
    const V larger = a > b ? a : b;  // `b` if either is NaN.
    return a != a ? a : larger;      // NOLINT(misc-redundant-expression)
  }
  static bool Prefers(T later, T earlier) { return IsNewMaximum(later, earlier); }
};

// For the CPU's vector loops. Elsewhere an `Orientation` makes a maximum do.
template <typename T>
struct MinReducer : MaxReducer<T> {
  using Partials = MinReducer;

  static constexpr T Identity() {
    if constexpr (std::is_floating_point_v<T>) {
      return math::kInfinity<T>;
    } else {
      return math::kHighest<T>;
    }
  }
  template <typename V>
  static V Combine(V a, V b) {
    const V smaller = a < b ? a : b;  // `b` if either is NaN.
    return a != a ? a : smaller;      // NOLINT(misc-redundant-expression)
  }
  static bool Prefers(T later, T earlier) {
    const bool undercuts_or_unordered = !(later >= earlier);
    const bool earlier_is_number = earlier == earlier;  // NOLINT(misc-redundant-expression)
    return undercuts_or_unordered & earlier_is_number;
  }
};

// The finisher of a reduction whose accumulator is its result.
struct KeepTotal {
  template <typename Accumulator>
  BACKTAPE_HOST_DEVICE Accumulator operator()(Accumulator total) const {
    return total;
  }
};

// The finisher of a mean.
struct DivideTotal {
  double divisor;

  BACKTAPE_HOST_DEVICE double operator()(double total) const { return total / divisor; }
};

// Lets a maximum serve as a minimum, so that the two share their GPU code. For a minimum it
// reverses the order of values. It is its own inverse.
template <typename T>
struct Orientation {
  // For a bool that is read as a byte, `reverser` is 1.
  static Orientation Toward(Extreme extreme, T reverser = static_cast<T>(-1)) {
    constexpr T kNeutral = std::is_floating_point_v<T> ? 1 : 0;
    return {extreme == Extreme::kMinimum ? reverser : kNeutral};
  }

  BACKTAPE_HOST_DEVICE T operator()(T x) const {
    if constexpr (std::is_floating_point_v<T>) {
      return x * operand;
    } else {
      return static_cast<T>(x ^ operand);
    }
  }

  T operand;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_REDUCERS_H_

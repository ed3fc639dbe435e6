// Index arithmetic for kernel bodies, which each start from one flat index.

#ifndef BACKTAPE_C_KERNELS_PLANS_STRIDED_LAYOUT_H_
#define BACKTAPE_C_KERNELS_PLANS_STRIDED_LAYOUT_H_

#include <bit>
#include <cstdint>

#include "c/core/shape.h"
#include "c/kernels/math/host_device.h"

namespace backtape::internal {

BACKTAPE_HOST_DEVICE constexpr int64_t CeilDivide(int64_t count, int64_t step) {
  return (count + step - 1) / step;
}

// Divides numbers that are not negative. Below 2^31 that takes one 32-bit multiplication (Granlund
// and Montgomery, 1994), where a GPU's 64-bit division takes about a hundred instructions.
class Divisor {
 public:
  struct Result {
    int64_t quotient, remainder;
  };

  Divisor() = default;
  // Nothing may be divided by a `value` of 0.
  explicit Divisor(int64_t value) : value_(value) {
    if (value < 1 || value >> 31 != 0) return;
    const auto divisor = static_cast<uint64_t>(value);
    shift_ = std::bit_width(divisor - 1);
    multiplier_ = (((uint64_t{1} << shift_) - divisor) << 32) / divisor + 1;
  }

  BACKTAPE_HOST_DEVICE int64_t value() const { return value_; }

  BACKTAPE_HOST_DEVICE Result Divide(int64_t number) const {
    if ((number | value_) >> 31 != 0) return {number / value_, number % value_};
    const auto small = static_cast<uint32_t>(number);
    const auto high = static_cast<uint32_t>(uint64_t{small} * multiplier_ >> 32);
    const uint32_t quotient = (high + small) >> shift_;
    return {quotient, small - quotient * static_cast<uint32_t>(value_)};
  }

 private:
  int64_t value_ = 1;
  uint32_t multiplier_ = 1;
  uint32_t shift_ = 0;
};

// Where each element of a dense tensor lies in `kCount` strided ones. Axes are innermost first.
template <int kCount>
struct StridedLayout {
  struct Axis {
    Divisor size;
    // In elements, of either sign.
    int64_t strides[kCount];
  };

  // Sets the first `kWanted` of `offsets`. There is at least one axis.
  template <int kWanted = kCount>
  BACKTAPE_HOST_DEVICE void Locate(int64_t index, int64_t* offsets) const {
    for (int k = 0; k < kWanted; ++k) offsets[k] = 0;
    for (int axis = 0; axis < rank - 1; ++axis) {
      const Divisor::Result split = axes[axis].size.Divide(index);
      for (int k = 0; k < kWanted; ++k) offsets[k] += split.remainder * axes[axis].strides[k];
      index = split.quotient;
    }
    for (int k = 0; k < kWanted; ++k) offsets[k] += index * axes[rank - 1].strides[k];
  }

  int rank;
  Axis axes[kMaxRank];
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_STRIDED_LAYOUT_H_

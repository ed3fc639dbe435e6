// How an elementwise loop steps through its inputs. Like vector.h, only for the sources of the
// variants.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_CURSOR_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_CURSOR_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/cpu/simd/vector.h"
#include "c/kernels/math/signed_of_size.h"

namespace backtape::internal {

// There are no vectors of bool.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <typename T, int kCount>
struct ShortVectorOf {
  using Type [[gnu::vector_size(kCount * sizeof(T))]] = T;
};

// Makes each lane of a vector of integers `kSize` bytes wide. It goes by factors of two, the only
// conversions that GCC does not take apart into scalars.
template <size_t kSize, typename V>
[[gnu::always_inline]] inline auto ResizeLanes(V lanes) {
  constexpr size_t kFrom = sizeof(lanes[0]);
  if constexpr (kFrom == kSize) {
    return lanes;
  } else {
    using Lane = SignedOfSize<(kFrom < kSize ? kFrom * 2 : kFrom / 2)>;
    using Next = typename ShortVectorOf<Lane, sizeof(V) / kFrom>::Type;
    return ResizeLanes<kSize>(__builtin_convertvector(lanes, Next));
  }
}

// Steps through an input `kStep` elements at a time. A repeating input is read from a vector of
// copies, so that one loop serves every mix of inputs.
template <typename T, int kStep = kLanes<T>>
class Cursor {
 public:
  [[gnu::always_inline]] Cursor(const LoopInput& input, Vec<T>& copies)
      : next_(static_cast<const T*>(input.data)) {
    if (input.repeats) {
      copies = Broadcast(*next_);
      next_ = reinterpret_cast<const T*>(&copies);
      step_ = 0;
    }
  }

  [[gnu::always_inline]] const T* Next() { return std::exchange(next_, next_ + step_); }
  [[gnu::always_inline]] const T* Rest() const { return next_; }

 private:
  const T* next_;
  int64_t step_ = kStep;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_CURSOR_H_

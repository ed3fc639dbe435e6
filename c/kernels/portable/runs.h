// The innermost loops of data movement, each of which takes one run of evenly spaced units.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_RUNS_H_
#define BACKTAPE_C_KERNELS_PORTABLE_RUNS_H_

#include <cstdint>
#include <cstring>

#include "c/kernels/math/math.h"
#include "c/kernels/portable/drivers.h"

namespace backtape::internal::BACKTAPE_BUILD {

// How many units one call of a body should move. A GPU's neighbouring threads take one each.
inline constexpr int64_t kUnitsPerTask = kIsGpuBuild ? 1 : int64_t{1} << 14;

// In both, the two runs do not overlap.
template <typename Word>
struct CopyRun {
  using Unit = Word;

  BACKTAPE_HOST_DEVICE static void Move(const Word* __restrict from, int64_t from_step,
                                        Word* __restrict to, int64_t to_step, int64_t count) {
#ifndef BACKTAPE_GPU_BUILD
    // Shorter runs do not repay a call.
    if (constexpr int64_t kLongRun = 8; count >= kLongRun && to_step == 1) {
      if (from_step == 1) return static_cast<void>(std::memcpy(to, from, count * sizeof(Word)));
      if (from_step == 0) {
        for (; count >= kLongRun; count -= kLongRun, to += kLongRun) {
          for (int64_t i = 0; i < kLongRun; ++i) to[i] = *from;
        }
      }
    }
#endif
    for (int64_t i = 0; i < count; ++i) to[i * to_step] = from[i * from_step];
  }
};

// A complex number is two units.
template <typename T>
struct AddRun {
  using Unit = T;

  BACKTAPE_HOST_DEVICE static void Move(const T* __restrict from, int64_t from_step,
                                        T* __restrict to, int64_t to_step, int64_t count) {
#ifndef BACKTAPE_GPU_BUILD
    // The compiler turns a loop of fixed length into vector instructions.
    if (constexpr int64_t kLanes = 16 / sizeof(T); from_step == 1 && to_step == 1) {
      for (; count >= kLanes; count -= kLanes, from += kLanes, to += kLanes) {
        T sums[kLanes];
        for (int64_t i = 0; i < kLanes; ++i) sums[i] = math::Add(to[i], from[i]);
        std::memcpy(to, sums, sizeof(sums));
      }
    }
#endif
    for (int64_t i = 0; i < count; ++i) {
      to[i * to_step] = math::Add(to[i * to_step], from[i * from_step]);
    }
  }
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_RUNS_H_

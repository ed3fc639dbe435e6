// Goes along a row of floats or doubles in vectors of doubles. Like vector.h, only for the sources
// of the variants.

#ifndef BACKTAPE_C_KERNELS_CPU_SIMD_DOUBLE_LANES_H_
#define BACKTAPE_C_KERNELS_CPU_SIMD_DOUBLE_LANES_H_

#include <cstdint>
#include <cstring>

#include "c/kernels/cpu/simd/reduce_row.h"
#include "c/kernels/cpu/simd/vector.h"

namespace backtape::internal {

// Reads and writes a whole vector of doubles.
struct Whole {
  template <typename T>
  [[gnu::always_inline]] static Vec<double> Read(const T* from) {
    return LoadAs<double>(from);
  }
  template <typename T>
  [[gnu::always_inline]] static void Write(T* to, Vec<double> values) {
    const auto narrow =
        __builtin_convertvector(values, typename SizedVector<T, kLanes<double> * sizeof(T)>::Type);
    std::memcpy(to, &narrow, sizeof(narrow));
  }
  [[gnu::always_inline]] static Vec<double> Trim(Vec<double> values) { return values; }
};

// Likewise for the first `count` lanes. The others read as zero, and `Trim` makes them so.
struct Partial {
  template <typename T>
  [[gnu::always_inline]] Vec<double> Read(const T* from) const {
    T lanes[kLanes<T>];
    Store(lanes, LoadPartial(from, count));
    return Whole::Read(lanes);
  }
  template <typename T>
  [[gnu::always_inline]] void Write(T* to, Vec<double> values) const {
    T lanes[kLanes<T>] = {};
    Whole::Write(lanes, values);
    StorePartial(to, Load(lanes), count);
  }
  [[gnu::always_inline]] Vec<double> Trim(Vec<double> values) const {
    Vec<double> lanes{};
    for (int i = 0; i < kLanes<double>; ++i) lanes[i] = i;
    return lanes < static_cast<double>(count) ? values : 0;
  }

  int64_t count;
};

// Calls `body(column, access)` for each vector of a row.
template <typename Body>
[[gnu::always_inline]] inline void ForEachVector(int64_t begin, int64_t end, Body body) {
  for (; begin + kLanes<double> <= end; begin += kLanes<double>) body(begin, Whole{});
  if (begin < end) body(begin, Partial{end - begin});
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_SIMD_DOUBLE_LANES_H_

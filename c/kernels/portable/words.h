// Data that is only moved is compiled once per size, as words that a GPU loads in one instruction.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_WORDS_H_
#define BACKTAPE_C_KERNELS_PORTABLE_WORDS_H_

#include <cstddef>
#include <cstdint>

#include "c/kernels/device/map_plan.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/portable/build.h"

namespace backtape::internal::BACKTAPE_BUILD {

inline constexpr size_t kWideWordAlignment = kIsGpuBuild ? 16 : 8;

struct alignas(kWideWordAlignment) WideWord {
  uint64_t low, high;
};

// Calls `body<Word>()` with a type of `bytes`: 1, 2, 4, 8 or 16.
template <typename Body>
void DispatchWord(size_t bytes, Body&& body) {
  switch (bytes) {
    case 1:
      return body.template operator()<uint8_t>();
    case 2:
      return body.template operator()<uint16_t>();
    case 4:
      return body.template operator()<uint32_t>();
    case 8:
      return body.template operator()<uint64_t>();
    default:
      return body.template operator()<WideWord>();
  }
}

// The size of the widest word in which runs of `run_bytes` can go from one array to the other.
inline size_t WidestWord(size_t run_bytes, const void* from, const void* to) {
  const uintptr_t bits = sizeof(WideWord) | run_bytes | reinterpret_cast<uintptr_t>(from) |
                         reinterpret_cast<uintptr_t>(to);
  return bits & -bits;
}

template <typename T>
struct alignas(PackAlignment(sizeof(T))) [[gnu::may_alias]] Pack {
  T lanes[kPackSize];
};

// These move `count` lanes. Only a whole pack has to be aligned. Each loop has a fixed length, so
// that the lanes stay in registers.
template <typename T>
BACKTAPE_HOST_DEVICE Pack<T> LoadPack(const T* from, int count) {
  if (count == kPackSize) return *reinterpret_cast<const Pack<T>*>(from);
  Pack<T> pack{};
  for (int lane = 0; lane < kPackSize; ++lane) {
    if (lane < count) pack.lanes[lane] = from[lane];
  }
  return pack;
}

template <typename T>
BACKTAPE_HOST_DEVICE void StorePack(const Pack<T>& pack, int count, T* to) {
  if (count == kPackSize) {
    *reinterpret_cast<Pack<T>*>(to) = pack;
    return;
  }
  for (int lane = 0; lane < kPackSize; ++lane) {
    if (lane < count) to[lane] = pack.lanes[lane];
  }
}

// How many lanes the pack that starts at `first` has, among `count` elements.
BACKTAPE_HOST_DEVICE inline int LanesAt(int64_t first, int64_t count, int width) {
  return count - first < width ? static_cast<int>(count - first) : width;
}

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_WORDS_H_

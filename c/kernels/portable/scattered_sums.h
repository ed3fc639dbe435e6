// How a GPU sums the terms that a scatter sends to one place, as accurately as the op Sum.
//
// `KeySums` works on sorted keys, and gives the same bits on every run. The functions after it are
// for a user who has traded that for the speed of atomics.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_SCATTERED_SUMS_H_
#define BACKTAPE_C_KERNELS_PORTABLE_SCATTERED_SUMS_H_

#include <cstdint>
#include <type_traits>

#include "c/kernels/math/wide_sum.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/indices.h"

namespace backtape::internal::BACKTAPE_BUILD {

// Sums the terms of each key, in each of several lanes, such as the columns of a row. `Terms` has:
//
//   T operator()(int64_t position, int64_t lane) const;  // `position` is from before the sort
//
// No thread sums a long run alone. The sorted entries are cut into blocks of 64, those into blocks
// of 64 blocks, and so on, and each block that holds one key only is summed by a thread of its own.
// A key's sum then takes the largest blocks that fit: entries 60 up to 4200 are 4 single entries,
// 64 blocks of 64 and 40 single entries.
template <typename T, typename Terms>
class KeySums {
 public:
  // Launches the sums of the blocks.
  static KeySums Prepare(DeviceCall& call, const IndexGroups& sorted, int64_t lanes,
                         const Terms& terms) {
    int64_t blocks = 0;
    for (int64_t n = sorted.count / kFanIn; n > 0; n /= kFanIn) blocks += n;
    const KeySums sums(sorted, lanes, terms, call.Temporary<WideSum<T>>(blocks * lanes));
    int64_t first = 0;
    for (int bits = kFanInBits; sorted.count >> bits > 0; bits += kFanInBits) {
      ForEach(call, (sorted.count >> bits) * lanes, BlockBody{sums, Divisor(lanes), bits, first});
      first += sorted.count >> bits;
    }
    return sums;
  }

  // `start` plus the terms of `key`. If there are any, they begin at sorted entry `entry`.
  BACKTAPE_HOST_DEVICE T Total(T start, uint64_t key, int64_t entry, int64_t lane) const {
    WideSum<T> sum{start};
    AddBlocks(sum, key, entry, sorted_.count, kAnySize, lane);
    return static_cast<T>(sum.Total());
  }

  // Sums the blocks of 2^bits entries, which are numbered from `first`. Public for nvcc's sake.
  struct BlockBody;

 private:
  static constexpr int kFanInBits = 6;
  static constexpr int64_t kFanIn = int64_t{1} << kFanInBits;
  static constexpr int kAnySize = 60;

  KeySums(const IndexGroups& sorted, int64_t lanes, const Terms& terms, WideSum<T>* blocks)
      : sorted_(sorted), lanes_(lanes), terms_(terms), blocks_(blocks) {}

  BACKTAPE_HOST_DEVICE bool IsBlock(uint64_t key, int64_t entry, int bits) const {
    const int64_t last = (int64_t{1} << bits) - 1;
    return (entry & last) == 0 && sorted_.Holds(entry + last, key);
  }

  // Adds the entries of `key` from `entry` up to `end`, in blocks of fewer than 2^limit entries.
  BACKTAPE_HOST_DEVICE void AddBlocks(WideSum<T>& sum, uint64_t key, int64_t entry, int64_t end,
                                      int limit, int64_t lane) const {
    while (entry < end && sorted_.keys[entry] == key) {
      int bits = 0;
      int64_t first = 0;
      while (bits + kFanInBits < limit && IsBlock(key, entry, bits + kFanInBits)) {
        if (bits > 0) first += sorted_.count >> bits;
        bits += kFanInBits;
      }
      if (bits == 0) {
        sum.Add(terms_(sorted_.positions[entry], lane));
      } else {
        sum.Merge(blocks_[(first + (entry >> bits)) * lanes_ + lane]);
      }
      entry += int64_t{1} << bits;
    }
  }

  IndexGroups sorted_;
  int64_t lanes_;
  Terms terms_;
  // [blocks, lanes], with the blocks of 64 entries first. One that holds several keys is not set.
  WideSum<T>* blocks_;
};

template <typename T, typename Terms>
struct KeySums<T, Terms>::BlockBody {
  KeySums sums;
  Divisor lanes;
  int bits;
  int64_t first;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const Divisor::Result block = lanes.Divide(i);
    const int64_t entry = block.quotient << bits;
    const uint64_t key = sums.sorted_.keys[entry];
    if (key == sums.sorted_.no_key || !sums.IsBlock(key, entry, bits)) return;
    WideSum<T> sum{};
    sums.AddBlocks(sum, key, entry, entry + (int64_t{1} << bits), bits, block.remainder);
    sums.blocks_[first * lanes.value() + i] = sum;
  }
};

template <typename T>
struct StartSumsBody {
  const T* values;
  WideSum<T>* sums;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    sums[i] = {values != nullptr ? values[i] : T{0}};
  }
};

// Temporary sums for `AddAtomically`, which start from `values`, or from 0 if that is null.
template <typename T>
WideSum<T>* StartAtomicSums(DeviceCall& call, const T* values, int64_t count) {
  auto* sums = call.Temporary<WideSum<T>>(count);
  ForEach(call, count, StartSumsBody<T>{values, sums});
  return sums;
}

// T is float or double.
template <typename T>
BACKTAPE_HOST_DEVICE void AddAtomically(WideSum<T>* sum, T term) {
  [[maybe_unused]] const double before = AtomicAdd<double>(&sum->sum, term);
  if constexpr (std::is_same_v<T, double>) {
    AtomicAdd(&sum->error, WideSum<T>::RoundingError(before, term));
  }
}

template <typename T>
struct RoundSumsBody {
  const WideSum<T>* sums;
  T* values;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    values[i] = static_cast<T>(sums[i].Total());
  }
};

template <typename T>
void FinishAtomicSums(DeviceCall& call, const WideSum<T>* sums, int64_t count, T* values) {
  ForEach(call, count, RoundSumsBody<T>{sums, values});
}

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_SCATTERED_SUMS_H_

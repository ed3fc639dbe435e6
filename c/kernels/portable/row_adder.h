// The CPU's scatter-add: output[indices[i]] += updates[i], for rows of `width` elements.
//
// A row that gets many updates is summed in a `WideSum` and rounded once, so it is as accurate as
// the op Sum. Other rows are added to in place.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_ROW_ADDER_H_
#define BACKTAPE_C_KERNELS_PORTABLE_ROW_ADDER_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>

#include "c/core/host_allocator.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/wide_sum.h"

namespace backtape::internal {

// The output has `size` rows, and there are `count` updates. In both, rows start `stride` apart.
struct ScatteredRows {
  int64_t size, count, stride, width;
};

// Finds the rows that get many updates, and gives each a number, its slot.
class CrowdedRows {
 public:
  static constexpr int64_t kNone = -1;

  // A row is crowded if it gets more than `few` updates.
  template <typename Index>
  void Find(const Index* indices, int64_t count, int64_t few) {
    // A hash table with linear probing, of the first update to each row.
    table_.assign(std::bit_ceil(2 * static_cast<size_t>(count)), kNone);
    const size_t mask = table_.size() - 1;
    const int shift = std::countl_zero(uint64_t{mask});
    // For now, a row's first update holds minus their number, and the others its position.
    slots_.assign(count, 0);
    for (int64_t i = 0; i < count; ++i) {
      size_t place = static_cast<uint64_t>(indices[i]) * kGoldenRatio >> shift;
      while (table_[place] != kNone && indices[table_[place]] != indices[i]) {
        place = (place + 1) & mask;
      }
      if (table_[place] == kNone) {
        table_[place] = i;
      } else {
        slots_[i] = table_[place];
      }
      --slots_[table_[place]];
    }
    rows_.clear();
    for (int64_t i = 0; i < count; ++i) {
      if (slots_[i] >= 0) {
        slots_[i] = slots_[slots_[i]];
      } else if (-slots_[i] <= few) {
        slots_[i] = kNone;
      } else {
        slots_[i] = std::ssize(rows_);
        rows_.push_back(static_cast<int64_t>(indices[i]));
      }
    }
  }

  int64_t num_slots() const { return std::ssize(rows_); }
  int64_t RowOfSlot(int64_t slot) const { return rows_[slot]; }
  // kNone if its row is not crowded.
  int64_t SlotOfUpdate(int64_t i) const { return slots_[i]; }

 private:
  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  PooledVector<int64_t> slots_, rows_, table_;
};

// Calls `visit(j)` for each j below `width`. Blocks of a fixed length let the compiler use vectors.
template <typename Visit>
[[gnu::always_inline]] inline void ForEachInRow(int64_t width, Visit visit) {
  constexpr int64_t kBlock = 4;
  int64_t j = 0;
  for (; j + kBlock <= width; j += kBlock) {
    for (int64_t k = 0; k < kBlock; ++k) visit(j + k);
  }
  for (; j < width; ++j) visit(j);
}

// What `RowAdder` does to rows, which do not overlap. These loops are for any instruction set.
template <typename T>
struct PlainRowLoops {
  static void Add(const T* __restrict terms, int64_t width, T* __restrict row) {
    ForEachInRow(width, [&](int64_t j) { row[j] = math::Add(row[j], terms[j]); });
  }
  static void Widen(const T* __restrict row, int64_t width, WideSum<T>* __restrict sums) {
    ForEachInRow(width, [&](int64_t j) { sums[j] = {row[j]}; });
  }
  static void AddWide(const T* __restrict terms, int64_t width, WideSum<T>* __restrict sums) {
    ForEachInRow(width, [&](int64_t j) { sums[j].Add(terms[j]); });
  }
  static void Round(const WideSum<T>* __restrict sums, int64_t width, T* __restrict row) {
    ForEachInRow(width, [&](int64_t j) { row[j] = static_cast<T>(sums[j].Total()); });
  }
};

// For one thread. `count` is at least 1, and the functions throw std::bad_alloc.
template <typename T, typename Index>
class RowAdder {
 public:
  explicit RowAdder(const ScatteredRows& shape)
      : shape_(shape),
        method_(MethodFor(shape)),
        sums_(shape.width * (method_ == Method::kWidenAll       ? shape.size
                             : method_ == Method::kWidenCrowded ? shape.count / (kFew + 1)
                                                                : 0)) {}

  // The indices must be in range, and serve every `Add` that follows.
  void SetIndices(const Index* indices) {
    indices_ = indices;
    if (method_ == Method::kWidenCrowded) crowded_.Find(indices, shape_.count, kFew);
  }

  // `loops` can be called as `PlainRowLoops<T>` can.
  template <typename Loops>
  void Add(const T* updates, T* output, const Loops& loops) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (method_ == Method::kWidenAll) return AddWideningAll(updates, output, loops);
      if (method_ == Method::kWidenCrowded) return AddWideningCrowded(updates, output, loops);
    }
    const auto [size, count, stride, width] = shape_;
    for (int64_t i = 0; i < count; ++i) {
      loops.Add(updates + i * stride, width, output + indices_[i] * stride);
    }
  }

 private:
  enum class Method : uint8_t { kInPlace, kWidenCrowded, kWidenAll };

  // How many updates a row takes in place. Sum adds doubles in runs of doubles too.
  static constexpr int64_t kFew = std::is_same_v<T, double> ? 32 : 1;

  static Method MethodFor(const ScatteredRows& shape) {
    if (std::is_integral_v<T> || shape.count <= kFew) return Method::kInPlace;
    // Finding the crowded rows does not pay if most may be, or if it costs more than widening all.
    constexpr int64_t kElementsPerLookUp = 8;
    const bool widens_all = shape.size <= shape.count / (kFew + 1) ||
                            shape.size * shape.width <= shape.count * kElementsPerLookUp;
    return widens_all ? Method::kWidenAll : Method::kWidenCrowded;
  }

  template <typename Loops>
  void AddWideningAll(const T* updates, T* output, const Loops& loops) const {
    const auto [size, count, stride, width] = shape_;
    WideSum<T>* const sums = sums_.data();
    // Rows without gaps between them are converted as one.
    const int64_t runs = stride == width ? 1 : size;
    const int64_t run = size * width / runs;
    for (int64_t i = 0; i < runs; ++i) loops.Widen(output + i * stride, run, sums + i * run);
    if (width == 1) {
      for (int64_t i = 0; i < count; ++i) sums[indices_[i]].Add(updates[i * stride]);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        loops.AddWide(updates + i * stride, width, sums + indices_[i] * width);
      }
    }
    for (int64_t i = 0; i < runs; ++i) loops.Round(sums + i * run, run, output + i * stride);
  }

  template <typename Loops>
  void AddWideningCrowded(const T* updates, T* output, const Loops& loops) const {
    const auto [size, count, stride, width] = shape_;
    WideSum<T>* const sums = sums_.data();
    for (int64_t slot = 0; slot < crowded_.num_slots(); ++slot) {
      loops.Widen(output + crowded_.RowOfSlot(slot) * stride, width, sums + slot * width);
    }
    for (int64_t i = 0; i < count; ++i) {
      if (const int64_t slot = crowded_.SlotOfUpdate(i); slot == CrowdedRows::kNone) {
        loops.Add(updates + i * stride, width, output + indices_[i] * stride);
      } else {
        loops.AddWide(updates + i * stride, width, sums + slot * width);
      }
    }
    for (int64_t slot = 0; slot < crowded_.num_slots(); ++slot) {
      loops.Round(sums + slot * width, width, output + crowded_.RowOfSlot(slot) * stride);
    }
  }

  const ScatteredRows shape_;
  const Method method_;
  const Scratch<WideSum<T>> sums_;
  const Index* indices_ = nullptr;
  CrowdedRows crowded_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PORTABLE_ROW_ADDER_H_

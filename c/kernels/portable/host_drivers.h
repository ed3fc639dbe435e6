// The host build of the templates that drivers.h declares. Include that instead.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_HOST_DRIVERS_H_
#define BACKTAPE_C_KERNELS_PORTABLE_HOST_DRIVERS_H_

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "c/kernels/device/device_call.h"
#include "c/kernels/device/launch.h"
#include "c/kernels/portable/drivers.h"  // NOLINT(misc-header-include-cycle)

namespace backtape::internal::host_build {

// The work that repays handing a chunk to a thread.
inline constexpr int64_t kElementsPerChunk = int64_t{1} << 15;

template <typename Body>
void RunBlocks(const void* argument, int64_t begin, int64_t end) {
  // A copy, which the body's stores cannot alias.
  const Body body = *static_cast<const Body*>(argument);
  for (int64_t i = begin; i < end; ++i) body(i);
}

template <typename Body>
void ForEach(DeviceCall& call, int64_t count, const Body& body, int64_t cost) {
  static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) <= kMaxArgumentBytes - 16);
  if (count == 0) return;
  const HostKernel kernel = RunBlocks<Body>;
  call.Launch({.function = reinterpret_cast<const void*>(kernel),
               .argument = &body,
               .argument_bytes = sizeof(body),
               .blocks = count,
               .grain = std::max<int64_t>(1, kElementsPerChunk / std::max<int64_t>(1, cost))});
}

struct TeamOfOne {
  static constexpr int rank() { return 0; }
  static constexpr int size() { return 1; }
  template <typename V, typename Combine>
  static V Reduce(V value, Combine /*combine*/) {
    return value;
  }
};

template <typename Body>
struct RowLoop {
  Body body;

  void operator()(int64_t row) const { body(TeamOfOne{}, row); }
};

template <typename Body>
void ForEachRow(DeviceCall& call, int64_t rows, int64_t columns, const Body& body) {
  ForEach(call, rows, RowLoop<Body>{body}, columns);
}

// Reduces a strip of neighbouring columns of one piece, so that memory is read in order.
template <typename Fold>
struct StripLoop {
  static constexpr int64_t kColumns = 64;

  ReductionGrid grid;
  int64_t strips;
  Fold fold;

  void operator()(int64_t task) const {
    const int64_t piece = task / strips;
    const int64_t column = task % strips * kColumns;
    const int64_t width = std::min(kColumns, grid.inner - column);
    const int64_t begin = piece % grid.pieces * grid.piece_size;
    const int64_t end = std::min(grid.size, begin + grid.piece_size);
    const int64_t first = piece / grid.pieces * grid.size * grid.inner + column;
    if (grid.inner == 1) {
      auto total = fold.Identity();
      for (int64_t row = begin; row < end; ++row) {
        total = fold.Combine(total, fold.Load(first + row, row));
      }
      return fold.Store(piece, total);
    }
    typename Fold::Accumulator totals[kColumns];
    std::fill_n(totals, width, fold.Identity());
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t j = 0; j < width; ++j) {
        totals[j] = fold.Combine(totals[j], fold.Load(first + row * grid.inner + j, row));
      }
    }
    for (int64_t j = 0; j < width; ++j) fold.Store(piece * grid.inner + column + j, totals[j]);
  }
};

template <typename Fold>
void ReducePieces(DeviceCall& call, const ReductionGrid& grid, const Fold& fold) {
  constexpr int64_t kColumns = StripLoop<Fold>::kColumns;
  const int64_t strips = (grid.inner + kColumns - 1) / kColumns;
  ForEach(call, grid.outer * grid.pieces * strips, StripLoop<Fold>{grid, strips, fold},
          grid.piece_size * std::min(grid.inner, kColumns));
}

}  // namespace backtape::internal::host_build

#endif  // BACKTAPE_C_KERNELS_PORTABLE_HOST_DRIVERS_H_

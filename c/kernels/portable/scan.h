// Folds the rows of [outer, size, inner] in order, within segments, and stores the running results
// or each segment's total. The grouping depends only on the shape and the ids. A scan has:
//
//   using State = ...;                                 // trivially copyable
//   State Identity() const;
//   State Load(int64_t offset) const;
//   State Combine(State earlier, State later) const;   // associative
//   void Store(int64_t offset, State state) const;
//
// A sum that is no wider than its terms adds `static constexpr bool kTotalsInPairs = true`.
// The CPU then folds a long segment's total half by half, so that rounding errors do not pile up.
//
// The CPU goes through each segment from end to end. A GPU needs more tasks than that, so it folds
// short pieces, scans their totals in the same way, and starts each piece from those before it.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_SCAN_H_
#define BACKTAPE_C_KERNELS_PORTABLE_SCAN_H_

#include <algorithm>
#include <cstdint>

#include "c/core/thread_cache.h"
#include "c/kernels/plans/reduction_plan.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/drivers.h"

namespace backtape::internal::BACKTAPE_BUILD {

template <typename Scan>
concept TotalsInPairs = Scan::kTotalsInPairs;

// How many neighbouring columns one task takes.
inline constexpr int kStripColumns = kIsGpuBuild ? 1 : 256;

// The rows in the order of their ids. By default they are all one segment.
struct Segments {
  // Sorted. At most one of the two is set.
  const int32_t* narrow_ids = nullptr;
  const int64_t* wide_ids = nullptr;
  // The row that each id is for; null if the rows are in order already.
  const int64_t* rows = nullptr;
  // Rows whose id is not below this are left out, and nothing is stored for them.
  int64_t count = 1;

  BACKTAPE_HOST_DEVICE bool HasIds() const { return narrow_ids != nullptr || wide_ids != nullptr; }
  BACKTAPE_HOST_DEVICE int64_t Id(int64_t entry) const {
    if (wide_ids != nullptr) return wide_ids[entry];
    return narrow_ids != nullptr ? narrow_ids[entry] : 0;
  }
  BACKTAPE_HOST_DEVICE int64_t Row(int64_t entry) const {
    return rows != nullptr ? rows[entry] : entry;
  }
};

enum class ScanResult : uint8_t {
  // For each row, in the input's shape.
  kInclusive,
  kExclusive,
  // For each id that has rows, in [segments.count, inner]. `outer` is 1, and the scan runs forward.
  kTotals,
  // Likewise, through the scan's `State Average(State total, double rows)`.
  kAverages,
};

struct ScanPlan {
  ReductionPass shape;
  ScanResult result;
  bool reverse = false;
  Segments segments;
};

// One launch, over [outer, pieces, strips]. Its steps are rows, or pieces of the level below.
template <typename Scan>
struct ScanBody {
  using State = typename Scan::State;

  // The columns of one task. A single one stays in registers.
  template <int kWidth>
  struct Strip {
    int64_t outer, column, columns;

    BACKTAPE_HOST_DEVICE int64_t width() const { return kWidth == 1 ? 1 : columns; }
  };

  Scan scan;
  ScanPlan plan;
  int64_t steps;
  int64_t rows_per_step = 1;
  int64_t piece_size;
  Divisor pieces, strips;
  // If set, a segment belongs wholly to the piece in which it starts.
  bool keeps_segments_whole = false;
  // Unless the steps are rows: their states, [outer, steps, inner], which are scanned in place.
  State* states = nullptr;
  // [outer, pieces, inner], or null: the state of each piece's last segment. A launch either writes
  // these and nothing else, or reads them, scanned, and writes the results.
  State* piece_states = nullptr;
  bool writes_results = true;

  BACKTAPE_HOST_DEVICE void operator()(int64_t task) const {
    if constexpr (kStripColumns > 1) {
      if (plan.shape.inner > 1) return RunTask<kStripColumns>(task);
    }
    RunTask<1>(task);
  }

  BACKTAPE_HOST_DEVICE static int64_t Least(int64_t a, int64_t b) { return a < b ? a : b; }

  // Blocks of a fixed length let the host's compiler use vectors.
  template <int kWidth, typename Visit>
  BACKTAPE_HOST_DEVICE static void ForColumns(const Strip<kWidth>& strip, Visit visit) {
    if constexpr (kWidth == 1) {
      visit(0);
    } else {
      constexpr int kBlock = 4;
      int64_t j = 0;
      for (; j + kBlock <= strip.width(); j += kBlock) {
        for (int k = 0; k < kBlock; ++k) visit(j + k);
      }
      for (; j < strip.width(); ++j) visit(j);
    }
  }

  BACKTAPE_HOST_DEVICE int64_t Entry(int64_t i) const {
    return plan.reverse ? plan.shape.size - 1 - i : i;
  }

  // That of the step's last row.
  BACKTAPE_HOST_DEVICE int64_t Id(int64_t step) const {
    return plan.segments.Id(Entry(Least((step + 1) * rows_per_step, plan.shape.size) - 1));
  }

  // The first step after `step` that is in another segment, or else `limit`.
  BACKTAPE_HOST_DEVICE int64_t SegmentEnd(int64_t step, int64_t limit) const {
    if (!plan.segments.HasIds()) return limit;
    const int64_t id = Id(step++);
    while (step < limit && Id(step) == id) ++step;
    return step;
  }

  BACKTAPE_HOST_DEVICE int64_t SegmentStart(int64_t step) const {
    const int64_t id = Id(step);
    int64_t low = 0;
    while (low < step) {
      const int64_t middle = low + (step - low) / 2;
      if (Id(middle) == id) {
        step = middle;
      } else {
        low = middle + 1;
      }
    }
    return step;
  }

  template <int kWidth>
  BACKTAPE_HOST_DEVICE void RunTask(int64_t task) const {
    const Divisor::Result across = strips.Divide(task);
    const Divisor::Result along = pieces.Divide(across.quotient);
    const int64_t column = across.remainder * kWidth;
    const Strip<kWidth> strip = {along.quotient, column, Least(kWidth, plan.shape.inner - column)};
    int64_t begin = along.remainder * piece_size;
    int64_t end = Least(steps, begin + piece_size);
    if (keeps_segments_whole) {
      if (begin > 0) begin = SegmentEnd(begin - 1, end);
      if (begin == end) return;
      end = SegmentEnd(end - 1, steps);
    }
    const int64_t slot = across.quotient * plan.shape.inner + column;
    bool resumes = writes_results && begin > 0 && Id(begin - 1) == Id(begin);
    State running[kWidth];
    do {
      for (int64_t j = 0; j < strip.width(); ++j) {
        running[j] = resumes ? piece_states[slot - plan.shape.inner + j] : scan.Identity();
      }
      const int64_t stop = SegmentEnd(begin, end);
      if (states != nullptr) {
        FoldStates(strip, begin, stop, running);
      } else if (Id(begin) < plan.segments.count) {
        if constexpr (kStripColumns > 1 && TotalsInPairs<Scan>) {
          FoldRowsInPairs(strip, begin, stop, running);
        } else {
          FoldRows(strip, begin, stop, running);
        }
        if (writes_results && plan.result >= ScanResult::kTotals &&
            (stop < end || stop == steps || Id(stop) != Id(begin))) {
          const int64_t rows = stop - (resumes ? SegmentStart(begin) : begin);
          StoreTotals(strip, Id(begin), rows, running);
        }
      }
      begin = stop;
      resumes = false;
    } while (begin < end);
    if (writes_results) return;
    for (int64_t j = 0; j < strip.width(); ++j) piece_states[slot + j] = running[j];
  }

  template <int kWidth>
  BACKTAPE_HOST_DEVICE void FoldStates(const Strip<kWidth>& strip, int64_t begin, int64_t end,
                                       State* running) const {
    for (int64_t step = begin; step < end; ++step) {
      State* row = states + (strip.outer * steps + step) * plan.shape.inner + strip.column;
      for (int64_t j = 0; j < strip.width(); ++j) {
        running[j] = scan.Combine(running[j], row[j]);
        if (writes_results) row[j] = running[j];
      }
    }
  }

  // Only the host's strips are wide. Its caches cannot foresee the rows of unsorted segments.
  // GCC drops a call to a function that only prefetches, so this one must be inlined.
  static constexpr int64_t kRowsAhead = 8;
  template <int kWidth, typename T>
  [[gnu::always_inline]] void Prefetch(const Strip<kWidth>& strip, int64_t first, int64_t step,
                                       const T* input) const {
    if (plan.segments.rows == nullptr || step >= steps) return;
    const T* row = input + first + plan.segments.Row(Entry(step)) * plan.shape.inner;
    for (int64_t j = 0; j < strip.width(); j += kHostAlignment / sizeof(T)) {
      __builtin_prefetch(row + j);
    }
  }

  template <int kWidth>
  BACKTAPE_HOST_DEVICE void FoldRows(const Strip<kWidth>& strip, int64_t begin, int64_t end,
                                     State* __restrict running) const {
    const bool stores_before = writes_results && plan.result == ScanResult::kExclusive;
    const bool stores_after = writes_results && plan.result == ScanResult::kInclusive;
    const int64_t first = strip.outer * plan.shape.size * plan.shape.inner + strip.column;
    if (kWidth == 1 && plan.segments.rows == nullptr) {
      // Evenly spaced rows, with the state in a register.
      const int64_t stride = plan.reverse ? -plan.shape.inner : plan.shape.inner;
      int64_t offset = first + Entry(begin) * plan.shape.inner;
      State state = running[0];
      for (int64_t step = begin; step < end; ++step, offset += stride) {
        if (stores_before) scan.Store(offset, state);
        state = scan.Combine(state, scan.Load(offset));
        if (stores_after) scan.Store(offset, state);
      }
      running[0] = state;
      return;
    }
    for (int64_t step = begin; step < end; ++step) {
      const int64_t offset = first + plan.segments.Row(Entry(step)) * plan.shape.inner;
      if constexpr (kWidth > 1 && requires { scan.input; }) {
        Prefetch(strip, first, step + kRowsAhead, scan.input);
      }
      const auto store = [&](int64_t j) { scan.Store(offset + j, running[j]); };
      if (stores_before) ForColumns(strip, store);
      ForColumns(strip,
                 [&](int64_t j) { running[j] = scan.Combine(running[j], scan.Load(offset + j)); });
      if (stores_after) ForColumns(strip, store);
    }
  }

  // Only for the host. A GPU's pieces are short already.
  template <int kWidth>
  void FoldRowsInPairs(const Strip<kWidth>& strip, int64_t begin, int64_t end,
                       State* running) const {
    constexpr int64_t kShortRun = 128;
    if (plan.result < ScanResult::kTotals || end - begin <= kShortRun) {
      return FoldRows(strip, begin, end, running);
    }
    const int64_t middle = begin + (end - begin) / 2;
    State later[kWidth];
    std::fill_n(later, strip.width(), scan.Identity());
    FoldRowsInPairs(strip, begin, middle, running);
    FoldRowsInPairs(strip, middle, end, later);
    ForColumns(strip, [&](int64_t j) { running[j] = scan.Combine(running[j], later[j]); });
  }

  template <int kWidth>
  BACKTAPE_HOST_DEVICE void StoreTotals(const Strip<kWidth>& strip, int64_t id, int64_t rows,
                                        const State* totals) const {
    for (int64_t j = 0; j < strip.width(); ++j) {
      State total = totals[j];
      if constexpr (requires { scan.Average(total, 1.0); }) {
        if (plan.result == ScanResult::kAverages) {
          total = scan.Average(total, static_cast<double>(rows));
        }
      }
      scan.Store(id * plan.shape.inner + strip.column + j, total);
    }
  }
};

// Runs one level, and those above it.
template <typename Scan>
void RunScanLevel(DeviceCall& call, ScanBody<Scan> body) {
  constexpr int64_t kEnoughGpuThreads = int64_t{1} << 18;
  constexpr int64_t kMinGpuPiece = 32;
  constexpr int64_t kCpuPieceElements = int64_t{1} << 15;
  const ReductionPass& shape = body.plan.shape;
  const int64_t width = std::min<int64_t>(shape.inner, kStripColumns);
  const int64_t strips = CeilDivide(shape.inner, kStripColumns);
  body.keeps_segments_whole = !kIsGpuBuild;
  if (body.keeps_segments_whole) {
    body.piece_size = body.plan.segments.HasIds() ? kCpuPieceElements / width : body.steps;
  } else {
    const int64_t wanted = CeilDivide(kEnoughGpuThreads, shape.outer * shape.inner);
    body.piece_size = std::max(kMinGpuPiece, CeilDivide(body.steps, wanted));
  }
  const int64_t pieces = CeilDivide(body.steps, body.piece_size);
  body.pieces = Divisor(pieces);
  body.strips = Divisor(strips);
  const auto launch = [&](bool writes_results) {
    body.writes_results = writes_results;
    ForEach(call, shape.outer * pieces * strips, body, body.piece_size * width);
  };
  if (pieces > 1 && !body.keeps_segments_whole) {
    body.piece_states = call.Temporary<typename Scan::State>(shape.outer * pieces * shape.inner);
    launch(/*writes_results=*/false);
    RunScanLevel<Scan>(call, {.scan = body.scan,
                              .plan = body.plan,
                              .steps = pieces,
                              .rows_per_step = body.rows_per_step * body.piece_size,
                              .states = body.piece_states});
  }
  launch(/*writes_results=*/true);
}

template <typename Scan>
void RunScan(DeviceCall& call, const ScanPlan& plan, const Scan& scan) {
  if (plan.shape.outer * plan.shape.size * plan.shape.inner == 0) return;
  RunScanLevel<Scan>(call, {.scan = scan, .plan = plan, .steps = plan.shape.size});
}

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_SCAN_H_

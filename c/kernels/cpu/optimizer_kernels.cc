// The optimizers' updates. Nothing here can fail once a value has changed, so a step
// that has begun is completed.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/status_macros.h"
#include "c/kernels/cpu/broadcast.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/optimizer_loops.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/device/value_errors.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/optimizer_coefficients.h"
#include "c/kernels/plans/optimizer_plan.h"
#include "c/ops/plans/optimizer_attributes.h"

namespace backtape::internal {
namespace {

// Steps one variable. Every way of visiting its rows ends in the same leaf loop, so an element gets
// the same bits from a row-sparse gradient as from its dense form.
template <typename T>
class VariableStepper {
 public:
  VariableStepper(const VariableUpdate& update, double learning_rate, const SimdKernels& simd)
      : update_(update),
        loops_(std::get<OptimizerLoops<T>>(simd.optimizer)),
        gradients_(static_cast<const T*>(update.gradients)) {
    if (update.step != nullptr) *update.step = math::Add(*update.step, int64_t{1});
    if (update.options.has_second_moment()) {
      adaptive_ = PlanAdaptiveStep<T>(update.options, update.step, learning_rate);
    } else {
      sgd_ = PlanSgdStep<T>(update.options, learning_rate);
    }
  }

  void Run(ThreadPool& pool) const {
    // Adam and RMSprop do several times the work of an elementwise op on each element.
    const int64_t chunk = kElementwiseChunk / (update_.options.has_second_moment() ? 4 : 1);
    const int64_t rows_per_chunk = std::max<int64_t>(1, chunk / update_.row_size);
    const int64_t count = update_.num_rows * update_.row_size;
    switch (update_.visit) {
      case RowVisit::kAllOfDense:
        return pool.ForChunks(count, chunk, [&](int64_t begin, int64_t end) {
          StepElements(gradients_ + begin, begin, end - begin);
        });
      case RowVisit::kAllOfSparse:
        return pool.ForChunks(count, chunk,
                              [&](int64_t begin, int64_t end) { StepByTiles(begin, end); });
      case RowVisit::kListed:
        return pool.ForChunks(update_.num_entries, rows_per_chunk,
                              [&](int64_t begin, int64_t end) { StepEntries(begin, end); });
      case RowVisit::kNonzeroOfDense:
        return pool.ForChunks(update_.num_rows, rows_per_chunk,
                              [&](int64_t begin, int64_t end) { StepNonzeroRows(begin, end); });
    }
  }

 private:
  static T* At(void* array, int64_t offset) {
    return array != nullptr ? static_cast<T*>(array) + offset : nullptr;
  }

  // Steps `count` elements of the variable from `offset` on.
  [[gnu::noinline]] void StepElements(const T* gradients, int64_t offset, int64_t count) const {
    T* const weights = At(update_.weights, offset);
    T* const first = At(update_.first_moments, offset);
    T* const second = At(update_.second_moments, offset);
    T* const velocities = At(update_.velocities, offset);
    if (update_.options.rule == UpdateRule::kAdam) {
      loops_.adam(adaptive_.moments, gradients, weights, first, second, count);
    } else if (update_.options.rule == UpdateRule::kRmsProp) {
      loops_.rms_prop(adaptive_, gradients, weights, first, second, velocities, count);
    } else if (velocities != nullptr) {
      loops_.momentum(sgd_, gradients, weights, velocities, count);
    } else {
      loops_.sgd(sgd_, gradients, weights, count);
    }
  }

  // Makes the dense gradient of these elements a tile at a time, which never leaves the cache.
  void StepByTiles(int64_t begin, int64_t end) const {
    constexpr int64_t kTile = 2048;
    const int64_t size = update_.row_size;
    T tile[kTile];
    int64_t entry = FirstEntryFrom(update_.rows, update_.num_entries, begin / size);
    for (int64_t start = begin; start < end; start += kTile) {
      const int64_t stop = std::min(end, start + kTile);
      std::fill(tile, tile + (stop - start), T{0});
      for (; HasEntry(entry) && update_.rows[entry] * size < stop; ++entry) {
        const int64_t row = update_.rows[entry] * size;
        const int64_t from = std::max(row, start);
        const int64_t to = std::min(row + size, stop);
        std::copy_n(gradients_ + entry * size + (from - row), to - from, tile + (from - start));
        // The next tile has the rest of this row.
        if (to < row + size) break;
      }
      StepElements(tile, start, stop - start);
    }
  }

  void StepEntries(int64_t begin, int64_t end) const {
    // The rows of a large table are far apart, and each would otherwise wait for memory in turn.
    constexpr int64_t kRowsAhead = 8;
    const int64_t size = update_.row_size;
    for (int64_t entry = begin; entry < end && HasEntry(entry); ++entry) {
      if (entry + kRowsAhead < end) PrefetchRow(update_.rows[entry + kRowsAhead] * size);
      StepElements(gradients_ + entry * size, update_.rows[entry] * size, size);
    }
  }

  void StepNonzeroRows(int64_t begin, int64_t end) const {
    const int64_t size = update_.row_size;
    const auto is_nonzero = [&](int64_t row) {
      const T* const elements = gradients_ + row * size;
      return std::any_of(elements, elements + size, [](T element) { return element != 0; });
    };
    for (int64_t row = begin; row < end; ++row) {
      const int64_t first = row;
      while (row < end && is_nonzero(row)) ++row;
      if (row > first) StepElements(gradients_ + first * size, first * size, (row - first) * size);
    }
  }

  bool HasEntry(int64_t entry) const {
    return entry < update_.num_entries && !IsPadding(update_.rows, entry);
  }

  // Only its start: the processor follows a long row by itself.
  void PrefetchRow(int64_t offset) const {
    constexpr int64_t kLine = 64 / sizeof(T);
    const int64_t count = std::min(update_.row_size, 4 * kLine);
    for (void* const array : {update_.weights, update_.first_moments, update_.second_moments}) {
      for (int64_t i = 0; array != nullptr && i < count; i += kLine) {
        __builtin_prefetch(At(array, offset + i), /*rw=*/1);
      }
    }
  }

  const VariableUpdate& update_;
  const OptimizerLoops<T>& loops_;
  const T* const gradients_;
  // The rule decides which of these is set.
  SgdCoefficients<T> sgd_ = {};
  RmsPropCoefficients<T> adaptive_ = {};
};

struct StepKernel {
  UpdateOp op;

  absl::Status operator()(const KernelCall& call) const {
    const CpuBackend& backend = CpuBackend::Of(call);
    const UpdatePlan plan(call, op);
    for (size_t i = 0; i < plan.size(); ++i) {
      const VariableUpdate update = plan[i];
      const double learning_rate = call.input_data<double>(0)[update.rate_position];
      Dispatch(FloatTypes{}, update.dtype, [&]<typename T>() {
        VariableStepper<T>(update, learning_rate, backend.simd()).Run(backend.pool());
      });
    }
    return absl::OkStatus();
  }
};

absl::Status RefuseStepKernel(const KernelCall& call) {
  const bool* const begin = call.input_data<bool>(0);
  const bool* const end = begin + call.input(0).num_elements();
  const bool* const found = std::find(begin, end, true);
  if (found == end) return absl::OkStatus();
  return BadValue("condition", call.input(0).shape(), found - begin, 1,
                  ComplaintOfRefusal(RefuseStepAttributes(call.attributes()).reason));
}

}  // namespace

void AddOptimizerCpuKernels(KernelSet& kernels) {
  kernels.Add("SgdUpdate", StepKernel{UpdateOp::kSgd});
  kernels.Add("MomentumUpdate", StepKernel{UpdateOp::kMomentum});
  kernels.Add("AdamUpdate", StepKernel{UpdateOp::kAdam});
  kernels.Add("GroupedUpdate", StepKernel{UpdateOp::kGrouped});
  kernels.Add("AverageUpdate", StepKernel{UpdateOp::kAverage});
  kernels.Add("RefuseStepIf", RefuseStepKernel);
}

}  // namespace backtape::internal

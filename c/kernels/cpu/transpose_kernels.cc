// Transpose. The output is covered with two-dimensional tiles, whose columns run along its last
// axis. If that axis moves, the rows run along the input's last axis, so that a tile uses whole
// cache lines of both tensors.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/status/status.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/plans/transpose_plan.h"
#include "c/ops/plans/transpose_attributes.h"

namespace backtape::internal {
namespace {

constexpr int64_t kTileSide = 64;
constexpr int64_t kTileElements = kTileSide * kTileSide;
constexpr int64_t kTransposeChunk = int64_t{1} << 16;

// One axis of the output, which is walked `step` positions at a time. Strides count bytes.
struct Axis {
  int64_t size, step, input_stride, output_stride;
};

class TiledTranspose {
 public:
  TiledTranspose(const TransposePlan& plan, int64_t element_size)
      : rank_(std::max(plan.rank, 2)), row_axis_(rank_ - 2), element_size_(element_size) {
    // A plain copy is a single row.
    axes_[0] = {1, 1, 0, 0};
    int64_t output_stride = element_size;
    for (int from = plan.rank - 1, to = rank_ - 1; from >= 0; --from, --to) {
      axes_[to] = {plan.sizes[from], 1, plan.input_strides[from] * element_size, output_stride};
      output_stride *= plan.sizes[from];
      if (plan.input_strides[from] == 1 && to != rank_ - 1) row_axis_ = to;
    }
    // A tile that is short one way is longer the other way.
    Axis& rows = axes_[row_axis_];
    Axis& columns = axes_[rank_ - 1];
    const int64_t wanted_rows = KeepsLastAxis() ? 1 : std::min(rows.size, kTileSide);
    columns.step = std::min(columns.size, kTileElements / wanted_rows);
    rows.step = std::min(rows.size, kTileElements / columns.step);
  }

  void Run(const CpuBackend& backend, const std::byte* input, std::byte* output) const {
    int64_t tiles = 1;
    for (int i = 0; i < rank_; ++i) tiles *= CountBlocks(axes_[i].size, axes_[i].step);
    const TransposeLoop transpose = backend.simd().transpose.ForElementSize(element_size_);
    backend.pool().ForChunks(
        tiles, kTransposeChunk / (axes_[row_axis_].step * axes_[rank_ - 1].step),
        [&](int64_t begin, int64_t end) { MoveTiles(transpose, begin, end, input, output); });
  }

 private:
  bool KeepsLastAxis() const { return axes_[rank_ - 1].input_stride == element_size_; }

  void MoveTiles(TransposeLoop transpose, int64_t begin, int64_t end, const std::byte* input,
                 std::byte* output) const {
    int64_t position[kMaxRank] = {};
    int64_t from = 0;
    int64_t to = 0;
    const auto move = [&](int axis, int64_t distance) {
      position[axis] += distance;
      from += distance * axes_[axis].input_stride;
      to += distance * axes_[axis].output_stride;
    };
    int64_t rest = begin;
    for (int axis = rank_ - 1; rest > 0; --axis) {
      const int64_t steps = CountBlocks(axes_[axis].size, axes_[axis].step);
      move(axis, rest % steps * axes_[axis].step);
      rest /= steps;
    }

    const Axis& row_axis = axes_[row_axis_];
    const Axis& column_axis = axes_[rank_ - 1];
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t rows = std::min(row_axis.step, row_axis.size - position[row_axis_]);
      const int64_t columns = std::min(column_axis.step, column_axis.size - position[rank_ - 1]);
      if (KeepsLastAxis()) {
        for (int64_t i = 0; i < rows; ++i) {
          std::memcpy(output + to + i * row_axis.output_stride,
                      input + from + i * row_axis.input_stride, columns * element_size_);
        }
      } else {
        transpose(input + from, column_axis.input_stride, rows, columns, output + to,
                  row_axis.output_stride);
      }
      for (int axis = rank_ - 1; axis >= 0; --axis) {
        move(axis, axes_[axis].step);
        if (position[axis] < axes_[axis].size) break;
        move(axis, -position[axis]);
      }
    }
  }

  Axis axes_[kMaxRank];
  int rank_;
  int row_axis_;
  int64_t element_size_;
};

absl::Status TransposeKernel(const KernelCall& call) {
  const TransposeAttributes attributes(call.attributes());
  const AbstractTensorHandle& x = call.input(0);
  if (x.num_elements() == 0) return absl::OkStatus();
  const TiledTranspose transpose(PlanTranspose(x.shape(), attributes.perm),
                                 static_cast<int64_t>(DTypeSize(x.dtype())));
  transpose.Run(CpuBackend::Of(call), static_cast<const std::byte*>(call.input_data<void>(0)),
                static_cast<std::byte*>(call.output_data<void>(0)));
  return absl::OkStatus();
}

}  // namespace

void AddTransposeCpuKernels(KernelSet& kernels) { kernels.Add("Transpose", TransposeKernel); }

}  // namespace backtape::internal

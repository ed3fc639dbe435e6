#include "c/ops/index_gather.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/status_macros.h"
#include "c/eager/dense_tensor.h"
#include "c/eager/trace_recording.h"
#include "c/eager/traced_handle.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/transpose_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

using PositionTypes = TypesIn<kPositionTypes>;

template <typename T>
absl::StatusOr<std::vector<int64_t>> ReadWidened(const Tensor& positions) {
  if constexpr (std::is_same_v<T, int64_t>) {
    return positions.ToVector<T>();
  } else {
    BACKTAPE_ASSIGN_OR_RETURN(const std::vector<T> values, positions.ToVector<T>());
    return std::vector<int64_t>(values.begin(), values.end());
  }
}

struct PositionExtremes {
  int64_t least = 0;
  int64_t greatest = -1;
};

template <typename T>
PositionExtremes ExtremesOfValues(const DenseTensor& positions) {
  PositionExtremes extremes;
  for (const T position :
       absl::MakeConstSpan(static_cast<const T*>(positions.data()), positions.num_elements())) {
    extremes.least = std::min<int64_t>(extremes.least, position);
    extremes.greatest = std::max<int64_t>(extremes.greatest, position);
  }
  return extremes;
}

// Nothing unless the values are on the CPU. They serve only to fail early and to skip ops that
// would change nothing, so no result depends on this look, and it does not count as a read.
std::optional<PositionExtremes> PeekAtExtremes(const Tensor& positions) {
  if (positions.handle()->kind() != HandleKind::kDense || &positions.device() != &CpuDevice()) {
    return std::nullopt;
  }
  const auto& dense = static_cast<const DenseTensor&>(*positions.handle());
  return Dispatch(PositionTypes{}, dense.dtype(),
                  [&]<typename T>() { return ExtremesOfValues<T>(dense); });
}

Tensor WidenPositions(const Tensor& positions) {
  return positions.dtype() == DType::kInt64 ? positions : Cast(positions, DType::kInt64);
}

// `positions` on `device`, if they are on the CPU. The gather refuses any other mix of devices.
Tensor UploadPositions(const Tensor& positions, const Device& device) {
  const bool moves = &positions.device() == &CpuDevice() && &device != &CpuDevice();
  return moves ? CopyToDevice(positions, device) : positions;
}

// `x` with the axes of `picks` first.
Tensor PickedAxesFirst(Tensor x, absl::Span<const AxisPositions> picks) {
  if (picks.back().axis < std::ssize(picks)) return x;
  IntList perm;
  for (const AxisPositions& pick : picks) perm.push_back(pick.axis);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(picks, axis, &AxisPositions::axis) == 0) perm.push_back(axis);
  }
  return Transpose(std::move(x), perm);
}

// The indices for GatherNd: `shape`, and then an axis with an entry per pick.
Tensor PackCoordinates(absl::Span<const AxisPositions> picks, const Shape& shape,
                       const Device& device) {
  const DeviceScope scope(device);
  std::vector<Tensor> coordinates;
  coordinates.reserve(picks.size());
  for (const AxisPositions& pick : picks) {
    const Tensor wide = UploadPositions(WidenPositions(pick.positions), device);
    coordinates.push_back(wide.shape() == shape ? wide : BroadcastTo(wide, shape));
  }
  return Pack(coordinates, -1);
}

// `x` with the `count` axes that start at `from` starting at `to` instead.
Tensor MoveAxisRun(Tensor x, int64_t count, int64_t from, int64_t to) {
  if (from == to || count == 0 || HasFailed(x)) return x;
  IntList perm = x.shape();
  std::iota(perm.begin(), perm.end(), 0);
  int64_t* const run = perm.begin() + from;
  if (to < from) {
    std::rotate(perm.begin() + to, run, run + count);
  } else {
    std::rotate(run, run + count, perm.begin() + to + count);
  }
  return Transpose(std::move(x), perm);
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> ReadPositions(const Tensor& positions) {
  return Dispatch(PositionTypes{}, positions.dtype(),
                  [&]<typename T>() { return ReadWidened<T>(positions); });
}

absl::StatusOr<std::vector<std::vector<int64_t>>> ReadMask(const Tensor& mask) {
  TraceRecording* const recording = TraceRecording::Current();
  if (recording != nullptr && IsTraced(*mask.handle())) {
    absl::Status error = absl::FailedPreconditionError(absl::StrCat(
        "cannot read a mask (", mask.handle()->TypeString(),
        ") while tracing, since each call would give the result another shape; index with "
        "positions, or choose between tensors with an op such as SelectV2"));
    recording->Fail(error);
    return error;
  }
  std::vector<uint8_t> bytes(mask.num_elements());
  BACKTAPE_RETURN_IF_ERROR(mask.handle()->CopyToHost(bytes.data()));
  const Shape shape = mask.rank() == 0 ? Shape{1} : mask.shape();
  const size_t count = bytes.size() - std::ranges::count(bytes, 0);

  std::vector<std::vector<int64_t>> positions(shape.size());
  for (std::vector<int64_t>& along_axis : positions) along_axis.reserve(count + 1);
  // Every column is written, and a false one is then overwritten, which spares the loop a branch
  // that it could not predict. That takes one spare entry.
  std::vector<int64_t>& columns = positions.back();
  columns.resize(count + 1);
  const int64_t width = shape.back();
  IntList row;
  row.resize(shape.size() - 1);
  size_t found = 0;
  for (size_t offset = 0; found < count; offset += width) {
    for (int64_t column = 0; column < width; ++column) {
      columns[found] = column;
      found += bytes[offset + column] != 0;
    }
    for (size_t axis = 0; axis < row.size(); ++axis) positions[axis].resize(found, row[axis]);
    for (size_t axis = row.size(); axis-- > 0;) {
      if (++row[axis] < shape[axis]) break;
      row[axis] = 0;
    }
  }
  columns.pop_back();
  return positions;
}

Tensor FromTheStart(const Tensor& positions, int64_t size) {
  const std::optional<PositionExtremes> extremes = PeekAtExtremes(positions);
  if (extremes && (extremes->least < -size || extremes->greatest >= size)) {
    return Tensor(InvalidArgument("Index: a tensor subscript holds ",
                                  extremes->least < -size ? extremes->least : extremes->greatest,
                                  ", which is out of range for an axis of size ", size));
  }
  if (positions.dtype() == DType::kUInt8) return WidenPositions(positions);
  if (extremes && extremes->least == 0) return positions;
  const Tensor wide = WidenPositions(positions);
  // One below -size stays as it is, so that the gather's error names it.
  return SelectV2(Less(wide, 0), SelectV2(Less(wide, -size), wide, wide + size), wide);
}

Tensor GatherAxes(Tensor x, absl::Span<const AxisPositions> picks, const Shape& shape,
                  int64_t destination) {
  if (HasFailed(x)) return x;
  const Device& device = x.device();
  if (picks.size() > 1) {
    x = GatherNd(PickedAxesFirst(std::move(x), picks), PackCoordinates(picks, shape, device));
    return MoveAxisRun(std::move(x), std::ssize(shape), 0, destination);
  }
  // A scalar on the CPU goes with any device.
  const auto& [positions, axis] = picks.front();
  x = GatherV2(std::move(x), shape.empty() ? positions : UploadPositions(positions, device), axis);
  return MoveAxisRun(std::move(x), std::ssize(shape), axis, destination);
}

}  // namespace backtape::internal

#include "c/ops/indexing.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/slice_ops.h"
#include "c/ops/transpose_ops.h"

namespace backtape {
namespace internal {
namespace {

using Kind = PlainSubscript::Kind;

// Those in [-size, 0) as counted from the start. The rest stay as they are, for the error's sake.
Tensor FromTheStart(const Tensor& positions, int64_t size) {
  const Tensor wide =
      positions.dtype() == DType::kInt64 ? positions : Cast(positions, DType::kInt64);
  return SelectV2(Less(wide, 0), SelectV2(Less(wide, -size), wide, wide + size), wide);
}

// `x` with `count` axes from `first` on moved to the front.
Tensor MoveToFront(Tensor x, int64_t first, int64_t count) {
  if (first == 0 || count == 0) return x;
  IntList perm = x.shape();
  std::iota(perm.begin(), perm.end(), 0);
  if (x.ok()) std::rotate(perm.begin(), perm.begin() + first, perm.begin() + first + count);
  return Transpose(std::move(x), perm);
}

}  // namespace

// An index as one strided slice, which takes the whole of a tensor subscript's axis, and a gather.
class IndexPlan {
 public:
  absl::Status Read(absl::Span<const Subscript> subscripts, const Shape& shape) {
    BACKTAPE_ASSIGN_OR_RETURN(const int64_t skipped_axes, CountSkippedAxes(subscripts, shape));
    int64_t axis = 0;
    int64_t sliced_axis = 0;
    bool after_pick = false;
    for (const Subscript& subscript : subscripts) {
      const Kind kind = subscript.plain_.kind;
      if (subscript.positions_) {
        BACKTAPE_RETURN_IF_ERROR(SetPositions(*subscript.positions_));
        gathered_axis_ = sliced_axis;
      }
      BACKTAPE_RETURN_IF_ERROR(Append(subscript.plain_, shape, axis));
      const bool picks = kind == Kind::kPosition || subscript.positions_;
      if (picks && !after_pick) ++runs_of_picks_;
      after_pick = picks;
      const int64_t width = kind == Kind::kEllipsis ? skipped_axes : 1;
      if (kind != Kind::kNewAxis) axis += width;
      if (kind != Kind::kPosition) sliced_axis += width;
    }
    return absl::OkStatus();
  }

  Tensor Apply(Tensor x) const {
    if (slices_) x = StridedSlice(std::move(x), begin_, end_, strides_, masks_);
    if (positions_ == nullptr) return x;
    const int64_t size = x.size(static_cast<int>(gathered_axis_));
    x = GatherV2(std::move(x), FromTheStart(*positions_, size), gathered_axis_);
    // NumPy's rule for when something stands between the tensor and a plain position.
    return runs_of_picks_ > 1 ? MoveToFront(std::move(x), gathered_axis_, positions_->rank()) : x;
  }

 private:
  // How many axes no subscript but an ellipsis stands for.
  static absl::StatusOr<int64_t> CountSkippedAxes(absl::Span<const Subscript> subscripts,
                                                  const Shape& shape) {
    const auto count = [&](Kind kind) {
      return std::ranges::count_if(subscripts,
                                   [&](const Subscript& s) { return s.plain_.kind == kind; });
    };
    if (count(Kind::kEllipsis) > 1) return InvalidArgument("there is more than one ellipsis");
    if (count(Kind::kNewAxis) > kMaxRank) {
      return InvalidArgument("there are more than ", kMaxRank, " new axes");
    }
    const int64_t indexed = count(Kind::kPosition) + count(Kind::kRange);
    if (indexed <= std::ssize(shape)) return std::ssize(shape) - indexed;
    return InvalidArgument(indexed, " subscripts are too many for the shape ", shape.ToString());
  }

  absl::Status SetPositions(const Tensor& positions) {
    if (positions_ != nullptr) {
      return InvalidArgument("only one subscript may be a tensor; GatherNd takes more");
    }
    BACKTAPE_RETURN_IF_ERROR(positions.status());
    if (!kIndexTypes.Contains(positions.dtype())) {
      return InvalidArgument("a tensor subscript is ", DTypeName(positions.dtype()),
                             ", but must be one of ", kIndexTypes.ToString());
    }
    positions_ = &positions;
    return absl::OkStatus();
  }

  absl::Status Append(const PlainSubscript& plain, const Shape& shape, int64_t axis) {
    const int64_t start = plain.start.value_or(0);
    if (plain.kind == Kind::kPosition && (start < -shape[axis] || start >= shape[axis])) {
      return InvalidArgument("position ", start, " is out of range for axis ", axis,
                             " of the shape ", shape.ToString());
    }
    if (plain.step == 0) return InvalidArgument("the slice of axis ", axis, " has a step of 0");
    const int64_t bit = int64_t{1} << begin_.size();
    begin_.push_back(start);
    end_.push_back(plain.stop.value_or(0));
    strides_.push_back(plain.step);
    if (!plain.start) masks_.begin |= bit;
    if (!plain.stop) masks_.end |= bit;
    if (plain.kind == Kind::kEllipsis) masks_.ellipsis |= bit;
    if (plain.kind == Kind::kNewAxis) masks_.new_axis |= bit;
    if (plain.kind == Kind::kPosition) masks_.shrink_axis |= bit;
    slices_ =
        slices_ || plain.start || plain.stop || plain.step != 1 || plain.kind == Kind::kNewAxis;
    return absl::OkStatus();
  }

  IntList begin_, end_, strides_;
  StridedSliceMasks masks_;
  // Whether the slice differs from the tensor.
  bool slices_ = false;
  const Tensor* positions_ = nullptr;
  // In the slice.
  int64_t gathered_axis_ = 0;
  // Of neighbouring subscripts that are positions or the tensor.
  int runs_of_picks_ = 0;
};

}  // namespace internal

Tensor Index(Operand x, absl::Span<const Subscript> subscripts) {
  const internal::CallerScope caller(x.place());
  return internal::CatchOutOfMemory([&] {
    Tensor tensor = std::move(x).ToTensor();
    if (!tensor.ok() && !tensor.is_null()) return tensor;
    internal::IndexPlan plan;
    const absl::Status status =
        tensor.ok() ? plan.Read(subscripts, tensor.shape()) : tensor.status();
    return status.ok() ? plan.Apply(std::move(tensor))
                       : Tensor(internal::WithPrefix("Index", status));
  });
}

}  // namespace backtape

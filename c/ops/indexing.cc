#include "c/ops/indexing.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "c/core/host_allocator.h"
#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/ops/array_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/index_gather.h"
#include "c/ops/plans/slice_attributes.h"
#include "c/ops/plans/slice_plan.h"
#include "c/ops/slice_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace internal {

// An index as one strided slice and then one gather. Each tensor of positions, and each axis of a
// mask, is a *pick*: the slice takes the whole of its axis, and the gather chooses along it.
class IndexPlan {
 public:
  // `x` holds a value, and stays as it is until `Read` has returned.
  IndexPlan(const Tensor& x, absl::StatusCode misfit_code)
      : shape_(x.shape()), device_(x.device()), misfit_code_(misfit_code) {}

  absl::Status Read(absl::Span<const Subscript> subscripts) {
    BACKTAPE_RETURN_IF_ERROR(Survey(subscripts));
    int runs = 0;
    bool in_run = false;
    for (const Subscript& subscript : subscripts) {
      // NumPy puts the gathered axes where the tensors and plain positions are, if those all stand
      // together, and else first.
      const bool joins_run = subscript.tensor_ || subscript.plain_.kind == Kind::kPosition;
      if (joins_run && !in_run) destination_ = ++runs == 1 ? sliced_axis_ : 0;
      in_run = joins_run;
      BACKTAPE_RETURN_IF_ERROR(subscript.tensor_
                                   ? AddTensor(*subscript.tensor_, subscript.is_array_)
                                   : AddPlain(subscript.plain_));
    }
    if (std::ranges::count(strides_, 0) > 0) return InvalidArgument("a slice has a step of 0");
    for (const Pick& pick : picks_) {
      if (!BroadcastInto(gathered_shape_, pick.positions.shape())) {
        return Misfit("positions of the shapes ", gathered_shape_.ToString(), " and ",
                      pick.positions.shape().ToString(), " do not broadcast");
      }
    }
    return absl::OkStatus();
  }

  Tensor Apply(Tensor x) {
    if (picks_.empty()) return Sliced(std::move(x));
    for (Pick& pick : picks_) {
      if (pick.counts_from_start) continue;
      // As in NumPy, a position that broadcasts to nothing is not checked.
      if (NumElements(gathered_shape_) == 0 && picks_.size() > 1) continue;
      pick.positions = FromTheStart(pick.positions, x.size(static_cast<int>(pick.axis)));
      if (HasFailed(pick.positions)) return pick.positions;
    }
    for (size_t i = picks_.size(); i-- > 0;) {
      if (ShouldGatherFirst(x, picks_[i])) x = GatherFirst(std::move(x), i);
    }
    x = Sliced(std::move(x));
    if (picks_.empty()) return x;
    PooledVector<AxisPositions> picks;
    picks.reserve(picks_.size());
    for (Pick& pick : picks_) picks.push_back({std::move(pick.positions), pick.sliced_axis});
    return GatherAxes(std::move(x), picks, gathered_shape_, destination_);
  }

 private:
  using Kind = PlainSubscript::Kind;

  struct Pick {
    Tensor positions;
    bool counts_from_start;
    // Its axis in the indexed tensor and in the slice, and its entry in the slice's lists.
    int64_t axis, sliced_axis;
    size_t entry;
  };

  static bool IsWhole(const PlainSubscript& range) {
    return !range.start && !range.stop && range.step == 1;
  }

  template <typename... Parts>
  [[gnu::cold, gnu::noinline]] absl::Status Misfit(const Parts&... parts) const {
    return absl::Status(misfit_code_, absl::StrCat(parts...));
  }

  // Checks what needs no axis, and sets `skipped_axes_` and `num_selecting_`.
  absl::Status Survey(absl::Span<const Subscript> subscripts) {
    int64_t indexed_axes = 0, new_axes = 0, ellipses = 0;
    for (const Subscript& subscript : subscripts) {
      const PlainSubscript& plain = subscript.plain_;
      if (const std::optional<Tensor>& tensor = subscript.tensor_) {
        BACKTAPE_RETURN_IF_ERROR(tensor->status());
        const bool is_mask = tensor->dtype() == DType::kBool;
        if (!is_mask && !kPositionTypes.Contains(tensor->dtype())) {
          return InvalidArgument("a tensor subscript is ", DTypeName(tensor->dtype()),
                                 ", but must be bool or one of ", kPositionTypes.ToString());
        }
        indexed_axes += is_mask ? tensor->rank() : 1;
        new_axes += is_mask && tensor->rank() == 0;
        ++num_selecting_;
      } else if (plain.kind == Kind::kEllipsis) {
        ++ellipses;
      } else if (plain.kind == Kind::kNewAxis) {
        ++new_axes;
      } else {
        ++indexed_axes;
        num_selecting_ += !IsWhole(plain);
      }
    }
    if (ellipses > 1) return Misfit("there is more than one ellipsis");
    skipped_axes_ = std::ssize(shape_) - indexed_axes;
    if (skipped_axes_ < 0) {
      return Misfit(indexed_axes, " subscripts are too many for the shape ", shape_.ToString());
    }
    if (new_axes > kMaxRank) return InvalidArgument("there are more than ", kMaxRank, " new axes");
    return absl::OkStatus();
  }

  absl::Status CheckPosition(int64_t position) const {
    if (position >= -shape_[axis_] && position < shape_[axis_]) return absl::OkStatus();
    return Misfit("position ", position, " is out of range for axis ", axis_, " of the shape ",
                  shape_.ToString());
  }

  absl::Status AddPlain(const PlainSubscript& plain) {
    if (plain.kind == Kind::kPosition) BACKTAPE_RETURN_IF_ERROR(CheckPosition(*plain.start));
    AddEntry(plain);
    return absl::OkStatus();
  }

  absl::Status AddTensor(const Tensor& tensor, bool is_array) {
    if (tensor.dtype() == DType::kBool) return AddMask(tensor);
    // As a plain position, a scalar joins the slice, which would otherwise copy its whole axis.
    const bool joins_slice =
        tensor.rank() == 0 && num_selecting_ > 1 && tensor.handle()->kind() == HandleKind::kDense;
    if (!is_array && !joins_slice) {
      AddPick(tensor, /*counts_from_start=*/false, kAll);
      return absl::OkStatus();
    }
    BACKTAPE_ASSIGN_OR_RETURN(std::vector<int64_t> positions, ReadPositions(tensor));
    if (tensor.rank() == 0) return AddPlain({Kind::kPosition, positions[0]});
    const int64_t size = shape_[axis_];
    for (int64_t& position : positions) {
      if (position < -size || position >= size) return CheckPosition(position);
      position += position < 0 ? size : 0;
    }
    return AddHostPick(positions, tensor.shape(), kAll);
  }

  absl::Status AddMask(const Tensor& mask) {
    if (const Shape sizes = Sizes(shape_, axis_, axis_ + mask.rank()); mask.shape() != sizes) {
      return Misfit("a mask of shape ", mask.shape().ToString(), " does not match axes of sizes ",
                    sizes.ToString());
    }
    BACKTAPE_ASSIGN_OR_RETURN(const std::vector<std::vector<int64_t>> per_axis, ReadMask(mask));
    for (const std::vector<int64_t>& positions : per_axis) {
      // A scalar masks a new axis of size 1.
      BACKTAPE_RETURN_IF_ERROR(
          AddHostPick(positions, {std::ssize(positions)}, mask.rank() == 0 ? kNewAxis : kAll));
    }
    return absl::OkStatus();
  }

  absl::Status AddHostPick(absl::Span<const int64_t> positions, const Shape& shape,
                           const PlainSubscript& entry) {
    Tensor tensor = BytesOn(device_, DType::kInt64, shape, positions.data(),
                            positions.size() * sizeof(int64_t));
    BACKTAPE_RETURN_IF_ERROR(tensor.status());
    AddPick(std::move(tensor), /*counts_from_start=*/true, entry);
    return absl::OkStatus();
  }

  void AddPick(Tensor positions, bool counts_from_start, const PlainSubscript& entry) {
    picks_.push_back({std::move(positions), counts_from_start, axis_, sliced_axis_, begin_.size()});
    AddEntry(entry);
  }

  void AddEntry(const PlainSubscript& plain) {
    const int64_t bit = int64_t{1} << begin_.size();
    begin_.push_back(plain.start.value_or(0));
    end_.push_back(plain.stop.value_or(0));
    strides_.push_back(plain.step);
    if (!plain.start) masks_.begin |= bit;
    if (!plain.stop) masks_.end |= bit;
    if (plain.kind == Kind::kEllipsis) masks_.ellipsis |= bit;
    if (plain.kind == Kind::kNewAxis) masks_.new_axis |= bit;
    if (plain.kind == Kind::kPosition) masks_.shrink_axis |= bit;
    slices_ = slices_ || !IsWhole(plain) || plain.kind == Kind::kNewAxis;

    const int64_t width = plain.kind == Kind::kEllipsis ? skipped_axes_ : 1;
    if (plain.kind != Kind::kNewAxis) axis_ += width;
    if (plain.kind != Kind::kPosition) sliced_axis_ += width;
  }

  Tensor Sliced(Tensor x) const {
    if (!slices_) return x;
    return StridedSlice(std::move(x), begin_, end_, strides_, masks_);
  }

  // Whether `pick` is a scalar that could not be read, such as a traced one, and gathering by it
  // copies less than the slice would, or the transposition that several picks may need.
  bool ShouldGatherFirst(const Tensor& x, const Pick& pick) const {
    if (pick.positions.rank() > 0 || NumElements(gathered_shape_) == 0) return false;
    if (HasFailed(x) || x.num_elements() == 0) return false;
    if (!slices_) return picks_.size() > 1 && picks_.back().sliced_axis >= std::ssize(picks_);
    const auto attributes = StridedSliceAttributes::Encode(begin_, end_, strides_, masks_);
    const absl::StatusOr<SliceRegion> region =
        ResolveSlice(x.shape(), StridedSliceAttributes(attributes));
    return region.ok() && x.num_elements() / x.shape()[pick.axis] < NumElements(region->sizes);
  }

  // Narrows the axis of a scalar pick to that one position, which the slice then drops.
  Tensor GatherFirst(Tensor x, size_t index) {
    const Pick pick = std::move(picks_[index]);
    picks_.erase(picks_.begin() + index);
    for (size_t i = index; i < picks_.size(); ++i) --picks_[i].sliced_axis;
    masks_.shrink_axis |= int64_t{1} << pick.entry;
    slices_ = true;
    return ExpandDims(GatherV2(std::move(x), pick.positions, pick.axis), pick.axis);
  }

  const Shape& shape_;
  const Device& device_;
  const absl::StatusCode misfit_code_;

  // How many axes no subscript but an ellipsis stands for.
  int64_t skipped_axes_ = 0;
  // How many subscripts may leave out part of an axis.
  int64_t num_selecting_ = 0;
  // Where the next subscript stands, in the indexed tensor and in the slice.
  int64_t axis_ = 0;
  int64_t sliced_axis_ = 0;

  IntList begin_, end_, strides_;
  StridedSliceMasks masks_;
  // Whether the slice differs from the tensor.
  bool slices_ = false;

  PooledVector<Pick> picks_;
  // What the picks' positions broadcast to, and where those axes start in the result.
  Shape gathered_shape_;
  int64_t destination_ = 0;
};

Tensor IndexWithCode(Operand x, absl::Span<const Subscript> subscripts,
                     absl::StatusCode misfit_code) {
  const CallerScope caller(x.place());
  return CatchOutOfMemory([&] {
    Tensor tensor = std::move(x).ToTensor();
    if (!tensor.ok())
      return tensor.is_null() ? Tensor(WithPrefix("Index", tensor.status())) : tensor;
    IndexPlan plan(tensor, misfit_code);
    const absl::Status status = plan.Read(subscripts);
    return status.ok() ? plan.Apply(std::move(tensor)) : Tensor(WithPrefix("Index", status));
  });
}

}  // namespace internal

Tensor Index(Operand x, absl::Span<const Subscript> subscripts) {
  return internal::IndexWithCode(std::move(x), subscripts, absl::StatusCode::kInvalidArgument);
}

}  // namespace backtape

#include "c/experimental/gradients/layout_grad.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/sparse_gradient.h"
#include "c/ops/array_ops.h"
#include "c/ops/band_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/slice_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

using internal::NumElements;
using internal::PooledVector;
using internal::Sizes;

PooledVector<Attribute> SavedAttributes(const ForwardOperation& op) {
  // NOLINTNEXTLINE(modernize-return-braced-init-list): braces would make two bools.
  return PooledVector<Attribute>(op.attrs.begin(), op.attrs.end());
}

IntList Repeated(int64_t value, size_t count) {
  IntList list;
  list.resize(count, value);
  return list;
}

// Where the parts that an op joins or cuts lie in the whole tensor.
class Parts {
 public:
  Parts(const ForwardOperation& op, const AbstractTensorHandle& whole, HandleSpan parts)
      : axis_(internal::WrapAxis(op.attrs[0].AsInt(), whole.rank())),
        stacked_(!parts.empty() && parts[0]->rank() != whole.rank()),
        bounds_({0}) {
    for (const AbstractTensorHandle* part : parts) {
      bounds_.push_back(bounds_.back() + (stacked_ ? 1 : part->shape()[axis_]));
    }
  }

  Tensor Join(absl::Span<const Tensor> parts) const {
    const auto axis = static_cast<int64_t>(axis_);
    return stacked_ ? Pack(parts, axis) : ConcatV2(parts, axis);
  }

  Tensor Read(const Tensor& whole, size_t i) const {
    return StridedSlice(whole, Bound(i), Bound(i + 1), Repeated(1, axis_ + 1), Masks());
  }

  Tensor AddTo(Tensor whole, size_t i, const Tensor& part) const {
    return TensorStridedSliceAdd(std::move(whole), part, Bound(i), Bound(i + 1),
                                 Repeated(1, axis_ + 1), Masks());
  }

 private:
  IntList Bound(size_t i) const {
    IntList bound = Repeated(0, axis_);
    bound.push_back(bounds_[i]);
    return bound;
  }

  StridedSliceMasks Masks() const {
    const int64_t bit = int64_t{1} << axis_;
    return {.end = bit - 1, .shrink_axis = stacked_ ? bit : 0};
  }

  size_t axis_;
  // The parts lack the axis.
  bool stacked_;
  IntList bounds_;
};

// The rule of the input of a padding op.
auto CropRule(const ForwardOperation& op) {
  const IntList& paddings = op.attrs[0].AsIntList();
  IntList begin;
  for (size_t i = 0; i < paddings.size(); i += 2) begin.push_back(paddings[i]);
  return
      [begin, size = op.inputs[0]->shape()](Tensor g) { return Slice(std::move(g), begin, size); };
}

// Sums the copies along one axis at a time, so that no step needs more than three axes.
Tensor SumTiles(Tensor g, const Shape& shape, const IntList& multiples) {
  if (g.num_elements() == 0) {
    const DeviceScope scope(g.device());
    return Zeros(shape, g.dtype());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (multiples[axis] == 1) continue;
    g = Sum(Reshape(std::move(g), {NumElements(Sizes(shape, 0, axis)), multiples[axis], -1}), 1);
  }
  return Reshape(std::move(g), shape);
}

}  // namespace

GradientFunction* ConcatV2Registerer(const ForwardOperation& op) {
  return MakeListGradient(
      op, [parts = Parts(op, *op.outputs[0], op.inputs)](size_t input, absl::Span<const Tensor> g) {
        return parts.Read(g[0], input);
      });
}

GradientFunction* PackRegisterer(const ForwardOperation& op) { return ConcatV2Registerer(op); }

GradientFunction* SplitRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [shape = op.inputs[0]->shape(),
                           parts =
                               Parts(op, *op.inputs[0], op.outputs)](absl::Span<const Tensor> g) {
    if (std::ranges::all_of(g, &Tensor::ok)) return parts.Join(g);
    // Parts that were not used cost nothing.
    return internal::Defer(
        shape, *std::ranges::find_if(g, &Tensor::ok),
        [parts, used = PooledVector<Tensor>(g.begin(), g.end())](Tensor sum, const Tensor& first) {
          for (size_t i = 0; i < used.size(); ++i) {
            if (!used[i].ok()) continue;
            sum = parts.AddTo(std::move(sum), i, internal::AsDType(used[i], first.dtype()));
          }
          return sum;
        });
  });
}

GradientFunction* UnpackRegisterer(const ForwardOperation& op) { return SplitRegisterer(op); }

GradientFunction* SliceRegisterer(const ForwardOperation& op) {
  const IntList& begin = op.attrs[0].AsIntList();
  IntList end = begin;
  for (size_t axis = 0; axis < end.size(); ++axis) end[axis] += op.outputs[0]->shape()[axis];
  return MakeGradient(op, [shape = op.inputs[0]->shape(), begin, end](Tensor g) {
    return internal::Defer(shape, std::move(g), [begin, end](Tensor sum, const Tensor& values) {
      return TensorStridedSliceAdd(std::move(sum), values, begin, end, Repeated(1, end.size()));
    });
  });
}

GradientFunction* StridedSliceRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [shape = op.inputs[0]->shape(), at = SavedAttributes(op)](Tensor g) {
    return internal::Defer(shape, std::move(g), [at](Tensor sum, const Tensor& values) {
      return internal::RunTensorStridedSliceAdd(std::move(sum), values, at);
    });
  });
}

GradientFunction* TensorStridedSliceAddRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient, [at = SavedAttributes(op)](const Tensor& g) {
    return internal::RunStridedSlice(g, at);
  });
}

GradientFunction* PadRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, CropRule(op));
}

GradientFunction* PadV2Registerer(const ForwardOperation& op) {
  // The inside is masked out, not subtracted, which could cancel the border's digits.
  const auto sum_border = [shape = op.inputs[0]->shape(),
                           paddings = op.attrs[0].AsIntList()](const Tensor& g) {
    const DeviceScope scope(g.device());
    const Tensor inside = internal::RunPad(Ones(shape, DType::kBool), paddings);
    return Sum(SelectV2(inside, 0, g));
  };
  return MakeGradient(op, CropRule(op), sum_border);
}

GradientFunction* MirrorPadRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [attributes = SavedAttributes(op)](Tensor g) {
    return internal::RunMirrorPadGrad(std::move(g), attributes);
  });
}

GradientFunction* MirrorPadGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [attributes = SavedAttributes(op)](Tensor g) {
    return internal::RunMirrorPad(std::move(g), attributes);
  });
}

GradientFunction* TileRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [shape = op.inputs[0]->shape(), multiples = op.attrs[0].AsIntList()](
                              Tensor g) { return SumTiles(std::move(g), shape, multiples); });
}

GradientFunction* ReverseV2Registerer(const ForwardOperation& op) {
  return MakeGradient(
      op, [axes = op.attrs[0].AsIntList()](Tensor g) { return ReverseV2(std::move(g), axes); });
}

GradientFunction* MatrixBandPartRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [lower = op.attrs[0].AsInt(), upper = op.attrs[1].AsInt()](Tensor g) {
    return MatrixBandPart(std::move(g), lower, upper);
  });
}

GradientFunction* MatrixDiagRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [](Tensor g) { return MatrixDiagPart(std::move(g)); });
}

GradientFunction* MatrixDiagPartRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [shape = op.inputs[0]->shape()](Tensor g) {
    Tensor square = MatrixDiag(std::move(g));
    if (!square.ok() || square.shape() == shape) return square;
    IntList paddings;
    for (size_t i = 0; i < shape.size(); ++i) paddings.append({0, shape[i] - square.shape()[i]});
    return internal::RunPad(std::move(square), paddings);
  });
}

absl::Status internal::RegisterLayoutGradients(GradientRegistry* registry) {
  return RegisterRows(registry,
                      {
                          {"ConcatV2", ConcatV2Registerer, kAllInputs},
                          {"MatrixBandPart", MatrixBandPartRegisterer, kAllInputs},
                          {"MatrixDiag", MatrixDiagRegisterer, kAllInputs},
                          {"MatrixDiagPart", MatrixDiagPartRegisterer, kAllInputs},
                          {"MirrorPad", MirrorPadRegisterer, kAllInputs},
                          {"MirrorPadGrad", MirrorPadGradRegisterer, kAllInputs},
                          {"Pack", PackRegisterer, kAllInputs},
                          {"Pad", PadRegisterer, kAllInputs},
                          {"PadV2", PadV2Registerer, kAllInputs},
                          {"ReverseV2", ReverseV2Registerer, kAllInputs},
                          {"Slice", SliceRegisterer, kAllInputs},
                          {"Split", SplitRegisterer, kAllInputs},
                          {"SplitV", SplitRegisterer, kAllInputs},
                          {"StridedSlice", StridedSliceRegisterer, kAllInputs},
                          {"TensorStridedSliceAdd", TensorStridedSliceAddRegisterer, kAllInputs},
                          {"Tile", TileRegisterer, kAllInputs},
                          {"Unpack", UnpackRegisterer, kAllInputs},
                      });
}

}  // namespace backtape

#include <cstddef>
#include <utility>

#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/sparse_gradient.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/indexing.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/slice_attributes.h"
#include "c/ops/position_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/slice_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

using internal::NumElements;
using internal::Repeated;
using internal::Sizes;

// The places that StridedSlice reads and that TensorStridedSliceAdd, its adjoint, writes.
struct StridedPlaces {
  explicit StridedPlaces(const internal::StridedSliceAttributes& attributes)
      : begin(attributes.begin),
        end(attributes.end),
        strides(attributes.strides),
        masks(attributes.masks) {}

  IntList begin, end, strides;
  StridedSliceMasks masks;
};

// The rule of the input of a padding op.
auto CropRule(const ForwardOperation& op, const IntList& paddings) {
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

// The sum of each slice's copies. `shape` is that of Repeat's input.
Tensor SumCopies(Tensor g, const Shape& shape, const Tensor& repeats, size_t axis) {
  const DeviceScope scope(g.device());
  const DType dtype = g.dtype();
  if (g.num_elements() == 0) return Zeros(shape, dtype);
  if (repeats.num_elements() == 1) {
    const Shape by_copy = {NumElements(Sizes(shape, 0, axis + 1)), -1,
                           NumElements(Sizes(shape, axis + 1))};
    return Reshape(Sum(Reshape(std::move(g), by_copy), 1), shape);
  }
  return AxisScatterAdd(Zeros(shape, dtype), Repeat(Range(0, shape[axis]), repeats, 0),
                        std::move(g), static_cast<int64_t>(axis));
}

GradientFunction* RepeatRegisterer(const ForwardOperation& op) {
  const Shape& shape = op.inputs[0]->shape();
  const size_t axis = internal::WrapAxis(internal::RepeatAttributes(op.attrs).axis, shape.size());
  return MakeGradient(
      op,
      [shape, axis, repeats = SavedInput(op, 1)](Tensor g) {
        return SumCopies(std::move(g), shape, repeats, axis);
      },
      kNoGradient);
}

}  // namespace

GradientFunction* SliceRegisterer(const ForwardOperation& op) {
  const internal::SliceAttributes attributes(op.attrs);
  const IntList& begin = attributes.begin;
  IntList end = begin;
  for (size_t axis = 0; axis < end.size(); ++axis) end[axis] += op.outputs[0]->shape()[axis];
  return MakeGradient(op, [shape = op.inputs[0]->shape(), begin, end](Tensor g) {
    return internal::Defer(shape, std::move(g), [begin, end](Tensor sum, const Tensor& values) {
      return TensorStridedSliceAdd(std::move(sum), values, begin, end, Repeated(1, end.size()));
    });
  });
}

GradientFunction* StridedSliceRegisterer(const ForwardOperation& op) {
  const internal::StridedSliceAttributes attributes(op.attrs);
  return MakeGradient(op, [shape = op.inputs[0]->shape(),
                           at = StridedPlaces(attributes)](Tensor g) {
    return internal::Defer(shape, std::move(g), [at](Tensor sum, const Tensor& values) {
      return TensorStridedSliceAdd(std::move(sum), values, at.begin, at.end, at.strides, at.masks);
    });
  });
}

GradientFunction* TensorStridedSliceAddRegisterer(const ForwardOperation& op) {
  const internal::StridedSliceAttributes attributes(op.attrs);
  return MakeGradient(op, kSameGradient, [at = StridedPlaces(attributes)](const Tensor& g) {
    return StridedSlice(g, at.begin, at.end, at.strides, at.masks);
  });
}

GradientFunction* PadRegisterer(const ForwardOperation& op) {
  const internal::PadAttributes attributes(op.attrs);
  return MakeGradient(op, CropRule(op, attributes.paddings));
}

GradientFunction* PadV2Registerer(const ForwardOperation& op) {
  const internal::PadAttributes attributes(op.attrs);
  // The inside is masked out, not subtracted, which could cancel the border's digits.
  const auto sum_border = [shape = op.inputs[0]->shape(),
                           paddings = attributes.paddings](const Tensor& g) {
    const DeviceScope scope(g.device());
    const Tensor inside = internal::RunPad(Ones(shape, DType::kBool), paddings);
    return Sum(SelectV2(inside, 0, g));
  };
  return MakeGradient(op, CropRule(op, attributes.paddings), sum_border);
}

GradientFunction* MirrorPadRegisterer(const ForwardOperation& op) {
  const internal::MirrorPadAttributes attributes(op.attrs);
  return MakeGradient(op, [paddings = attributes.paddings, mode = attributes.mode](Tensor g) {
    return internal::RunMirrorPadGrad(std::move(g), paddings, mode);
  });
}

GradientFunction* MirrorPadGradRegisterer(const ForwardOperation& op) {
  const internal::MirrorPadAttributes attributes(op.attrs);
  return MakeGradient(op, [paddings = attributes.paddings, mode = attributes.mode](Tensor g) {
    return internal::RunMirrorPad(std::move(g), paddings, mode);
  });
}

GradientFunction* TileRegisterer(const ForwardOperation& op) {
  const internal::TileAttributes attributes(op.attrs);
  return MakeGradient(op, [shape = op.inputs[0]->shape(), multiples = attributes.multiples](
                              Tensor g) { return SumTiles(std::move(g), shape, multiples); });
}

GradientFunction* ReverseV2Registerer(const ForwardOperation& op) {
  const internal::ReverseAttributes attributes(op.attrs);
  return MakeGradient(op,
                      [axes = attributes.axis](Tensor g) { return ReverseV2(std::move(g), axes); });
}

absl::Status internal::RegisterSliceGradients(GradientRegistry* registry) {
  return RegisterRows(registry,
                      {
                          {"MirrorPad", MirrorPadRegisterer, kAllInputs},
                          {"MirrorPadGrad", MirrorPadGradRegisterer, kAllInputs},
                          {"Pad", PadRegisterer, kAllInputs},
                          {"PadV2", PadV2Registerer, kAllInputs},
                          {"Repeat", RepeatRegisterer, InputBit(0)},
                          {"ReverseV2", ReverseV2Registerer, kAllInputs},
                          {"Slice", SliceRegisterer, kAllInputs},
                          {"StridedSlice", StridedSliceRegisterer, kAllInputs},
                          {"TensorStridedSliceAdd", TensorStridedSliceAddRegisterer, kAllInputs},
                          {"Tile", TileRegisterer, kAllInputs},
                      });
}

}  // namespace backtape

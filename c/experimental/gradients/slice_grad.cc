#include <cstddef>
#include <utility>

#include "c/core/host_allocator.h"
#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/sparse_gradient.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/indexing.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/slice_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

using internal::NumElements;
using internal::PooledVector;
using internal::Repeated;
using internal::Sizes;

PooledVector<Attribute> SavedAttributes(const ForwardOperation& op) {
  // NOLINTNEXTLINE(modernize-return-braced-init-list): braces would make two bools.
  return PooledVector<Attribute>(op.attrs.begin(), op.attrs.end());
}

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

absl::Status internal::RegisterSliceGradients(GradientRegistry* registry) {
  return RegisterRows(registry,
                      {
                          {"MirrorPad", MirrorPadRegisterer, kAllInputs},
                          {"MirrorPadGrad", MirrorPadGradRegisterer, kAllInputs},
                          {"Pad", PadRegisterer, kAllInputs},
                          {"PadV2", PadV2Registerer, kAllInputs},
                          {"ReverseV2", ReverseV2Registerer, kAllInputs},
                          {"Slice", SliceRegisterer, kAllInputs},
                          {"StridedSlice", StridedSliceRegisterer, kAllInputs},
                          {"TensorStridedSliceAdd", TensorStridedSliceAddRegisterer, kAllInputs},
                          {"Tile", TileRegisterer, kAllInputs},
                      });
}

}  // namespace backtape

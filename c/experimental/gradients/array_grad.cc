#include "c/experimental/gradients/array_grad.h"

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/sparse_gradient.h"
#include "c/ops/array_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape {
namespace {

// The places that GatherV2 reads and that AxisScatterAdd, its adjoint, writes.
struct AxisIndices {
  explicit AxisIndices(const ForwardOperation& op)
      : indices(SavedInput(op, 1)), axis(op.attrs[0].AsInt()), batch_dims(op.attrs[1].AsInt()) {}

  Tensor indices;
  int64_t axis;
  int64_t batch_dims;
};

}  // namespace

GradientFunction* IdentityRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient);
}

GradientFunction* IdentityNRegisterer(const ForwardOperation& op) {
  return MakeListGradient(op, [](size_t input, absl::Span<const Tensor> g) { return g[input]; });
}

GradientFunction* CheckNumericsRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [message = op.attrs[0].AsString()](Tensor g) {
    return CheckNumerics(std::move(g), absl::StrCat(message, " (in its gradient)"));
  });
}

GradientFunction* ReshapeRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [shape = op.inputs[0]->shape()](Tensor g) { return Reshape(std::move(g), shape); });
}

GradientFunction* TransposeRegisterer(const ForwardOperation& op) {
  const IntList& perm = op.attrs[0].AsIntList();
  IntList inverse = perm;
  for (size_t i = 0; i < perm.size(); ++i) {
    inverse[internal::WrapAxis(perm[i], perm.size())] = static_cast<int64_t>(i);
  }
  return MakeGradient(op, [inverse](Tensor g) { return Transpose(std::move(g), inverse); });
}

// The tape sums the gradient back to the input's shape.
GradientFunction* BroadcastToRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient);
}

GradientFunction* GatherV2Registerer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [shape = op.inputs[0]->shape(), at = AxisIndices(op)](Tensor g) {
        return internal::Defer(shape, std::move(g), [at](Tensor sum, const Tensor& values) {
          return AxisScatterAdd(std::move(sum), at.indices, values, at.axis, at.batch_dims);
        });
      },
      kNoGradient);
}

GradientFunction* AxisScatterAddRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient, kNoGradient, [at = AxisIndices(op)](const Tensor& g) {
    return GatherV2(g, at.indices, at.axis, at.batch_dims);
  });
}

absl::Status internal::RegisterArrayGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"AxisScatterAdd", AxisScatterAddRegisterer, ~InputBit(1)},
                                    {"BroadcastTo", BroadcastToRegisterer, kAllInputs},
                                    {"CheckNumerics", CheckNumericsRegisterer, kAllInputs},
                                    // The tape puts each gradient on its input's device.
                                    {"CopyToDevice", IdentityRegisterer, kAllInputs},
                                    {"ExpandDims", ReshapeRegisterer, kAllInputs},
                                    {"Fill", BroadcastToRegisterer, kAllInputs},
                                    {"GatherV2", GatherV2Registerer, InputBit(0)},
                                    {"Identity", IdentityRegisterer, kAllInputs},
                                    {"IdentityN", IdentityNRegisterer, kAllInputs},
                                    {"OnesLike", nullptr},
                                    {"Reshape", ReshapeRegisterer, kAllInputs},
                                    {"Squeeze", ReshapeRegisterer, kAllInputs},
                                    {"StopGradient", nullptr},
                                    {"Transpose", TransposeRegisterer, kAllInputs},
                                    {"ZerosLike", nullptr},
                                });
}

}  // namespace backtape

#include "c/experimental/gradients/index_grad.h"

#include <cstddef>
#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/sparse_gradient.h"
#include "c/ops/array_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/position_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace {

// The rule of the updates that a scatter adds at the coordinates in input `indices`.
auto GatherRule(const ForwardOperation& op, size_t indices) {
  return [at = SavedInput(op, indices)](const Tensor& g) { return GatherNd(g, at); };
}

// For each place in `indices`, whether no later one repeats it in a tensor of shape `indexed`.
Tensor IsLastOfItsPlace(const Tensor& indices, const Shape& indexed) {
  const Shape places = internal::Sizes(indices.shape(), 0, indices.rank() - 1);
  const Tensor serial = Reshape(Range(0, internal::NumElements(places)), places);
  Tensor last = Zeros(internal::Sizes(indexed, 0, indices.size(-1)), DType::kInt64);
  return Equal(GatherNd(TensorScatterUpdate(std::move(last), indices, serial), indices), serial);
}

}  // namespace

GradientFunction* GatherNdRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [shape = op.inputs[0]->shape(), indices = SavedInput(op, 1)](Tensor g) {
        return internal::Defer(shape, std::move(g), [indices](Tensor sum, const Tensor& values) {
          return TensorScatterAdd(std::move(sum), indices, values);
        });
      },
      kNoGradient);
}

GradientFunction* ScatterNdRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kNoGradient, GatherRule(op, 0));
}

GradientFunction* TensorScatterAddRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient, kNoGradient, GatherRule(op, 1));
}

GradientFunction* TensorScatterUpdateRegisterer(const ForwardOperation& op) {
  const Tensor indices = SavedInput(op, 1);
  const Shape& shape = op.inputs[2]->shape();
  return MakeGradient(
      op,
      [indices, shape](Tensor g) {
        const DeviceScope scope(g.device());
        const Tensor zeros = Zeros(shape, g.dtype());
        return TensorScatterUpdate(std::move(g), indices, zeros);
      },
      kNoGradient,
      [indices, shape](const Tensor& g) {
        const DeviceScope scope(g.device());
        const Tensor counts = IsLastOfItsPlace(indices, g.shape());
        Shape per_slice = counts.shape();
        per_slice.resize(shape.size(), 1);
        return SelectV2(Reshape(counts, per_slice), GatherNd(g, indices), 0);
      });
}

GradientFunction* OneHotRegisterer(const ForwardOperation& op) {
  const auto sum_where = [&op](bool hot) {
    return [hot, indices = SavedInput(op, 0), depth = op.attrs[0].AsInt(),
            axis = op.attrs[1].AsInt()](const Tensor& g) {
      return Sum(SelectV2(OneHot(indices, depth, hot, !hot, axis), g, 0));
    };
  };
  return MakeGradient(op, kNoGradient, sum_where(true), sum_where(false));
}

GradientFunction* RangeRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [](const Tensor& g) { return Sum(g); }, kNoGradient,
      [](const Tensor& g) {
        const DeviceScope scope(g.device());
        return Sum(g * Cast(Range(0, g.num_elements()), g.dtype()));
      });
}

GradientFunction* TopKV2Registerer(const ForwardOperation& op) {
  return MakeGradient(op, [shape = op.inputs[0]->shape(), indices = SavedOutput(op, 1)](Tensor g) {
    return internal::Defer(shape, std::move(g), [indices](Tensor sum, const Tensor& values) {
      return AxisScatterAdd(std::move(sum), indices, values, /*axis=*/-1, /*batch_dims=*/-1);
    });
  });
}

absl::Status internal::RegisterIndexGradients(GradientRegistry* registry) {
  return RegisterRows(registry,
                      {
                          {"GatherNd", GatherNdRegisterer, InputBit(0)},
                          {"OneHot", OneHotRegisterer, ~InputBit(0)},
                          {"Range", RangeRegisterer, kAllInputs},
                          {"ScatterNd", ScatterNdRegisterer, InputBit(1)},
                          {"TensorScatterAdd", TensorScatterAddRegisterer, ~InputBit(1)},
                          {"TensorScatterUpdate", TensorScatterUpdateRegisterer, ~InputBit(1)},
                          {"TopKV2", TopKV2Registerer, kAllInputs},
                      });
}

}  // namespace backtape

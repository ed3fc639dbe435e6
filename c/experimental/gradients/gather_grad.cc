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
#include "c/ops/plans/gather_attributes.h"
#include "c/ops/plans/shape_rules.h"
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

// The places that GatherV2 reads and that AxisScatterAdd, its adjoint, writes.
struct AxisIndices : internal::GatherAttributes {
  explicit AxisIndices(const ForwardOperation& op)
      : GatherAttributes(op.attrs), indices(SavedInput(op, 1)) {}

  Tensor indices;
};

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

GradientFunction* GatherV2Registerer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [shape = op.inputs[0]->shape(), at = AxisIndices(op)](Tensor g) {
        if (internal::WrapAxis(at.axis, shape.size()) == 0) {
          return internal::DeferRows(shape, at.indices, std::move(g));
        }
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

namespace {

// The places that TakeAlongAxis reads and that its adjoints write.
struct PlacesAlongAxis : internal::AlongAxisAttributes {
  explicit PlacesAlongAxis(const ForwardOperation& op)
      : AlongAxisAttributes(op.attrs), indices(SavedInput(op, 1)) {}

  Tensor Take(const Tensor& tensor) const { return TakeAlongAxis(tensor, indices, axis); }

  Tensor indices;
};

GradientFunction* TakeAlongAxisRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [shape = op.inputs[0]->shape(), at = PlacesAlongAxis(op)](Tensor g) {
        return internal::Defer(shape, std::move(g), [at](Tensor sum, const Tensor& values) {
          return AddAlongAxis(std::move(sum), at.indices, values, at.axis);
        });
      },
      kNoGradient);
}

GradientFunction* AddAlongAxisRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kSameGradient, kNoGradient,
                      [shape = op.inputs[2]->shape(), at = PlacesAlongAxis(op)](const Tensor& g) {
                        return internal::SumToShape(at.Take(g), shape);
                      });
}

GradientFunction* PutAlongAxisRegisterer(const ForwardOperation& op) {
  const PlacesAlongAxis at(op);
  return MakeGradient(
      op, [at](Tensor g) { return PutAlongAxis(std::move(g), at.indices, 0, at.axis); },
      kNoGradient,
      [at, shape = op.inputs[2]->shape()](const Tensor& g) {
        const DeviceScope scope(g.device());
        Tensor taken = at.Take(g);
        // Writing each place's serial number shows which places no later one overwrites.
        const Tensor serial = Reshape(Range(0, taken.num_elements()), taken.shape());
        const Tensor last =
            PutAlongAxis(Zeros(g.shape(), DType::kInt64), at.indices, serial, at.axis);
        return internal::SumToShape(SelectV2(at.Take(last) == serial, std::move(taken), 0), shape);
      });
}

}  // namespace

absl::Status internal::RegisterGatherGradients(GradientRegistry* registry) {
  return RegisterRows(registry,
                      {
                          {"AddAlongAxis", AddAlongAxisRegisterer, ~InputBit(1)},
                          {"AxisScatterAdd", AxisScatterAddRegisterer, ~InputBit(1)},
                          {"GatherNd", GatherNdRegisterer, InputBit(0)},
                          {"GatherV2", GatherV2Registerer, InputBit(0)},
                          {"PutAlongAxis", PutAlongAxisRegisterer, ~InputBit(1)},
                          {"ScatterNd", ScatterNdRegisterer, InputBit(1)},
                          {"TakeAlongAxis", TakeAlongAxisRegisterer, InputBit(0)},
                          {"TensorScatterAdd", TensorScatterAddRegisterer, ~InputBit(1)},
                          {"TensorScatterUpdate", TensorScatterUpdateRegisterer, ~InputBit(1)},
                      });
}

}  // namespace backtape

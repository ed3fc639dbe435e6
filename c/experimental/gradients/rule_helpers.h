// What the library's own gradient rules share.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_RULE_HELPERS_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_RULE_HELPERS_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/eager/gradients.h"
#include "c/ops/complex_ops.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

struct GradientRow {
  absl::string_view op_name;
  // Null for an op that is not differentiable.
  GradientFunction* (*registerer)(const ForwardOperation&);
  InputMask unsaved_inputs = 0;
};

absl::Status RegisterRows(GradientRegistry* registry, std::initializer_list<GradientRow> rows);

#define BACKTAPE_FAMILY(name, kernels) \
  absl::Status Register##name##Gradients(GradientRegistry* registry);
#include "c/ops/families.def"

inline absl::StatusOr<HandlePtr> ToHandle(Tensor tensor) {
  if (!tensor.ok()) return tensor.status();
  return std::move(tensor).TakeHandle();
}

// The conjugate of a complex tensor; any other tensor itself, without an op. The gradient through a
// holomorphic f is g * ConjIfComplex(f').
inline Tensor ConjIfComplex(Tensor x) {
  return IsComplex(x.dtype()) ? Conj(std::move(x)) : std::move(x);
}

// a + b, where a null tensor is zero.
inline Tensor AddGradients(Tensor a, Tensor b) {
  if (a.is_null()) return b;
  return b.is_null() ? std::move(a) : std::move(a) + std::move(b);
}

inline IntList Repeated(int64_t value, size_t count) {
  IntList list;
  list.resize(count, value);
  return list;
}

// The batched product, summed over the axes along which a tensor of `shape` was broadcast.
Tensor ProductSummedTo(const Shape& shape, const Tensor& x, const Tensor& y, bool adj_x,
                       bool adj_y);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_RULE_HELPERS_H_

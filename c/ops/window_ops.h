// The convolution and pooling ops, backward ones included, with their attributes bound. Gradient
// rules are written in these.

#ifndef BACKTAPE_C_OPS_WINDOW_OPS_H_
#define BACKTAPE_C_OPS_WINDOW_OPS_H_

#include <array>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/ops/plans/window_plans.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

using WindowAttributes = std::array<Attribute, kWindowAttributes>;

// Those among all the attributes of a call.
WindowAttributes WindowAttributesOf(Attributes attributes);

// Each function is linear in both tensors, and the other two are its gradients.
struct Convolution {
  Tensor Output(Operand input, Operand filter) const;
  Tensor Input(const Shape& shape, Operand filter, Operand output) const;
  Tensor Filter(const Shape& shape, Operand input, Operand output) const;

  WindowAttributes attributes;
  bool depthwise = false;
};

struct Pooling {
  Tensor Max(Operand input) const;
  // Adds each element of `grad` at the place of its window's maximum; and reads from those places.
  Tensor MaxGrad(Operand input, Operand output, Operand grad) const;
  Tensor MaxGradGrad(Operand input, Operand output, Operand grad) const;

  Tensor Average(Operand input) const;
  Tensor AverageGrad(const Shape& input_shape, Operand grad) const;

  WindowAttributes attributes;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_WINDOW_OPS_H_

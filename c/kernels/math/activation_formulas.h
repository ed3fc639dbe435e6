// The formulas of the ops in c/ops/activation_ops.def.

#ifndef BACKTAPE_C_KERNELS_MATH_ACTIVATION_FORMULAS_H_
#define BACKTAPE_C_KERNELS_MATH_ACTIVATION_FORMULAS_H_

#include "c/kernels/math/activation_math.h"
#include "c/kernels/math/elementwise_losses.h"
#include "c/kernels/math/formula.h"
#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"

namespace backtape::internal {

// clang-format off
BACKTAPE_FORMULA(Tanh, (T x), math::Tanh(x))
BACKTAPE_FORMULA(Sigmoid, (T x), math::Sigmoid(x))
BACKTAPE_FORMULA(Relu, (T features), features <= 0 ? 0 : features)
BACKTAPE_FORMULA(Relu6, (T features), features <= 0 ? 0 : features >= 6 ? 6 : features)
BACKTAPE_FORMULA(LeakyRelu, (T features, T alpha), features > 0 ? features : alpha * features)
BACKTAPE_FORMULA(Elu, (T features), features >= 0 ? features : math::Expm1(features))
BACKTAPE_FORMULA(Selu, (T features), math::SeluScale(features) * EluFunctor{}(features))
BACKTAPE_FORMULA(Softplus, (T features),
                 ReluFunctor{}(features) + math::Log1p(math::Exp(-math::Abs(features))))
BACKTAPE_FORMULA(Softsign, (T features),
                 math::IsInf(features) ? math::Sign(features) : features / (1 +
                     math::Abs(features)))
BACKTAPE_FORMULA(Gelu, (T features), math::Gelu(features))
BACKTAPE_FORMULA(GeluTanh, (T features),
                 math::SigmoidGated(features, math::GeluTanhCubic(features, 1)))
BACKTAPE_FORMULA(Silu, (T features), math::SigmoidGated(features, features))
BACKTAPE_FORMULA(SigmoidCrossEntropy, (T logits, T labels, T pos_weight),
                 math::SigmoidCrossEntropy(logits, pos_weight * labels, 1 - labels))
BACKTAPE_FORMULA(Huber, (T predictions, T labels, T delta),
                 math::Huber(predictions - labels, delta))
BACKTAPE_FORMULA(TanhGrad, (T y, T dy), dy * ((1 - y) * (1 + y)))
BACKTAPE_FORMULA(TanhGradV2, (T y, T dy, T x), dy * math::TanhSlope(y, x))
BACKTAPE_FORMULA(TanhGradGrad, (T y, T dy, T gradients), gradients * y * dy * -2)
BACKTAPE_FORMULA(SigmoidGrad, (T y, T dy), dy * (y * (1 - y)))
BACKTAPE_FORMULA(SigmoidBackward, (T gradients, T features),
                 gradients * math::SigmoidSlope(features))
BACKTAPE_FORMULA(ReluGrad, (T gradients, T features), features <= 0 ? 0 : gradients)
BACKTAPE_FORMULA(Relu6Grad, (T gradients, T features),
                 features <= 0 || features >= 6 ? 0 : gradients)
BACKTAPE_FORMULA(LeakyReluGrad, (T gradients, T features, T alpha),
                 features > 0 ? gradients : alpha * gradients)
BACKTAPE_FORMULA(EluBackward, (T gradients, T features),
                 gradients * math::Exp(features > 0 ? 0 : features))
BACKTAPE_FORMULA(SeluBackward, (T gradients, T features),
                 EluBackwardFunctor{}(gradients, features) * math::SeluScale(features))
BACKTAPE_FORMULA(GeluGrad, (T gradients, T features), gradients * math::GeluSlope(features))
BACKTAPE_FORMULA(GeluTanhGrad, (T gradients, T features),
                 gradients * math::SigmoidGatedSlope(math::GeluTanhCubic(features, 1),
                     math::GeluTanhCubic(features, 3)))
BACKTAPE_FORMULA(SiluGrad, (T gradients, T features),
                 gradients * math::SigmoidGatedSlope(features, math::Unsaturated(features)))
BACKTAPE_FORMULA(SigmoidCrossEntropySlope, (T logits, T labels, T pos_weight),
                 math::SigmoidCrossEntropySlope(logits, pos_weight * labels, 1 - labels))
BACKTAPE_FORMULA(HuberSlope, (T predictions, T labels, T delta),
                 math::HuberSlope(predictions - labels, delta))
// clang-format on

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_ACTIVATION_FORMULAS_H_

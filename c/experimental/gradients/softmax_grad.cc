#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/nn_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/softmax_ops.h"

namespace backtape {
namespace {

using internal::AddGradients;
using internal::BalanceRows;
using internal::CenterRows;

Tensor SumClasses(Operand x) { return Sum(std::move(x), -1, /*keep_dims=*/true); }

// `g` through the Jacobian of a softmax whose result was `p`.
Tensor ThroughSoftmax(const Tensor& p, Tensor g) { return CenterRows(std::move(g), p) * p; }

// Each example's row of `per_class`, times that example's entry of `g`.
Tensor ScaleExamples(const Tensor& g, Operand per_class) {
  Shape column = g.shape();
  column.push_back(1);
  return Reshape(g, column) * std::move(per_class);
}

GradientFunction* CenterRowsRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [weights = SavedInput(op, 1)](Tensor g) { return BalanceRows(std::move(g), weights); },
      [values = SavedInput(op, 0)](Tensor g) { return -CenterRows(values, std::move(g)); });
}

GradientFunction* BalanceRowsRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [weights = SavedInput(op, 1)](Tensor g) { return CenterRows(std::move(g), weights); },
      [values = SavedInput(op, 0)](Tensor g) { return -CenterRows(std::move(g), values); });
}

}  // namespace

GradientFunction* SoftmaxRegisterer(const ForwardOperation& op) {
  return MakeGradient(op,
                      [y = SavedOutput(op)](Tensor g) { return ThroughSoftmax(y, std::move(g)); });
}

GradientFunction* LogSoftmaxRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op, [y = SavedOutput(op)](Tensor g) { return BalanceRows(std::move(g), Exp(y)); });
}

// The losses' gradients are made from the second output, `backprop`. That is an output like any
// other, with a gradient of its own, which is what makes second derivatives right.
GradientFunction* SoftmaxCrossEntropyRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [logits = SavedInput(op, 0), labels = SavedInput(op, 1),
       backprop = SavedOutput(op, 1)](absl::Span<const Tensor> g) {
        return AddGradients(
            g[0].ok() ? ScaleExamples(g[0], backprop) : Tensor(),
            g[1].ok() ? ThroughSoftmax(Softmax(logits), g[1]) * SumClasses(labels) : Tensor());
      },
      [logits = SavedInput(op, 0)](absl::Span<const Tensor> g) {
        return AddGradients(g[0].ok() ? ScaleExamples(g[0], -LogSoftmax(logits)) : Tensor(),
                            g[1].ok() ? -CenterRows(g[1], Softmax(logits)) : Tensor());
      });
}

GradientFunction* SparseSoftmaxCrossEntropyRegisterer(const ForwardOperation& op) {
  return MakeGradient(
      op,
      [logits = SavedInput(op, 0), backprop = SavedOutput(op, 1)](absl::Span<const Tensor> g) {
        return AddGradients(g[0].ok() ? ScaleExamples(g[0], backprop) : Tensor(),
                            g[1].ok() ? ThroughSoftmax(Softmax(logits), g[1]) : Tensor());
      },
      kNoGradient);
}

absl::Status internal::RegisterSoftmaxGradients(GradientRegistry* registry) {
  return RegisterRows(registry,
                      {
                          {"BalanceRows", BalanceRowsRegisterer},
                          {"CenterRows", CenterRowsRegisterer},
                          {"LogSoftmax", LogSoftmaxRegisterer, kAllInputs},
                          {"Softmax", SoftmaxRegisterer, kAllInputs},
                          {"SoftmaxCrossEntropy", SoftmaxCrossEntropyRegisterer},
                          {"SparseSoftmaxCrossEntropy", SparseSoftmaxCrossEntropyRegisterer},
                      });
}

}  // namespace backtape

// The backward op works the attention weights out anew, so the tape saves only the inputs. What
// that op does not give is written in plain ops over all the scores.

#include <cstdint>
#include <limits>
#include <utility>

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/joint_rule.h"
#include "c/experimental/gradients/nn_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/attention_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/matmul_ops.h"
#include "c/ops/plans/attention_attributes.h"
#include "c/ops/position_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/softmax_ops.h"
#include "c/ops/transpose_ops.h"
#include "c/tensor/device_scope.h"

namespace backtape {
namespace internal {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

// Products of batches of matrices, in which a null tensor is zero: a b, a^T b and a b^T.
Tensor Product(const Tensor& a, const Tensor& b, bool adj_a = false, bool adj_b = false) {
  return a.is_null() || b.is_null() ? Tensor() : BatchMatMulV2(a, b, adj_a, adj_b);
}
Tensor ProductOverRows(const Tensor& a, const Tensor& b) { return Product(a, b, true, false); }
Tensor RowDots(const Tensor& a, const Tensor& b) { return Product(a, b, false, true); }

// What both ops start with.
struct SavedAttention {
  explicit SavedAttention(const ForwardOperation& op)
      : SavedAttention(op, AttentionAttributes(op.attrs)) {}
  SavedAttention(const ForwardOperation& op, const AttentionAttributes& attributes)
      : query(SavedInput(op, 0)),
        key(SavedInput(op, 1)),
        value(SavedInput(op, 2)),
        scale(attributes.scale),
        options({.mask = SavedInput(op, 3),
                 .causal = attributes.causal,
                 .scale = scale,
                 .positions_first = attributes.positions_first,
                 .causal_alignment = attributes.causal_alignment}) {}

  // From the op's layout to matrices of positions by depth, and back.
  Tensor Swapped(const Tensor& x) const {
    if (!options.positions_first || !x.ok()) return x;
    IntList perm;
    for (int axis = 0; axis < x.rank() - 3; ++axis) perm.push_back(axis);
    perm.append({x.rank() - 2, x.rank() - 3, x.rank() - 1});
    return Transpose(x, perm);
  }

  // [..., queries, keys].
  Tensor Weights() const {
    const Tensor& mask = options.mask;
    Tensor scores = RowDots(Swapped(query), Swapped(key)) * scale;
    scores = mask.dtype() == DType::kBool ? SelectV2(mask, scores, kHidden)
                                          : SelectV2(mask == kHidden, kHidden, scores + mask);
    if (options.causal) {
      const DeviceScope beside(query.device());
      const int64_t queries = scores.size(-2);
      const int64_t keys = scores.size(-1);
      const int64_t shift = options.causal_alignment == CausalAlignment::kEnd ? keys - queries : 0;
      const Tensor last_keys = Reshape(Range(shift, shift + queries), {queries, 1});
      scores = SelectV2(Range(int64_t{0}, keys) <= last_keys, scores, kHidden);
    }
    const Tensor sees_nothing = All(scores == kHidden, -1, /*keep_dims=*/true);
    return SelectV2(sees_nothing, 0, Softmax(SelectV2(sees_nothing, 0, scores)));
  }

  Tensor query, key, value;
  double scale;
  AttentionOptions options;
};

class AttentionGradient final : public JointGradient<4, 1> {
 public:
  explicit AttentionGradient(const ForwardOperation& op) : JointGradient(op), saved_(op) {}

 private:
  Gradients Apply(Upstream g) const override {
    Tensor of_mask;
    if (Wants(3)) {
      const Tensor weights = saved_.Weights();
      const Tensor of_weights =
          SelectV2(weights == 0, 0, RowDots(saved_.Swapped(g[0]), saved_.Swapped(saved_.value)));
      of_mask = SumToShape(CenterRows(of_weights, weights) * weights, saved_.options.mask.shape());
    }
    auto [query, key, value] = ScaledDotProductAttentionGrad(saved_.query, saved_.key, saved_.value,
                                                             std::move(g[0]), saved_.options);
    return {std::move(query), std::move(key), std::move(value), std::move(of_mask)};
  }

  const SavedAttention saved_;
};

// With P the weights, C = CenterRows(dy v^T) and D = P * C, the backward op gives
//
//   dq = scale D k,  dk = scale D^T q,  dv = P^T dy
class AttentionGradGradient final : public JointGradient<5, 3> {
 public:
  explicit AttentionGradGradient(const ForwardOperation& op)
      : JointGradient(op), saved_(op), dy_(SavedInput(op, 4)) {}

 private:
  Gradients Apply(Upstream g) const override {
    const Tensor p = saved_.Weights();
    // Padding may hold anything, so rows without any weight count as zeros.
    const Tensor is_hidden = p == 0;
    const Tensor idle_queries = ExpandDims(All(is_hidden, -1), -1);
    const Tensor idle_keys = ExpandDims(All(is_hidden, -2), -1);
    const auto rows = [&](const Tensor& x, const Tensor& idle) {
      return x.is_null() ? x : SelectV2(idle, 0, saved_.Swapped(x));
    };
    const Tensor q = rows(saved_.query, idle_queries);
    const Tensor k = rows(saved_.key, idle_keys);
    const Tensor v = rows(saved_.value, idle_keys);
    const Tensor dy = rows(dy_, idle_queries);
    const Tensor of_dq = rows(g[0], idle_queries);
    const Tensor of_dk = rows(g[1], idle_keys);
    const Tensor of_dv = rows(g[2], idle_keys);

    Tensor of_p = RowDots(dy, of_dv);
    Tensor d;
    // The gradient of dy v^T.
    Tensor of_dots;
    if (!of_dq.is_null() || !of_dk.is_null()) {
      const Tensor c = CenterRows(RowDots(dy, v), p);
      const Tensor of_d =
          CenterRows(AddGradients(RowDots(of_dq, k), RowDots(q, of_dk)) * saved_.scale, p);
      d = p * c;
      of_dots = p * of_d;
      of_p = AddGradients(std::move(of_p), of_d * c);
    }
    const Tensor of_scores = CenterRows(of_p, p) * p;

    Gradients result;
    if (Wants(0)) result[0] = AddGradients(Product(of_scores, k), Product(d, of_dk)) * saved_.scale;
    if (Wants(1)) {
      result[1] =
          AddGradients(ProductOverRows(of_scores, q), ProductOverRows(d, of_dq)) * saved_.scale;
    }
    if (Wants(2)) result[2] = ProductOverRows(of_dots, dy);
    if (Wants(4)) result[4] = AddGradients(Product(of_dots, v), Product(p, of_dv));
    for (Tensor& gradient : result) gradient = saved_.Swapped(gradient);
    if (Wants(3)) result[3] = SumToShape(of_scores, saved_.options.mask.shape());
    return result;
  }

  const SavedAttention saved_;
  const Tensor dy_;
};

GradientFunction* AttentionGradRegisterer(const ForwardOperation& op) {
  return new AttentionGradGradient(op);
}

}  // namespace

absl::Status RegisterAttentionGradients(GradientRegistry* registry) {
  return RegisterRows(registry,
                      {
                          {"ScaledDotProductAttention", ScaledDotProductAttentionRegisterer},
                          {"ScaledDotProductAttentionGrad", AttentionGradRegisterer},
                      });
}

}  // namespace internal

GradientFunction* ScaledDotProductAttentionRegisterer(const ForwardOperation& op) {
  return new internal::AttentionGradient(op);
}

}  // namespace backtape

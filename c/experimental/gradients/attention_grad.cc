// The backward op works the attention weights out anew, so the tape saves only the inputs. What
// that op does not give is written in plain ops over all the scores.

#include <algorithm>
#include <array>
#include <cstddef>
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
#include "c/ops/indexing.h"
#include "c/ops/matmul_ops.h"
#include "c/ops/plans/attention_attributes.h"
#include "c/ops/position_ops.h"
#include "c/ops/random_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/slice_ops.h"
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

// Whether each query may see each key, as [queries, keys], if query 0 sees those up to `last_key`.
Tensor CausalMask(int64_t queries, int64_t keys, const Tensor& last_key) {
  return Range(int64_t{0}, keys) <= Reshape(Range(int64_t{0}, queries), {queries, 1}) + last_key;
}

// The queries that see no key, and the keys that no query sees. Padding may hold anything, so their
// rows become zeros before any product, whose derivatives would otherwise take 0 times NaN.
class IdleRows {
 public:
  // `is_hidden` is a scalar, or else a matrix or more that broadcasts to the weights.
  explicit IdleRows(const Tensor& is_hidden)
      : queries_(AllAlong(is_hidden, -1)), keys_(AllAlong(is_hidden, -2)) {}

  // Both take matrices of positions by depth, of which a null one is zero.
  Tensor Queries(const Tensor& x) const { return x.is_null() ? x : SelectV2(queries_, 0, x); }
  Tensor Keys(const Tensor& x) const { return x.is_null() ? x : SelectV2(keys_, 0, x); }

 private:
  static Tensor AllAlong(const Tensor& is_hidden, int axis) {
    return is_hidden.rank() == 0 ? is_hidden : ExpandDims(All(is_hidden, axis), -1);
  }

  const Tensor queries_, keys_;
};

// What all attention ops start with.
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

  static SavedAttention WithDropout(const ForwardOperation& op) {
    SavedAttention saved(op);
    saved.options.dropout = DropoutAttentionAttributes(op.attrs).rate;
    saved.dropout_key = SavedInput(op, op.inputs.size() - 1);
    return saved;
  }

  int64_t PositionsOf(const Tensor& x) const { return x.size(options.positions_first ? -3 : -2); }
  int64_t HeadsOf(const Tensor& x) const { return x.size(options.positions_first ? -2 : -3); }
  bool is_grouped() const { return HeadsOf(query) != HeadsOf(key); }
  bool aligns_ends() const { return options.causal_alignment == CausalAlignment::kEnd; }

  // From the op's layout to matrices of positions by depth, and back.
  Tensor Swapped(const Tensor& x) const {
    if (!options.positions_first || !x.ok()) return x;
    IntList perm;
    for (int axis = 0; axis < x.rank() - 3; ++axis) perm.push_back(axis);
    perm.append({x.rank() - 2, x.rank() - 3, x.rank() - 1});
    return Transpose(x, perm);
  }

  // From a tensor like the keys to a matrix for each head of queries.
  Tensor Shared(const Tensor& per_key) const {
    Tensor x = Swapped(per_key);
    if (!is_grouped() || !x.ok()) return x;
    Shape shape = x.shape();
    shape[shape.size() - 3] = HeadsOf(query);
    return Reshape(BroadcastTo(Reshape(x, InGroups(x, 1)), InGroups(x, GroupSize())), shape);
  }

  // The adjoint of `Shared`.
  Tensor Unshared(const Tensor& x) const {
    if (!is_grouped() || !x.ok()) return Swapped(x);
    Shape shape = x.shape();
    shape[shape.size() - 3] = HeadsOf(key);
    return Swapped(Reshape(Sum(Reshape(x, InGroups(x, GroupSize())), 1), shape));
  }

  int64_t GroupSize() const { return HeadsOf(query) / HeadsOf(key); }

  // The shape of `size` matrices like those of `x` for each key head.
  Shape InGroups(const Tensor& x, int64_t size) const {
    const int64_t batch = NumElements(Sizes(x.shape(), 0, x.rank() - 3));
    return {batch * HeadsOf(key), size, x.size(-2), x.size(-1)};
  }

  // Where the mask or `causal` hides a key from a query. It broadcasts to the weights.
  Tensor Hidden() const {
    const Tensor& mask = options.mask;
    Tensor is_hidden = mask.dtype() == DType::kBool ? LogicalNot(mask) : mask == kHidden;
    if (!options.causal) return mask.rank() == 1 ? ExpandDims(std::move(is_hidden), 0) : is_hidden;
    const DeviceScope beside(query.device());
    const int64_t queries = PositionsOf(query);
    const int64_t keys = PositionsOf(key);
    const Tensor last_key = Operand(aligns_ends() ? keys - queries : 0).ToTensor();
    return LogicalOr(std::move(is_hidden), LogicalNot(CausalMask(queries, keys, last_key)));
  }

  // [..., queries, keys], before dropout.
  Tensor Weights() const {
    const Tensor is_hidden = Hidden();
    const IdleRows idle(is_hidden);
    Tensor scores = RowDots(idle.Queries(Swapped(query)), idle.Keys(Shared(key))) * scale;
    if (options.mask.dtype() != DType::kBool) scores = std::move(scores) + options.mask;
    scores = SelectV2(is_hidden, kHidden, std::move(scores));
    const Tensor sees_nothing = All(scores == kHidden, -1, /*keep_dims=*/true);
    return SelectV2(sees_nothing, 0, Softmax(SelectV2(sees_nothing, 0, scores)));
  }

  // A tensor like the weights, after any dropout. A null one is zero.
  Tensor Dropped(Tensor x) const {
    if (dropout_key.is_null() || x.is_null()) return x;
    return KeyedDropout(std::move(x), dropout_key, options.dropout);
  }

  Tensor query, key, value;
  double scale;
  AttentionOptions options;
  // Null without dropout.
  Tensor dropout_key;
};

// By the query, the key, the value and the mask.
std::array<Tensor, 4> AttentionGradientsOf(const SavedAttention& saved, Tensor dy,
                                           bool wants_mask) {
  Tensor of_mask;
  if (wants_mask) {
    const Tensor weights = saved.Weights();
    const Tensor is_hidden = weights == 0;
    const IdleRows idle(is_hidden);
    Tensor dots = RowDots(idle.Queries(saved.Swapped(dy)), idle.Keys(saved.Shared(saved.value)));
    const Tensor of_weights = SelectV2(is_hidden, 0, saved.Dropped(std::move(dots)));
    of_mask = SumToShape(CenterRows(of_weights, weights) * weights, saved.options.mask.shape());
  }
  auto [query, key, value] = ScaledDotProductAttentionGrad(
      saved.query, saved.key, saved.value, std::move(dy), saved.options, saved.dropout_key);
  return {std::move(query), std::move(key), std::move(value), std::move(of_mask)};
}

// The key of a draw, if there is one, is the last of the inputs.
template <size_t kInputs>
class AttentionGradient final : public JointGradient<kInputs, 1> {
 public:
  AttentionGradient(const ForwardOperation& op, SavedAttention saved)
      : JointGradient<kInputs, 1>(op), saved_(std::move(saved)) {}

 private:
  std::array<Tensor, kInputs> Apply(std::array<Tensor, 1> g) const override {
    std::array<Tensor, kInputs> result;
    std::ranges::move(AttentionGradientsOf(saved_, std::move(g[0]), this->Wants(3)),
                      result.begin());
    return result;
  }

  const SavedAttention saved_;
};

// The op is attention to all keys, under a mask that also hides those from `length` on.
class PrefixAttentionGradient final : public JointGradient<5, 1> {
 public:
  explicit PrefixAttentionGradient(const ForwardOperation& op)
      : JointGradient(op), saved_(op), length_(SavedInput(op, 4)) {}

 private:
  Gradients Apply(Upstream g) const override {
    const DeviceScope beside(saved_.query.device());
    const int64_t queries = saved_.PositionsOf(saved_.query);
    const int64_t keys = saved_.PositionsOf(saved_.key);
    Tensor is_seen = Range(int64_t{0}, keys) < length_;
    if (saved_.options.causal) {
      const Tensor last_key = saved_.aligns_ends() ? length_ - queries : ZerosLike(length_);
      is_seen = LogicalAnd(is_seen, CausalMask(queries, keys, last_key));
    }

    const Tensor& given = saved_.options.mask;
    const bool is_short = given.rank() > 0 && given.size(-1) != 1 && given.size(-1) != keys;
    IntList paddings = Repeated(0, 2 * given.shape().size());
    if (is_short) paddings[paddings.size() - 1] = keys - given.size(-1);
    const Tensor mask = is_short ? RunPad(given, paddings) : given;

    SavedAttention whole = saved_;
    whole.options.causal = false;
    whole.options.mask = given.dtype() == DType::kBool ? LogicalAnd(is_seen, mask)
                                                       : SelectV2(is_seen, mask, kHidden);
    auto [query, key, value, of_mask] = AttentionGradientsOf(whole, std::move(g[0]), Wants(3));
    if (Wants(3)) {
      of_mask = SumToShape(std::move(of_mask), mask.shape());
      if (is_short) of_mask = Slice(of_mask, Repeated(0, given.rank()), given.shape());
    }
    return {std::move(query), std::move(key), std::move(value), std::move(of_mask)};
  }

  const SavedAttention saved_;
  const Tensor length_;
};

// With P the weights, M the factors of dropout, C = CenterRows(M * dy v^T) and D = P * C, the
// backward op gives
//
//   dq = scale D k,  dk = scale D^T q,  dv = (M * P)^T dy
//
// From the gradients `g` of those, this gives the ones by the query, key, value, mask and `dy`.
std::array<Tensor, 5> AttentionGradGradientsOf(const SavedAttention& saved, const Tensor& saved_dy,
                                               const std::array<Tensor, 3>& g,
                                               const std::array<bool, 5>& wants) {
  const Tensor p = saved.Weights();
  const IdleRows idle(p == 0);
  const auto query_rows = [&](const Tensor& x) { return idle.Queries(saved.Swapped(x)); };
  const auto key_rows = [&](const Tensor& x) { return idle.Keys(saved.Shared(x)); };
  const Tensor q = query_rows(saved.query);
  const Tensor k = key_rows(saved.key);
  const Tensor v = key_rows(saved.value);
  const Tensor dy = query_rows(saved_dy);
  const Tensor of_dq = query_rows(g[0]);
  const Tensor of_dk = key_rows(g[1]);
  const Tensor of_dv = key_rows(g[2]);

  Tensor of_p = saved.Dropped(RowDots(dy, of_dv));
  Tensor d;
  // The gradient of dy v^T.
  Tensor of_dots;
  if (!of_dq.is_null() || !of_dk.is_null()) {
    const Tensor c = CenterRows(saved.Dropped(RowDots(dy, v)), p);
    const Tensor of_d =
        CenterRows(AddGradients(RowDots(of_dq, k), RowDots(q, of_dk)) * saved.scale, p);
    d = p * c;
    of_dots = saved.Dropped(p * of_d);
    of_p = AddGradients(std::move(of_p), of_d * c);
  }
  const Tensor of_scores = CenterRows(of_p, p) * p;

  std::array<Tensor, 5> result;
  if (wants[0]) {
    result[0] = saved.Swapped(AddGradients(Product(of_scores, k), Product(d, of_dk)) * saved.scale);
  }
  if (wants[1]) {
    result[1] = saved.Unshared(
        AddGradients(ProductOverRows(of_scores, q), ProductOverRows(d, of_dq)) * saved.scale);
  }
  if (wants[2]) result[2] = saved.Unshared(ProductOverRows(of_dots, dy));
  if (wants[3]) result[3] = SumToShape(of_scores, saved.options.mask.shape());
  if (wants[4]) {
    result[4] = saved.Swapped(AddGradients(Product(of_dots, v), Product(saved.Dropped(p), of_dv)));
  }
  return result;
}

template <size_t kInputs>
class AttentionGradGradient final : public JointGradient<kInputs, 3> {
 public:
  AttentionGradGradient(const ForwardOperation& op, SavedAttention saved)
      : JointGradient<kInputs, 3>(op), saved_(std::move(saved)), dy_(SavedInput(op, 4)) {}

 private:
  std::array<Tensor, kInputs> Apply(std::array<Tensor, 3> g) const override {
    std::array<bool, 5> wants{};
    for (size_t i = 0; i < wants.size(); ++i) wants[i] = this->Wants(i);
    std::array<Tensor, kInputs> result;
    std::ranges::move(AttentionGradGradientsOf(saved_, dy_, g, wants), result.begin());
    return result;
  }

  const SavedAttention saved_;
  const Tensor dy_;
};

GradientFunction* AttentionGradRegisterer(const ForwardOperation& op) {
  return new AttentionGradGradient<5>(op, SavedAttention(op));
}

GradientFunction* DropoutAttentionRegisterer(const ForwardOperation& op) {
  return new AttentionGradient<5>(op, SavedAttention::WithDropout(op));
}

GradientFunction* DropoutAttentionGradRegisterer(const ForwardOperation& op) {
  return new AttentionGradGradient<6>(op, SavedAttention::WithDropout(op));
}

GradientFunction* PrefixAttentionRegisterer(const ForwardOperation& op) {
  return new PrefixAttentionGradient(op);
}

// The position of each row of `y`, as float64 that broadcasts to it.
Tensor PositionsOfRows(const Tensor& y, Tensor positions, bool positions_first) {
  const size_t axis = PositionAxis(y.rank(), positions_first);
  const int64_t count = y.shape()[axis];
  Shape shape = Repeated(1, y.rank());
  for (int i = 0; i + 1 < positions.rank(); ++i) shape[i] = positions.size(i);
  shape[axis] = count;
  positions = Cast(std::move(positions), DType::kFloat64);
  if (positions.rank() == 0) positions = positions + Range(0.0, static_cast<double>(count));
  return Reshape(std::move(positions), shape);
}

// As its angle grows, a pair (a, b) of the result moves along (-b, a).
Tensor GradientOfFactors(const Tensor& g, const Tensor& y, const Tensor& positions,
                         const Tensor& factors, const RotaryAttributes& attributes) {
  const DeviceScope beside(y.device());
  const int64_t width = attributes.WidthFor(y.shape(), factors.shape());
  const int64_t pairs = width / 2;
  const auto member = [&](const Tensor& x, int64_t i) {
    return attributes.interleaved ? Index(x, {kEllipsis, Slice(i, width, 2)})
                                  : Index(x, {kEllipsis, Slice(i * pairs, (i + 1) * pairs)});
  };
  const Tensor of_angles = member(g, 1) * member(y, 0) - member(g, 0) * member(y, 1);
  const Tensor of_frequencies = SumToShape(
      Cast(of_angles, DType::kFloat64) * PositionsOfRows(y, positions, attributes.positions_first),
      {pairs});
  const Tensor powers = Pow(attributes.base, Range(0.0, static_cast<double>(pairs)) / -pairs);
  return Cast(SumToShape(of_frequencies * powers, factors.shape()), factors.dtype());
}

GradientFunction* RotaryEmbeddingRegisterer(const ForwardOperation& op) {
  const RotaryAttributes attributes(op.attrs);
  const Tensor positions = SavedInput(op, 1);
  const Tensor factors = SavedInput(op, 2);
  return MakeGradient(
      op,
      [=](Tensor g) { return RunRotaryEmbedding(std::move(g), positions, -factors, attributes); },
      kNoGradient,
      [=, y = SavedOutput(op)](const Tensor& g) {
        return GradientOfFactors(g, y, positions, factors, attributes);
      });
}

}  // namespace

absl::Status RegisterAttentionGradients(GradientRegistry* registry) {
  return RegisterRows(registry,
                      {
                          {"KeyedDropoutAttention", DropoutAttentionRegisterer},
                          {"KeyedDropoutAttentionGrad", DropoutAttentionGradRegisterer},
                          {"PrefixAttention", PrefixAttentionRegisterer},
                          {"RotaryEmbedding", RotaryEmbeddingRegisterer, InputBit(0)},
                          {"ScaledDotProductAttention", ScaledDotProductAttentionRegisterer},
                          {"ScaledDotProductAttentionGrad", AttentionGradRegisterer},
                          {"WriteToCache", nullptr},
                      });
}

}  // namespace internal

GradientFunction* ScaledDotProductAttentionRegisterer(const ForwardOperation& op) {
  return new internal::AttentionGradient<4>(op, internal::SavedAttention(op));
}

}  // namespace backtape

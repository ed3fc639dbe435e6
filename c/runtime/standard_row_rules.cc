#include "c/runtime/standard_row_rules.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/plans/gather_attributes.h"
#include "c/ops/plans/reduction_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/segment_ops.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"
#include "c/tensor/run_op.h"

namespace backtape::internal {
namespace {

// Null if the rule does not cover the call.
using RuleResult = absl::StatusOr<HandlePtr>;

struct RowSparseCall {
  const RowSparseTensor* sparse(size_t i) const { return RowSparseTensor::Of(inputs[i]); }

  const OpDef& op;
  HandleSpan inputs;
  Attributes attributes;
};

Tensor Shared(AbstractTensorHandle* handle) { return Tensor(HandlePtr::Share(handle)); }

const DenseTensor& DenseOf(const Tensor& tensor) {
  return *static_cast<const DenseTensor*>(tensor.handle());
}

Shape WithRowCount(Shape shape, int64_t count) {
  shape[0] = count;
  return shape;
}

// The value of a float32 or float64 scalar on the host. NaN for any other tensor.
double PeekAtScalar(const AbstractTensorHandle& tensor) {
  if (tensor.rank() != 0 || &tensor.device() != &CpuDevice()) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  const void* const data = static_cast<const DenseTensor&>(tensor).data();
  return tensor.dtype() == DType::kFloat32 ? *static_cast<const float*>(data)
                                           : *static_cast<const double*>(data);
}

// Sums rows into a row-sparse tensor of the type of `like`.
class RowCollector {
 public:
  explicit RowCollector(const RowSparseTensor& like) : like_(like) {}

  // `values` has a row for each of `indices`, and both are on the device of `like`.
  void Add(Tensor indices, Tensor values) {
    indices_.push_back(std::move(indices));
    values_.push_back(std::move(values));
  }
  void Add(const RowSparseTensor& term) {
    if (term.num_entries() > 0) Add(Shared(term.rows()), Shared(term.values()));
  }

  RuleResult Finish() const {
    if (indices_.empty()) return RowSparseTensor::ZerosLike(like_);
    const auto [rows, positions] = DistinctIndices(Joined(indices_), like_.shape()[0]);
    BACKTAPE_RETURN_IF_ERROR(rows.status());
    const int64_t num_entries = CountWithoutPadding(DenseOf(rows));
    const DeviceScope beside(like_.device());
    const Tensor sums = AxisScatterAdd(
        Zeros(WithRowCount(like_.shape(), num_entries), like_.dtype()), positions, Joined(values_));
    BACKTAPE_RETURN_IF_ERROR(sums.status());
    return RowSparseTensor::Like(like_, num_entries, DenseOf(rows), DenseOf(sums));
  }

 private:
  static Tensor Joined(const std::vector<Tensor>& parts) {
    return parts.size() == 1 ? parts[0] : ConcatV2(parts);
  }

  // On a GPU the padding stays, since finding it would take a wait.
  static int64_t CountWithoutPadding(const DenseTensor& rows) {
    const int64_t count = rows.num_elements();
    if (&rows.device() != &CpuDevice()) return count;
    const auto* const begin = static_cast<const int64_t*>(rows.data());
    return std::lower_bound(begin, begin + count, begin[count - 1]) - begin + 1;
  }

  const RowSparseTensor& like_;
  std::vector<Tensor> indices_;
  std::vector<Tensor> values_;
};

// A backward pass makes a row-sparse gradient by adding rows to row-sparse zeros.
RuleResult ScatterRule(const RowSparseCall& call) {
  const RowSparseTensor* const start = call.sparse(0);
  if (start == nullptr || WrapAxis(GatherAttributes(call.attributes).axis, start->rank()) != 0) {
    return HandlePtr();
  }
  Tensor indices = Shared(call.inputs[1]);
  Tensor updates = Shared(call.inputs[2]);
  const int64_t count = indices.num_elements();
  if (count == 0) return start->View();
  // Scalars may be on the host.
  for (Tensor* input : {&indices, &updates}) {
    if (&input->device() != &start->device()) *input = CopyToDevice(*input, start->device());
  }
  if (start->num_entries() > 0) indices = Cast(indices, DType::kInt64);
  RowCollector collector(*start);
  collector.Add(*start);
  collector.Add(Reshape(indices, {count}), Reshape(updates, WithRowCount(start->shape(), count)));
  return collector.Finish();
}

// The terms are row-sparse, but for any plain 0, with which a sum in Python starts.
RuleResult SumRule(const RowSparseCall& call) {
  std::vector<const RowSparseTensor*> terms;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (call.sparse(i) != nullptr) {
      terms.push_back(call.sparse(i));
    } else if (PeekAtScalar(*call.inputs[i]) != 0) {
      return HandlePtr();
    }
  }
  if (terms.size() == 1) return terms[0]->View();
  RowCollector collector(*terms[0]);
  for (const RowSparseTensor* term : terms) {
    if (term->shape() != terms[0]->shape()) return HandlePtr();
    collector.Add(*term);
  }
  return collector.Finish();
}

// Runs an op of two inputs, which turns a zero in input `i` into a zero, on the values alone.
RuleResult MapValues(const RowSparseCall& call, size_t i) {
  const RowSparseTensor& sparse = *call.sparse(i);
  if (sparse.num_entries() == 0) return sparse.View();
  const Tensor values = RunOp(call.op, {Shared(i == 0 ? sparse.values() : call.inputs[0]),
                                        Shared(i == 1 ? sparse.values() : call.inputs[1])});
  BACKTAPE_RETURN_IF_ERROR(values.status());
  return RowSparseTensor::Like(sparse, sparse.num_entries(), *sparse.rows(), DenseOf(values));
}

// Any other factor would turn the zeros into NaN or -0.
RuleResult MulRule(const RowSparseCall& call) {
  const size_t i = call.sparse(0) != nullptr ? 0 : 1;
  const double factor = PeekAtScalar(*call.inputs[1 - i]);
  return std::isfinite(factor) && !std::signbit(factor) ? MapValues(call, i) : HandlePtr();
}

RuleResult DivRule(const RowSparseCall& call) {
  return PeekAtScalar(*call.inputs[1]) > 0 ? MapValues(call, 0) : HandlePtr();
}

// A zero in `y` stays one whatever `x` is, so that may be on a GPU.
RuleResult MulNoNanRule(const RowSparseCall& call) {
  return call.inputs[0]->rank() == 0 ? MapValues(call, 1) : HandlePtr();
}

// Rows of zeros add nothing to a norm that runs over the rows.
RuleResult NormRule(const RowSparseCall& call) {
  const RowSparseTensor& sparse = *call.sparse(0);
  const ReductionAttributes attributes(call.attributes);
  if (std::ranges::none_of(attributes.axis,
                           [&](int64_t axis) { return WrapAxis(axis, sparse.rank()) == 0; })) {
    return HandlePtr();
  }
  const DeviceScope beside(sparse.device());
  const Tensor values = sparse.num_entries() > 0
                            ? Shared(sparse.values())
                            : Zeros(WithRowCount(sparse.shape(), 1), sparse.dtype());
  return ToHandle(RunOp(call.op, {values}, call.attributes));
}

class StandardRowRules final : public RowSparseRules {
 public:
  explicit StandardRowRules(const OpRegistry& ops) {
    const std::pair<const char*, Rule> named[] = {
        {"Add", SumRule},
        {"AddN", SumRule},
        {"AxisScatterAdd", ScatterRule},
        {"Div", DivRule},
        {"EuclideanNorm", NormRule},
        {"Mul", MulRule},
        {"MulNoNan", MulNoNanRule},
        {"AdamUpdate", nullptr},
        {"GroupedUpdate", nullptr},
        {"MomentumUpdate", nullptr},
        {"SgdUpdate", nullptr},
    };
    for (const auto& [name, rule] : named) {
      entries_.push_back({ops.Lookup(name).value_or(nullptr), rule});
    }
  }

  RuleResult Compute(AbstractContext& ctx, const OpDef& op, HandleSpan inputs,
                     Attributes attributes) const override {
    if (!HasRule(op)) return HandlePtr();
    const ContextScope scope(&ctx);
    return Find(op)->rule({op, inputs, attributes});
  }

  bool HasRule(const OpDef& op) const override {
    const Entry* const entry = Find(op);
    return entry != nullptr && entry->rule != nullptr;
  }

  bool KernelsTakeRows(const OpDef& op) const override {
    const Entry* const entry = Find(op);
    return entry != nullptr && entry->rule == nullptr;
  }

  RuleResult Spread(AbstractContext& ctx, const RowSparseTensor& tensor) const override {
    const ContextScope scope(&ctx);
    Tensor zeros = ZerosBeside(tensor);
    if (tensor.num_entries() == 0) return ToHandle(std::move(zeros));
    return ToHandle(
        AxisScatterAdd(std::move(zeros), Shared(tensor.rows()), Shared(tensor.values())));
  }

 private:
  using Rule = RuleResult (*)(const RowSparseCall& call);

  struct Entry {
    const OpDef* op;
    // Null if the op's kernels take row-sparse inputs.
    Rule rule;
  };

  const Entry* Find(const OpDef& op) const {
    const auto entry = std::ranges::find(entries_, &op, &Entry::op);
    return entry != entries_.end() ? &*entry : nullptr;
  }

  std::vector<Entry> entries_;
};

}  // namespace

std::unique_ptr<const RowSparseRules> MakeRowSparseRules(const OpRegistry& ops) {
  return std::make_unique<StandardRowRules>(ops);
}

}  // namespace backtape::internal

#include "c/experimental/gradients/sparse_gradient.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "c/core/host_allocator.h"
#include "c/eager/row_sparse_tensor.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/scan_runs.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/gather_ops.h"
#include "c/ops/join_ops.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

// Null for a dense gradient.
const SparseGradient* AsSparse(const HandlePtr& gradient) {
  if (gradient->kind() != HandleKind::kDeferred) return nullptr;
  return static_cast<const SparseGradient*>(gradient.get());
}

// A dense sum of gradients of which some were sparse. A loop that reads one element a million times
// would lose digits to a float32 sum, so a long sum is kept in double precision until it is read.
class SparseGradientSum final : public SparseGradient {
 public:
  static absl::StatusOr<HandlePtr> Make(const SparseGradient& like, Tensor total,
                                        int64_t num_terms) {
    if (!total.ok()) return total.status();
    return HandlePtr::Adopt(new SparseGradientSum(like, std::move(total), num_terms));
  }

  absl::StatusOr<HandlePtr> AddTo(AbstractContext* ctx, HandlePtr sum) const override {
    const ContextScope scope(ctx);
    if (!sum) return ToHandle(AsDType(total_, dtype()));
    const DType total_dtype = total_.dtype();
    Tensor total = std::move(total_);
    const SparseGradient* sparse = AsSparse(sum);
    if (sparse == nullptr) {
      return Make(*this, std::move(total) + AsDType(Tensor(std::move(sum)), total_dtype),
                  num_terms_);
    }
    const int64_t num_terms = num_terms_ + sparse->num_terms();
    if (num_terms > kMaxNarrowTerms) total = Widen(std::move(total));
    return Make(*this, sparse->AddInto(std::move(total)), num_terms);
  }

  Tensor AddInto(Tensor sum) const override {
    if (!sum.ok()) return sum;
    const Tensor total = AsDType(total_, sum.dtype());
    return std::move(sum) + total;
  }

  int64_t num_terms() const override { return num_terms_; }

 private:
  // The wide sum takes twice the memory, which a few terms do not repay.
  static constexpr int64_t kMaxNarrowTerms = 64;

  SparseGradientSum(const SparseGradient& like, Tensor total, int64_t num_terms)
      : SparseGradient(like.dtype(), like.shape(), like.device()),
        total_(std::move(total)),
        num_terms_(num_terms) {}

  // `AddTo` passes this on to the sum that replaces this one, so that ops can add to it in place.
  mutable Tensor total_;
  const int64_t num_terms_;
};

}  // namespace

// The gradients of one or more lookups in a table. They are listed, and added up only at the end.
class RowsGradient final : public SparseGradient {
 public:
  struct Lookup {
    Tensor indices, values;
  };

  RowsGradient(const Shape& shape, PooledVector<Lookup> lookups, int64_t num_values)
      : SparseGradient(lookups[0].values.dtype(), shape, lookups[0].values.device()),
        lookups_(std::move(lookups)),
        num_values_(num_values) {}

  absl::StatusOr<HandlePtr> AddKeepingRows(AbstractContext* ctx, HandlePtr sum) const override {
    if (!RowSparseTensor::CanHold(dtype(), shape())) return AddTo(ctx, std::move(sum));
    if (!sum) {
      // To other contexts this is the op that a dense gradient takes, so it has derivatives.
      const ContextScope scope(ctx);
      return ToHandle(AddInto(Tensor(RowSparseTensor::ZerosLike(*this))));
    }
    const SparseGradient* const sparse = AsSparse(sum);
    const RowsGradient* const other = sparse != nullptr ? sparse->AsRows() : nullptr;
    const int64_t num_values = num_values_ + (other != nullptr ? other->num_values_ : 0);
    if (other == nullptr || num_values > std::max(num_elements(), kAlwaysListed)) {
      return AddTo(ctx, std::move(sum));
    }
    PooledVector<Lookup> all = std::move(lookups_);
    all.insert(all.end(), other->lookups_.begin(), other->lookups_.end());
    return HandlePtr::Adopt(new RowsGradient(shape(), std::move(all), num_values));
  }

  // It is one op for all lookups, which sums the terms of a row without losing digits.
  Tensor AddInto(Tensor sum) const override {
    if (!sum.ok()) return sum;
    const Lookup all = lookups_.size() == 1 ? lookups_[0] : Joined();
    const Tensor values = AsDType(all.values, sum.dtype());
    return AxisScatterAdd(std::move(sum), all.indices, values);
  }

  int64_t num_terms() const override { return static_cast<int64_t>(lookups_.size()); }
  const RowsGradient* AsRows() const override { return this; }

 private:
  // A list with more values than this and than the table has gives way to a dense sum.
  static constexpr int64_t kAlwaysListed = int64_t{1} << 24;

  Lookup Joined() const {
    std::vector<Tensor> indices, values;
    for (const Lookup& lookup : lookups_) {
      Shape rows = shape();
      rows[0] = lookup.indices.num_elements();
      Tensor wide = AsDType(lookup.indices, DType::kInt64);
      // A scalar index may be on the host.
      if (&wide.device() != &device()) wide = CopyToDevice(std::move(wide), device());
      indices.push_back(Reshape(std::move(wide), {rows[0]}));
      values.push_back(Reshape(lookup.values, rows));
    }
    return {ConcatV2(indices), ConcatV2(values)};
  }

  // `AddKeepingRows` passes these on to the gradient that replaces this one.
  mutable PooledVector<Lookup> lookups_;
  const int64_t num_values_;
};

Tensor DeferRows(const Shape& shape, Tensor indices, Tensor values) {
  if (!values.ok()) return values;
  const int64_t num_values = values.num_elements();
  PooledVector<RowsGradient::Lookup> one;
  one.push_back({std::move(indices), std::move(values)});
  return Tensor(HandlePtr::Adopt(new RowsGradient(shape, std::move(one), num_values)));
}

absl::StatusOr<HandlePtr> SparseGradient::AddTo(AbstractContext* ctx, HandlePtr sum) const {
  const ContextScope scope(ctx);
  if (!sum) return ToHandle(AddInto(ZerosBeside(*this)));
  const SparseGradient* sparse = AsSparse(sum);
  if (sparse == nullptr) return SparseGradientSum::Make(*this, AddInto(Tensor(std::move(sum))), 1);
  return SparseGradientSum::Make(*this, AddInto(sparse->AddInto(ZerosBeside(*this))),
                                 1 + sparse->num_terms());
}

}  // namespace backtape::internal

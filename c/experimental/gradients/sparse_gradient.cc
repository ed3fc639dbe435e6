#include "c/experimental/gradients/sparse_gradient.h"

#include <cstdint>
#include <utility>

#include "c/experimental/gradients/rule_helpers.h"
#include "c/experimental/gradients/scan_runs.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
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

absl::StatusOr<HandlePtr> SparseGradient::AddTo(AbstractContext* ctx, HandlePtr sum) const {
  const ContextScope scope(ctx);
  if (!sum) return ToHandle(AddInto(ZerosBeside(*this)));
  const SparseGradient* sparse = AsSparse(sum);
  if (sparse == nullptr) return SparseGradientSum::Make(*this, AddInto(Tensor(std::move(sum))), 1);
  return SparseGradientSum::Make(*this, AddInto(sparse->AddInto(ZerosBeside(*this))),
                                 1 + sparse->num_terms());
}

}  // namespace backtape::internal

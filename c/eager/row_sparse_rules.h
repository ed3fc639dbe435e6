// How the eager context runs an op on a row-sparse tensor without making that dense.

#ifndef BACKTAPE_C_EAGER_ROW_SPARSE_RULES_H_
#define BACKTAPE_C_EAGER_ROW_SPARSE_RULES_H_

#include "absl/status/statusor.h"
#include "c/core/attribute.h"
#include "c/eager/abstract_context.h"
#include "c/eager/op_def.h"
#include "c/eager/row_sparse_tensor.h"

namespace backtape::internal {

// The rules are written in ops, which this layer does not know, so the runtime supplies them. Their
// ops run in `ctx`, the eager context, where no tape sees them. Thread-safe.
class RowSparseRules {
 public:
  virtual ~RowSparseRules() = default;

  // The one output of a call that the shape rule has accepted, and that has a row-sparse input.
  // Null if there is no rule for such a call. The output has the value that dense inputs would
  // give.
  virtual absl::StatusOr<HandlePtr> Compute(AbstractContext& ctx, const OpDef& op,
                                            HandleSpan inputs, Attributes attributes) const = 0;

  // False if `Compute` gives null for every call of `op`.
  virtual bool HasRule(const OpDef& op) const = 0;

  // Whether the library's kernels for `op` take row-sparse inputs as they are.
  virtual bool KernelsTakeRows(const OpDef& op) const = 0;

  // The dense form, made on the tensor's device and without a wait for that.
  virtual absl::StatusOr<HandlePtr> Spread(AbstractContext& ctx,
                                           const RowSparseTensor& tensor) const = 0;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EAGER_ROW_SPARSE_RULES_H_

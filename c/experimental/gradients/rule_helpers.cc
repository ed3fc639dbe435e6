#include "c/experimental/gradients/rule_helpers.h"

#include <cstdint>
#include <initializer_list>

#include "c/core/status_macros.h"
#include "c/experimental/gradients/not_differentiable.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/matmul_ops.h"
#include "c/ops/plans/matrix_shapes.h"
#include "c/ops/reduction_ops.h"

namespace backtape::internal {

absl::Status RegisterRows(GradientRegistry* registry, std::initializer_list<GradientRow> rows) {
  for (const GradientRow& row : rows) {
    BACKTAPE_RETURN_IF_ERROR(row.registerer == nullptr
                                 ? RegisterNotDifferentiable(registry, row.op_name)
                                 : registry->Register(row.op_name, row.registerer,
                                                      {.unsaved_inputs = row.unsaved_inputs}));
  }
  return absl::OkStatus();
}

Tensor ProductSummedTo(const Shape& shape, const Tensor& x, const Tensor& y, bool adj_x,
                       bool adj_y) {
  const bool sums_all_rows = adj_x && !adj_y && x.rank() > 2 && y.rank() > 2 &&
                             NumElements(BatchOf(shape)) == 1 &&
                             BatchOf(x.shape()) == BatchOf(y.shape());
  if (!sums_all_rows) return SumToShape(BatchMatMulV2(x, y, adj_x, adj_y), shape);
  // The weights of a layer: one product, and no matrix of theirs per example.
  const int64_t rows = NumElements(Sizes(x.shape(), 0, x.rank() - 1));
  return Reshape(
      BatchMatMulV2(Reshape(x, {rows, x.size(-1)}), Reshape(y, {rows, y.size(-1)}), true, false),
      shape);
}

}  // namespace backtape::internal

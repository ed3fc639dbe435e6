// Norms of vectors and matrices.

#include <cstdint>

#include "absl/types/span.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/c_api.h"
#include "c/ops/reduction_ops.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {

extern "C" {

BT_Status* BT_VectorNorm(BT_Context* context, BT_Tensor* tensor, double order, const int64_t* axes,
                         int64_t num_axes, uint32_t flags, BT_Tensor** norm) {
  Clear(norm);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(tensor);
  BACKTAPE_REQUIRE_ARRAY(axes, num_axes);
  BACKTAPE_REQUIRE_FLAGS(flags, BT_NORM_KEEP_DIMS);
  BACKTAPE_REQUIRE(norm);
  return Guard([&] {
    const ContextScope scope(context);
    const IntList list = absl::MakeConstSpan(axes, num_axes);
    return GiveTensor(VectorNorm(ValueOf(tensor), order, list, flags != 0), *norm);
  });
}

BT_Status* BT_MatrixNorm(BT_Context* context, BT_Tensor* tensor, double order, int64_t row_axis,
                         int64_t column_axis, uint32_t flags, BT_Tensor** norm) {
  Clear(norm);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(tensor);
  BACKTAPE_REQUIRE_FLAGS(flags, BT_NORM_KEEP_DIMS);
  BACKTAPE_REQUIRE(norm);
  return Guard([&] {
    const ContextScope scope(context);
    return GiveTensor(MatrixNorm(ValueOf(tensor), order, row_axis, column_axis, flags != 0), *norm);
  });
}

}  // extern "C"
}  // namespace backtape::internal

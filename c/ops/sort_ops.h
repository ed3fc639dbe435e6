// Ops that put elements in order.

#ifndef BACKTAPE_C_OPS_SORT_OPS_H_
#define BACKTAPE_C_OPS_SORT_OPS_H_

#include <cstdint>

#include "c/core/dtype.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

struct TopKResult {
  Tensor values;
  Tensor indices;
};

// The `k` greatest elements along the last axis and their positions, greatest first. Of equal ones
// the earlier comes first, and NaN is the greatest.
TopKResult TopKV2(Operand input, int64_t k, DType index_type = DType::kInt32);

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_SORT_OPS_H_

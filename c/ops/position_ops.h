// Ops that count positions and mark them.

#ifndef BACKTAPE_C_OPS_POSITION_OPS_H_
#define BACKTAPE_C_OPS_POSITION_OPS_H_

#include <cstdint>

#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// The vector start, start + delta, and so on, short of `limit`, toward which `delta` must lead. Its
// length depends on the three scalars' values, so it waits for any that is on a GPU.
Tensor Range(Operand start, Operand limit, Operand delta = 1);

// `num` evenly spaced values along the new axis `axis`. The first is exactly `start`, and the last
// exactly `stop` unless `num` is 1. The two ends broadcast, and are differentiable.
Tensor LinSpace(Operand start, Operand stop, int64_t num, int64_t axis = 0);

// The coordinates of a bool tensor's true elements in row-major order, as an int64 matrix with a
// row for each, which GatherNd takes. Its shape depends on the values, so it waits if they are on a
// GPU, and a trace takes `condition` only as a constant.
Tensor Where(Operand condition);

// `on_value` where the position along the new axis `axis`, of size `depth`, equals the index, and
// `off_value` elsewhere. An index outside [0, depth) marks nothing.
Tensor OneHot(Operand indices, int64_t depth, Operand on_value = 1.0F, Operand off_value = 0.0F,
              int64_t axis = -1);

}  // namespace backtape

#endif  // BACKTAPE_C_OPS_POSITION_OPS_H_

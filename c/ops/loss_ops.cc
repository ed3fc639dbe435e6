#include "c/ops/loss_ops.h"

#include "c/ops/standard_ops.h"

namespace backtape::internal {

OpList LossOps() { return {}; }

}  // namespace backtape::internal

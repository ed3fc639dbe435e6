#include "c/ops/standard_ops.h"

#include <utility>

#include "c/core/status_macros.h"

namespace backtape::internal {

absl::Status RegisterStandardOps(OpRegistry& registry) {
  OpList (*const families[])() = {
#define BACKTAPE_FAMILY(name, kernels) name##Ops,
#include "c/ops/families.def"
  };
  for (const auto family : families) {
    for (const OpDef* op : family()) BACKTAPE_RETURN_IF_ERROR(registry.Register(*op));
  }
  return absl::OkStatus();
}

const OpDef& DefineOp(OpSchema schema) { return *new OpDef(std::move(schema)); }

}  // namespace backtape::internal

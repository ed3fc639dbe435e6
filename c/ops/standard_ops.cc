#include "c/ops/standard_ops.h"

#include <utility>

#include "c/core/status_macros.h"

namespace backtape::internal {

absl::Status RegisterStandardOps(OpRegistry& registry) {
  for (const auto family : {
           ArrayOps,         AttentionOps,   BandOps,          ComplexOps,
           DeviceOps,        ElementwiseOps, FactorizationOps, GatherOps,
           ImageOps,         JoinOps,        LinalgOps,        NnOps,
           NormalizationOps, OptimizerOps,   PositionOps,      RandomOps,
           ReductionOps,     ScanOps,        SegmentOps,       SliceOps,
           VariableOps,      WindowOps,      RowDifferenceOps,
       }) {
    for (const OpDef* op : family()) BACKTAPE_RETURN_IF_ERROR(registry.Register(*op));
  }
  return absl::OkStatus();
}

const OpDef& DefineOp(OpSchema schema) { return *new OpDef(std::move(schema)); }

}  // namespace backtape::internal

// The attributes of the ops in segment_ops.h.

#ifndef BACKTAPE_C_OPS_PLANS_SEGMENT_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_SEGMENT_ATTRIBUTES_H_

#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// For UnsortedSegmentSum and the like. The ops for sorted ids have no attributes.
struct UnsortedSegmentAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("num_segments", AttributeKind::kInt,
                         "The number of rows in the output, 0 or more.")};
  }
  explicit UnsortedSegmentAttributes(Attributes all) : num_segments(all[0].AsInt()) {}

  int64_t num_segments;
};

// For SegmentPrefixProd and SegmentRecurrence.
struct SegmentScanAttributes {
  static std::vector<AttributeDef> Schema() {
    return {
        AttributeDef("num_segments", AttributeKind::kInt, "The number of segments, 0 or more."),
        AttributeDef("reverse", false, "Whether to run from a segment's last row to its first.")};
  }
  explicit SegmentScanAttributes(Attributes all)
      : num_segments(all[0].AsInt()), reverse(all[1].AsBool()) {}

  int64_t num_segments;
  bool reverse;
};

struct DistinctIndicesAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("size", AttributeKind::kInt, "What the indices are below, 0 or more.")};
  }
  explicit DistinctIndicesAttributes(Attributes all) : size(all[0].AsInt()) {}

  int64_t size;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_SEGMENT_ATTRIBUTES_H_

// The attributes of the ops in band_ops.h.

#ifndef BACKTAPE_C_OPS_PLANS_BAND_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_BAND_ATTRIBUTES_H_

#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

struct BandAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("num_lower", AttributeKind::kInt,
                         "How many diagonals below the main one to keep, or all if negative."),
            AttributeDef("num_upper", AttributeKind::kInt,
                         "How many diagonals above the main one to keep, or all if negative.")};
  }
  explicit BandAttributes(Attributes all) : num_lower(all[0].AsInt()), num_upper(all[1].AsInt()) {}

  int64_t num_lower;
  int64_t num_upper;
};

struct EyeAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("shape", AttributeKind::kIntList,
                         "The output's shape, which ends with the numbers of rows and columns.")};
  }
  explicit EyeAttributes(Attributes all) : shape(all[0].AsIntList()) {}
  EyeAttributes(const EyeAttributes&) = delete;

  const IntList& shape;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_BAND_ATTRIBUTES_H_

// The attributes of MatrixBandPart.

#ifndef BACKTAPE_C_OPS_PLANS_BAND_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_BAND_ATTRIBUTES_H_

#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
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

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_BAND_ATTRIBUTES_H_

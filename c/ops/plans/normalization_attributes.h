// The attributes of the normalisations and of their backward ops.

#ifndef BACKTAPE_C_OPS_PLANS_NORMALIZATION_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_NORMALIZATION_ATTRIBUTES_H_

#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

struct NormalizationAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"epsilon", 1e-5, "Added to the variance; finite and not negative."}};
  }
  static std::vector<AttributeDef> RmsSchema() {
    return {{"epsilon", 1e-6, "Added to the mean square; finite and not negative."}};
  }
  explicit NormalizationAttributes(Attributes all) : epsilon(all[0].AsFloat()) {}

  double epsilon;
};

struct GroupNormAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"groups", AttributeKind::kInt, "The number of groups, which divides the channels."},
            NormalizationAttributes::Schema().front()};
  }
  explicit GroupNormAttributes(Attributes all)
      : groups(all[0].AsInt()), epsilon(all[1].AsFloat()) {}

  int64_t groups;
  double epsilon;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_NORMALIZATION_ATTRIBUTES_H_

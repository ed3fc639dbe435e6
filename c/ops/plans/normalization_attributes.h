// The attributes of the normalisations and of their backward ops.

#ifndef BACKTAPE_C_OPS_PLANS_NORMALIZATION_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_NORMALIZATION_ATTRIBUTES_H_

#include <vector>

#include "c/core/attribute.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

struct NormalizationAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"epsilon", 1e-5, "Added to the variance; finite and not negative."}};
  }
  explicit NormalizationAttributes(Attributes all) : epsilon(all[0].AsFloat()) {}

  double epsilon;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_NORMALIZATION_ATTRIBUTES_H_

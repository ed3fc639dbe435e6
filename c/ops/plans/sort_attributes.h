// The attributes of TopKV2.

#ifndef BACKTAPE_C_OPS_PLANS_SORT_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_SORT_ATTRIBUTES_H_

#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/dtype.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

struct TopKAttributes {
  static std::vector<AttributeDef> Schema() {
    return {AttributeDef("k", AttributeKind::kInt,
                         "How many to take, from 0 to the size of the last axis."),
            AttributeDef("sorted", true, "Has no effect: the greatest always comes first."),
            AttributeDef("index_type", DType::kInt32, "The dtype of `indices`: int32 or int64.")};
  }
  explicit TopKAttributes(Attributes all) : k(all[0].AsInt()), index_type(all[2].AsDType()) {}

  int64_t k;
  DType index_type;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_SORT_ATTRIBUTES_H_

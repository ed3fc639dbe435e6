// The attributes of the collective ops in c/distributed.

#ifndef BACKTAPE_C_OPS_PLANS_COLLECTIVE_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_COLLECTIVE_ATTRIBUTES_H_

#include <array>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "c/core/attribute.h"
#include "c/core/int_list.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

// What all collectives have. Each also has one attribute of its own, which lies between these two.
struct CollectiveAttributes {
  static std::vector<AttributeDef> SchemaWith(AttributeDef own) {
    return {{"communicator", AttributeKind::kInt, "The id of the group of ranks that take part."},
            std::move(own),
            {"gradient_of", 0, "In a backward pass the number of the forward call, and else 0."}};
  }
  static std::array<Attribute, 3> Encode(int64_t communicator, const Attribute& own,
                                         int64_t gradient_of) {
    return {communicator, own, gradient_of};
  }

  // Such as "`root` = 2".
  static std::string DescribeOwn(const OpDef& op, Attributes all) {
    return absl::StrCat("`", op.schema().attributes[1].name, "` = ", all[1].ToString());
  }

  explicit CollectiveAttributes(Attributes all)
      : communicator(all[0].AsInt()), gradient_of(all[2].AsInt()) {}

  int64_t communicator;
  // The ranks must agree on it, so that the gradients of different calls are never summed.
  int64_t gradient_of;
};

struct AllReduceAttributes : CollectiveAttributes {
  static std::vector<AttributeDef> Schema() {
    return SchemaWith({"mean", false, "Whether the sum is divided by the number of ranks."});
  }
  explicit AllReduceAttributes(Attributes all) : CollectiveAttributes(all), mean(all[1].AsBool()) {}

  bool mean;
};

struct BroadcastFromAttributes : CollectiveAttributes {
  static std::vector<AttributeDef> Schema() {
    return SchemaWith({"root", 0, "The rank whose input all ranks get."});
  }
  explicit BroadcastFromAttributes(Attributes all)
      : CollectiveAttributes(all), root(all[1].AsInt()) {}

  int64_t root;
};

struct AllGatherAttributes : CollectiveAttributes {
  static std::vector<AttributeDef> Schema() {
    return SchemaWith({"rows", AttributeKind::kIntList, "The size of each rank's first axis."});
  }
  explicit AllGatherAttributes(Attributes all)
      : CollectiveAttributes(all), rows(all[1].AsIntList()) {}

  IntList rows;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_COLLECTIVE_ATTRIBUTES_H_

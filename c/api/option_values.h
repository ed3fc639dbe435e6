// A C caller's options, checked against their definitions and read by name.

#ifndef BACKTAPE_C_API_OPTION_VALUES_H_
#define BACKTAPE_C_API_OPTION_VALUES_H_

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/api/attributes.h"
#include "c/c_api.h"
#include "c/core/attribute.h"
#include "c/core/status_macros.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

class OptionValues {
 public:
  // The result borrows `given`.
  static absl::StatusOr<OptionValues> Read(std::vector<AttributeDef> defs,
                                           absl::Span<const BT_NamedAttribute> given) {
    BACKTAPE_ASSIGN_OR_RETURN(AttributeList values, ConvertOptions(defs, given));
    for (const AttributeDef& def : defs) {
      if (def.choices.empty()) continue;
      const auto& value = values[&def - defs.data()].AsString();
      if (std::ranges::find(def.choices, value) == def.choices.end()) {
        return InvalidArgument("`", def.name, "` is \"", value, "\", but must be one of \"",
                               absl::StrJoin(def.choices, "\", \""), "\"");
      }
    }
    return OptionValues(std::move(defs), std::move(values), given);
  }

  // The given value, or else the default. Requires that `name` is among the definitions.
  const Attribute& operator[](absl::string_view name) const {
    return values_[std::ranges::find(defs_, name, &AttributeDef::name) - defs_.begin()];
  }

  bool IsGiven(absl::string_view name) const {
    return std::ranges::any_of(given_, [&](const BT_NamedAttribute& option) {
      return option.name == name && option.attribute.kind != BT_ATTRIBUTE_DEFAULT;
    });
  }

 private:
  OptionValues(std::vector<AttributeDef> defs, AttributeList values,
               absl::Span<const BT_NamedAttribute> given)
      : defs_(std::move(defs)), values_(std::move(values)), given_(given) {}

  std::vector<AttributeDef> defs_;
  AttributeList values_;
  absl::Span<const BT_NamedAttribute> given_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_OPTION_VALUES_H_

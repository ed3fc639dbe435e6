// Attributes and options on their way between C and C++.

#ifndef BACKTAPE_C_API_ATTRIBUTES_H_
#define BACKTAPE_C_API_ATTRIBUTES_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/c_api.h"
#include "c/core/attribute.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

using AttributeDefs = absl::Span<const AttributeDef>;
using AttributeList = absl::InlinedVector<Attribute, 8>;
using CAttributeList = absl::InlinedVector<BT_Attribute, 8>;

constexpr int64_t ToC(AttributeKind kind) { return static_cast<int64_t>(kind) + 1; }
absl::StatusOr<AttributeKind> ToAttributeKind(int64_t kind);

// A list or a string in the result points into `attribute`.
BT_Attribute ToC(const Attribute& attribute);

// Likewise to `*value`, unless that is null. No attribute gives the kind BT_ATTRIBUTE_DEFAULT.
inline void StoreAttribute(const Attribute* attribute, BT_Attribute* value) {
  if (value != nullptr) *value = attribute != nullptr ? ToC(*attribute) : BT_Attribute{};
}

// Fills `values`, which is empty, with one checked value per definition, taking the default for
// those that `given` leaves out.
absl::Status ConvertAttributes(AttributeDefs defs, absl::Span<const BT_Attribute> given,
                               AttributeList& values);

// One entry per definition, of kind BT_ATTRIBUTE_DEFAULT if it is not named.
absl::StatusOr<CAttributeList> OrderByName(AttributeDefs defs,
                                           absl::Span<const BT_NamedAttribute> named);

// `OrderByName`, then `ConvertAttributes`.
absl::StatusOr<AttributeList> ConvertOptions(AttributeDefs defs,
                                             absl::Span<const BT_NamedAttribute> named);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_ATTRIBUTES_H_

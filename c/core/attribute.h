// The arguments of an op that are not tensors: axes, sizes, flags and the like.

#ifndef BACKTAPE_C_CORE_ATTRIBUTE_H_
#define BACKTAPE_C_CORE_ATTRIBUTE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/core/dtype.h"
#include "c/core/shape.h"

namespace backtape {

enum class AttributeKind : uint8_t { kBool, kInt, kFloat, kDType, kIntList, kString };

// Such as "int list".
absl::string_view AttributeKindName(AttributeKind kind);

// One attribute's value. Each accessor requires that `kind()` is its own, which a context checks
// against the op's schema before any shape rule, kernel or gradient sees the value.
class Attribute {
 public:
  // NOLINTBEGIN(google-explicit-constructor): attributes are written as plain values.
  Attribute(bool value) : value_(value) {}
  Attribute(int value) : value_(int64_t{value}) {}
  Attribute(int64_t value) : value_(value) {}
  Attribute(double value) : value_(value) {}
  Attribute(DType value) : value_(value) {}
  Attribute(IntList value) : value_(std::move(value)) {}
  Attribute(std::string value) : value_(std::move(value)) {}
  Attribute(const char* value) : value_(std::string(value == nullptr ? "" : value)) {}
  // NOLINTEND(google-explicit-constructor)

  AttributeKind kind() const { return static_cast<AttributeKind>(value_.index()); }

  bool AsBool() const { return *std::get_if<bool>(&value_); }
  int64_t AsInt() const { return *std::get_if<int64_t>(&value_); }
  double AsFloat() const { return *std::get_if<double>(&value_); }
  DType AsDType() const { return *std::get_if<DType>(&value_); }
  const IntList& AsIntList() const { return *std::get_if<IntList>(&value_); }
  const std::string& AsString() const { return *std::get_if<std::string>(&value_); }

  std::string ToString() const;

  friend bool operator==(const Attribute& a, const Attribute& b) = default;

 private:
  // In the order of AttributeKind.
  std::variant<bool, int64_t, double, DType, IntList, std::string> value_;
};

// A view of all attributes of one call, in the order of the op's schema. To keep them, copy them.
using Attributes = absl::Span<const Attribute>;

}  // namespace backtape

#endif  // BACKTAPE_C_CORE_ATTRIBUTE_H_

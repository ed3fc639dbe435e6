#include "c/ops/window_attributes.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"

namespace backtape::internal {

std::vector<AttributeDef> DefineWindowAttributes(const char* sizes, bool pools) {
  std::vector<AttributeDef> attributes;
  if (sizes != nullptr) attributes.emplace_back(sizes, AttributeKind::kIntList);
  if (pools) attributes.emplace_back("ksize", AttributeKind::kIntList);
  attributes.emplace_back("strides", AttributeKind::kIntList);
  attributes.emplace_back("padding", AttributeKind::kString);
  attributes.emplace_back("explicit_paddings", IntList());
  attributes.emplace_back("data_format", "NHWC");
  if (!pools) attributes.emplace_back("dilations", IntList{1, 1, 1, 1});
  return attributes;
}

std::array<Attribute, kWindowAttributes + 1> WithSizes(const Shape& sizes,
                                                       const WindowAttributes& rest) {
  return {sizes, rest[0], rest[1], rest[2], rest[3], rest[4]};
}

absl::Status RequireOutputShape(const ShapeCall& call, size_t input, const Shape& shape) {
  if (call.input(input).shape() == shape) return absl::OkStatus();
  return InvalidArgument(call.Describe(input), " must have the shape of the forward op's output, ",
                         shape.ToString());
}

IntList ForEachAxis(std::array<int64_t, 2> steps) { return {1, steps[0], steps[1], 1}; }

const char* PaddingName(Padding padding) {
  if (padding == Padding::kValid) return "VALID";
  return padding == Padding::kSame ? "SAME" : "EXPLICIT";
}

IntList Amounts(Padding padding, std::array<int64_t, 4> amounts) {
  if (padding != Padding::kExplicit && amounts == std::array<int64_t, 4>{}) return {};
  return {0, 0, amounts[0], amounts[1], amounts[2], amounts[3], 0, 0};
}

WindowAttributes WindowAttributesOf(Attributes attributes) {
  const Attributes last = attributes.last(kWindowAttributes);
  return {last[0], last[1], last[2], last[3], last[4]};
}

}  // namespace backtape::internal

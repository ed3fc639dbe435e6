#include "c/ops/plans/pooling_attributes.h"

#include <array>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"

namespace backtape::internal {

std::vector<AttributeDef> PoolingAttributes::Schema() {
  std::vector<AttributeDef> schema = WindowAttributes::Schema();
  schema.emplace(schema.begin(), "ksize", AttributeKind::kIntList,
                 "The window's size, as [1, height, width, 1], which must exceed any padding.");
  return schema;
}

std::vector<AttributeDef> PoolingAttributes::SchemaWithInputShape() {
  std::vector<AttributeDef> schema = Schema();
  schema.emplace(schema.begin(), "orig_input_shape", AttributeKind::kIntList,
                 "The shape of the images that were pooled, and of the result.");
  return schema;
}

absl::Status PoolingAttributes::Check(Attributes all) {
  BACKTAPE_RETURN_IF_ERROR(CheckWindowSteps("ksize", all.last(kCount)[0].AsIntList()));
  return WindowAttributes::Check(all.last(WindowAttributes::kCount));
}

PoolingAttributes::PoolingAttributes(Attributes all)
    : ksize(DecodeWindowSteps(all.last(kCount)[0].AsIntList())),
      window(all.last(WindowAttributes::kCount)) {}

auto PoolingAttributes::Encode() const -> std::array<Attribute, kCount> {
  return window.Encode([&](auto... shared) -> std::array<Attribute, kCount> {
    return {EncodeWindowSteps(ksize), std::move(shared)...};
  });
}

auto PoolingAttributes::EncodeWithInputShape(const Shape& input_shape) const
    -> std::array<Attribute, kCount + 1> {
  return window.Encode([&](auto... shared) -> std::array<Attribute, kCount + 1> {
    return {input_shape, EncodeWindowSteps(ksize), std::move(shared)...};
  });
}

}  // namespace backtape::internal

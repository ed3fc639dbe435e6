#include "c/ops/plans/convolution_attributes.h"

#include <array>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"

namespace backtape::internal {

std::vector<AttributeDef> ConvolutionAttributes::Schema() {
  std::vector<AttributeDef> schema = WindowAttributes::Schema();
  schema.emplace_back("dilations", IntList{1, 1, 1, 1},
                      "The distances between the filter's taps, as [1, height, width, 1].");
  return schema;
}

std::vector<AttributeDef> ConvolutionAttributes::BackwardSchema(bool gives_input) {
  std::vector<AttributeDef> schema = Schema();
  schema.emplace(schema.begin(), gives_input ? "input_sizes" : "filter_sizes",
                 AttributeKind::kIntList,
                 gives_input ? "The shape of the forward op's input, and of the result."
                             : "The shape of the forward op's filter, and of the result.");
  return schema;
}

absl::Status ConvolutionAttributes::Check(Attributes all) {
  BACKTAPE_RETURN_IF_ERROR(CheckWindowSteps("dilations", all.back().AsIntList()));
  return WindowAttributes::Check(all.last(kCount).first(WindowAttributes::kCount));
}

ConvolutionAttributes::ConvolutionAttributes(Attributes all)
    : window(all.last(kCount).first(WindowAttributes::kCount)),
      dilations(DecodeWindowSteps(all.back().AsIntList())) {}

auto ConvolutionAttributes::Encode() const -> std::array<Attribute, kCount> {
  return window.Encode([&](auto... shared) -> std::array<Attribute, kCount> {
    return {std::move(shared)..., EncodeWindowSteps(dilations)};
  });
}

auto ConvolutionAttributes::EncodeBackward(const Shape& result_shape) const
    -> std::array<Attribute, kCount + 1> {
  return window.Encode([&](auto... shared) -> std::array<Attribute, kCount + 1> {
    return {result_shape, std::move(shared)..., EncodeWindowSteps(dilations)};
  });
}

}  // namespace backtape::internal

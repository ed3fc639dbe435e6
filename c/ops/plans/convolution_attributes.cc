#include "c/ops/plans/convolution_attributes.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "c/ops/plans/choice_names.h"

namespace backtape::internal {
namespace {

Attributes WithoutResultShape(Attributes all, ConvolutionPart part) {
  return all.subspan(part == ConvolutionPart::kOutput ? 0 : 1);
}

}  // namespace

std::vector<AttributeDef> ConvolutionAttributes::Schema(ConvolutionPart part, size_t rank,
                                                        bool depthwise) {
  std::vector<AttributeDef> schema = WindowAttributes::Schema(rank);
  if (part != ConvolutionPart::kOutput) {
    const bool gives_input = part == ConvolutionPart::kInput;
    schema.emplace(schema.begin(), gives_input ? "input_sizes" : "filter_sizes",
                   AttributeKind::kIntList,
                   gives_input ? "The shape of the forward op's input, and of the result."
                               : "The shape of the forward op's filter, and of the result.");
  }
  if (!depthwise) {
    schema.push_back(
        AttributeDef("filter_format", kFilterFormatNames[0],
                     "With OUTPUTS_FIRST the filter is [output channels, input channels, taps...].")
            .OneOf(kFilterFormatNames));
  }
  return schema;
}

absl::Status ConvolutionAttributes::Check(Attributes all, ConvolutionPart part, size_t rank) {
  return WindowAttributes::Check(WithoutResultShape(all, part), rank);
}

ConvolutionAttributes::ConvolutionAttributes(Attributes all, ConvolutionPart part)
    : window(WithoutResultShape(all, part)) {
  if (WithoutResultShape(all, part).size() > WindowAttributes::kCount) {
    filter_format = DecodeChoice<FilterFormat, kFilterFormatNames>(all.back());
  }
}

auto ConvolutionAttributes::Encode(const Shape& result_shape) const -> Encoded {
  return window.Encode(SpatialWordsFor(window.rank).data_format, [&](auto... shared) -> Encoded {
    return {{result_shape, std::move(shared)..., EncodeChoice<kFilterFormatNames>(filter_format)}};
  });
}

Attributes ConvolutionAttributes::Encoded::Select(ConvolutionPart part, bool depthwise) const {
  const size_t end = all.size() - (depthwise ? 1 : 0);
  return Attributes(all.data(), end).subspan(part == ConvolutionPart::kOutput ? 1 : 0);
}

}  // namespace backtape::internal

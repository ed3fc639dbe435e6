#include "c/ops/plans/image_attributes.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/core/status_macros.h"

namespace backtape::internal {
namespace {

bool AreSpatialSides(absl::Span<const int64_t> sides) {
  return !sides.empty() && sides.size() <= kMaxImageAxes && std::ranges::min(sides) >= 1 &&
         std::ranges::max(sides) <= kMaxImageSide;
}

}  // namespace

std::vector<AttributeDef> ResamplingAttributes::Schema() {
  return {{"size", AttributeKind::kIntList, "The result's spatial axes, each from 1 to 2^24."},
          AttributeDef("method", "LINEAR",
                       "CUBIC is TensorFlow's. With `antialias`, PYTORCH_CUBIC is the same.")
              .OneOf(kResizeMethodNames),
          AttributeDef("alignment", "EDGES",
                       "What coincides: edges, the corner pixels' centres, or the first pixels'.")
              .OneOf(kPixelAlignmentNames),
          {"antialias", false, "Whether to widen the filter along each axis that shrinks."},
          {kScaleNames[2], 0.0, "Like `width_scale`, for the third spatial axis from the end."},
          {kScaleNames[1], 0.0, "Like `width_scale`, for the second spatial axis from the end."},
          {kScaleNames[0], 0.0,
           "New pixels per old one on the last spatial axis; 0 goes by the sizes."}};
}

std::vector<AttributeDef> GridSampleAttributes::Schema(size_t count) {
  std::vector<AttributeDef> schema = {
      AttributeDef("interpolation", "LINEAR", "Whether to read 1, 2 or 4 pixels along each axis.")
          .OneOf(kGridInterpolationNames),
      AttributeDef("padding", "ZEROS", "What lies outside an image.").OneOf(kGridPaddingNames),
      {"align_corners", false, "Whether -1 and 1 are the outermost pixels' centres, or edges."}};
  if (count >= kWithOrders) {
    schema.emplace_back("orders", AttributeKind::kIntList,
                        "How often to differentiate by each of a point's coordinates.");
  }
  if (count >= kWithImageShape) {
    schema.emplace_back("image_shape", AttributeKind::kIntList,
                        "The result's spatial axes, each from 1 to 2^24.");
  }
  return schema;
}

absl::Status RequireSpatialAxes(const ShapeCall& call, size_t input) {
  const Shape& shape = call.input(input).shape();
  if (shape.size() > 2 && AreSpatialSides(Sizes(shape, 1, shape.size() - 1))) {
    return absl::OkStatus();
  }
  return InvalidArgument(call.Describe(input), " must have a batch, one to three spatial axes of ",
                         "1 to ", kMaxImageSide, " pixels, and channels");
}

absl::Status RequireSides(const char* name, const IntList& sides) {
  if (AreSpatialSides(sides)) return absl::OkStatus();
  return InvalidArgument("`", name, "` is ", sides.ToString(),
                         ", but must be one to three sizes from 1 to ", kMaxImageSide);
}

Shape WithSides(const Shape& like, const IntList& sides) {
  Shape shape = {like[0]};
  for (const int64_t side : sides) shape.push_back(side);
  shape.push_back(like.back());
  return shape;
}

}  // namespace backtape::internal

// The attributes of the ops that resample images.

#ifndef BACKTAPE_C_OPS_PLANS_IMAGE_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_IMAGE_ATTRIBUTES_H_

#include <array>
#include <vector>

#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/choice_names.h"
#include "c/ops/plans/image_modes.h"

namespace backtape::internal {

inline constexpr const char* kInterpolationNames[] = {"NEAREST", "BILINEAR"};
inline constexpr const char* kFillModeNames[] = {"CONSTANT", "NEAREST", "REFLECT", "WRAP"};

// Of a projective transform, its slope or their adjoint. The last two ops have `by_x` and `by_y`.
struct ImageTransformAttributes {
  static std::vector<AttributeDef> Schema(bool has_slopes, bool is_adjoint) {
    std::vector<AttributeDef> schema = {
        {is_adjoint ? "image_shape" : "output_shape", AttributeKind::kIntList,
         "The result's height and width, each at most 2^24."},
        AttributeDef("interpolation", AttributeKind::kString,
                     "Whether to read the nearest pixel or to weigh the four around.")
            .OneOf(kInterpolationNames),
        AttributeDef("fill_mode", "CONSTANT", "What lies outside an image.").OneOf(kFillModeNames)};
    if (has_slopes) {
      schema.emplace_back("by_x", false, "Whether to differentiate by the x that a pixel reads.");
      schema.emplace_back("by_y", false, "Whether to differentiate by the y that a pixel reads.");
    }
    return schema;
  }

  // The result's height and width.
  static const IntList& SidesOf(Attributes all) { return all[0].AsIntList(); }

  explicit ImageTransformAttributes(Attributes all)
      : sampling{DecodeChoice<Interpolation, kInterpolationNames>(all[1]),
                 DecodeChoice<FillMode, kFillModeNames>(all[2]), all.size() > 3 && all[3].AsBool(),
                 all.size() > 3 && all[4].AsBool()} {}

  // An op without slopes takes only as many of these as its schema has.
  static std::array<Attribute, 5> Encode(const IntList& sides, const ImageSampling& sampling) {
    return {sides, EncodeChoice<kInterpolationNames>(sampling.interpolation),
            EncodeChoice<kFillModeNames>(sampling.fill_mode), sampling.by_x, sampling.by_y};
  }

  ImageSampling sampling;
};

// `size` comes before the two flags, except in ResizeBilinearGrad, which has an input in its place.
struct ResizeAttributes {
  static std::vector<AttributeDef> SchemaWithoutSize() {
    return {{"align_corners", false, "Whether the centres of the corner pixels coincide."},
            {"half_pixel_centers", false,
             "Whether the images' edges coincide, which excludes `align_corners`."}};
  }
  static std::vector<AttributeDef> Schema() {
    std::vector<AttributeDef> schema = SchemaWithoutSize();
    schema.emplace(schema.begin(), "size", AttributeKind::kIntList,
                   "The result's height and width, each from 1 to 2^24.");
    return schema;
  }

  static const IntList& SizeOf(Attributes all) { return all[0].AsIntList(); }

  explicit ResizeAttributes(Attributes all)
      : align_corners(all[all.size() - 2].AsBool()), half_pixel_centers(all.back().AsBool()) {}

  bool align_corners, half_pixel_centers;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_IMAGE_ATTRIBUTES_H_

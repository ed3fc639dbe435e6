// The attributes of the ops that resample images, and the checks of sizes that those ops share.

#ifndef BACKTAPE_C_OPS_PLANS_IMAGE_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_IMAGE_ATTRIBUTES_H_

#include <array>
#include <cstddef>
#include <vector>

#include "absl/status/status.h"
#include "c/core/attribute.h"
#include "c/core/shape.h"
#include "c/eager/op_def.h"
#include "c/ops/plans/choice_names.h"
#include "c/ops/plans/image_modes.h"
#include "c/ops/plans/resampling_modes.h"

namespace backtape::internal {

inline constexpr const char* kInterpolationNames[] = {"NEAREST", "BILINEAR"};
inline constexpr const char* kFillModeNames[] = {"CONSTANT", "NEAREST", "REFLECT", "WRAP"};
inline constexpr const char* kResizeMethodNames[] = {"NEAREST", "LINEAR", "CUBIC", "PYTORCH_CUBIC"};
inline constexpr const char* kPixelAlignmentNames[] = {"EDGES", "CORNERS", "FIRST"};
inline constexpr const char* kGridInterpolationNames[] = {"NEAREST", "LINEAR", "CUBIC"};
inline constexpr const char* kGridPaddingNames[] = {"ZEROS", "BORDER", "REFLECTION"};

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

  PixelAlignment alignment() const {
    if (align_corners) return PixelAlignment::kCorners;
    return half_pixel_centers ? PixelAlignment::kEdges : PixelAlignment::kFirst;
  }

  bool align_corners, half_pixel_centers;
};

// Of ResizeImages and its adjoint.
struct ResamplingAttributes {
  // From the last spatial axis backward.
  static constexpr const char* kScaleNames[] = {"width_scale", "height_scale", "depth_scale"};
  static double ScaleOf(const Resampling& how, size_t axis_from_last) {
    if (axis_from_last == 0) return how.width_scale;
    return axis_from_last == 1 ? how.height_scale : how.depth_scale;
  }

  static std::vector<AttributeDef> Schema();

  static const IntList& SizeOf(Attributes all) { return all[0].AsIntList(); }

  explicit ResamplingAttributes(Attributes all)
      : how{DecodeChoice<ResizeMethod, kResizeMethodNames>(all[1]),
            DecodeChoice<PixelAlignment, kPixelAlignmentNames>(all[2]),
            all[3].AsBool(),
            all[4].AsFloat(),
            all[5].AsFloat(),
            all[6].AsFloat()} {}

  static std::array<Attribute, 7> Encode(const IntList& size, const Resampling& how) {
    return {size,
            EncodeChoice<kResizeMethodNames>(how.method),
            EncodeChoice<kPixelAlignmentNames>(how.alignment),
            how.antialias,
            how.depth_scale,
            how.height_scale,
            how.width_scale};
  }

  Resampling how;
};

// GridSample has only the options. Its helpers have `orders` too, and the adjoint `image_shape`.
struct GridSampleAttributes {
  // How many attributes an op has.
  static constexpr size_t kOptions = 3;
  static constexpr size_t kWithOrders = 4;
  static constexpr size_t kWithImageShape = 5;

  static std::vector<AttributeDef> Schema(size_t count);

  // For GridSample, `axes` zeros.
  static IntList OrdersOf(Attributes all, size_t axes) {
    if (all.size() >= kWithOrders) return all[3].AsIntList();
    IntList zeros;
    zeros.resize(axes, 0);
    return zeros;
  }
  static const IntList& ImageShapeOf(Attributes all) { return all[4].AsIntList(); }

  explicit GridSampleAttributes(Attributes all)
      : options{DecodeChoice<GridInterpolation, kGridInterpolationNames>(all[0]),
                DecodeChoice<GridPadding, kGridPaddingNames>(all[1]), all[2].AsBool()} {}

  // An op takes only as many of these as its schema has.
  static std::array<Attribute, kWithImageShape> Encode(const GridSampleOptions& options,
                                                       const IntList& orders,
                                                       const IntList& image_shape) {
    return {EncodeChoice<kGridInterpolationNames>(options.interpolation),
            EncodeChoice<kGridPaddingNames>(options.padding), options.align_corners, orders,
            image_shape};
  }

  GridSampleOptions options;
};

// The input must be [batch, ..., channels], with one to three spatial axes that are not empty.
absl::Status RequireSpatialAxes(const ShapeCall& call, size_t input);

// Likewise for the sizes of such axes, in the attribute called `name`.
absl::Status RequireSides(const char* name, const IntList& sides);

// The first and the last size of `like`, with `sides` between them.
Shape WithSides(const Shape& like, const IntList& sides);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_IMAGE_ATTRIBUTES_H_

#include "c/ops/image_ops.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/array_ops.h"
#include "c/ops/grid_sampling.h"
#include "c/ops/plans/image_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/device_scope.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

bool AreSides(absl::Span<const int64_t> sides, int64_t least) {
  return sides.size() == 2 && std::ranges::all_of(sides, [&](int64_t side) {
           return side >= least && side <= kMaxImageSide;
         });
}

absl::Status RequireImages(const ShapeCall& call, size_t input, int64_t least_side) {
  if (call.input(input).rank() != 4) {
    return InvalidArgument(call.Describe(input),
                           " must have rank 4: batch, height, width and channels");
  }
  if (AreSides(Sizes(call.input(input).shape(), 1, 3), least_side)) return absl::OkStatus();
  return InvalidArgument(call.Describe(input), " must have a height and a width from ", least_side,
                         " to ", kMaxImageSide);
}

// Makes the output like the first input, but with the height and width in `sides`.
absl::Status SetResampledOutput(const ShapeCall& call, const char* name, const IntList& sides,
                                int64_t least_side) {
  if (!AreSides(sides, least_side)) {
    return InvalidArgument("`", name, "` is ", sides.ToString(),
                           ", but must be a height and a width from ", least_side, " to ",
                           kMaxImageSide);
  }
  const Shape& shape = call.input(0).shape();
  call.SetOutput(0, call.input(0).dtype(), {shape[0], sides[0], sides[1], shape[3]});
  return absl::OkStatus();
}

// The images that are read may be empty, and those that result may not.
absl::Status TransformShape(const ShapeCall& call, bool is_adjoint) {
  BACKTAPE_RETURN_IF_ERROR(RequireImages(call, 0, is_adjoint ? 1 : 0));
  const Shape& rows = call.input(1).shape();
  if (rows.size() != 2 || rows[1] != 8 || (rows[0] != 1 && rows[0] != call.input(0).shape()[0])) {
    return InvalidArgument(call.Describe(1), " must be one row of 8, or one for each image of ",
                           call.Describe(0));
  }
  if (call.num_inputs() == 3) BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 2, 0));
  const IntList& sides = ImageTransformAttributes::SidesOf(call.attributes());
  return is_adjoint ? SetResampledOutput(call, "image_shape", sides, 0)
                    : SetResampledOutput(call, "output_shape", sides, 1);
}

InputDef ImagesInput(DTypeSet dtypes) {
  return {.name = "images",
          .dtypes = dtypes,
          .summary = "Images, as [batch, height, width, channels]."};
}

InputDef ImageGradsInput() {
  return {
      .name = "grads", .dtypes = kFloatTypes, .summary = "The gradient of the resampled images."};
}

struct TransformForm {
  bool has_fill_value = false;
  bool has_slopes = false;
  bool is_adjoint = false;
};

const OpDef& DefineTransform(const char* name, const char* summary, TransformForm form) {
  OpSchema schema = {
      .name = name,
      .summary = summary,
      .inputs = {form.is_adjoint ? ImageGradsInput() : ImagesInput(kFloatTypes),
                 {.name = "transforms",
                  .dtypes = kFloatTypes,
                  .summary = "Rows of 8 coefficients: one for all images, or one for each."}},
      .attributes = ImageTransformAttributes::Schema(form.has_slopes, form.is_adjoint),
      .outputs = {form.has_slopes ? "output" : "transformed_images"},
      .shape_rule = [form](const ShapeCall& call) { return TransformShape(call, form.is_adjoint); },
      .kinks =
          "For `transforms`, the slope toward the input's next pixel where a coordinate is whole, "
          "and 0 where it is clamped or not finite, or with NEAREST interpolation."};
  schema.linearity = LinearIn({schema.inputs[0].name});
  schema.helper = form.has_slopes;
  if (form.has_fill_value) {
    schema.inputs.push_back({.name = "fill_value",
                             .dtypes = kFloatTypes,
                             .summary = "The scalar that lies outside an image in CONSTANT mode."});
    schema.linearity.inputs.emplace_back("fill_value");
  }
  return DefineOp(std::move(schema));
}

const OpDef& TransformV2Op() {
  static const OpDef& op = DefineTransform(
      "ImageProjectiveTransformV2", "ImageProjectiveTransformV3 with a fill value of 0.", {});
  return op;
}

const OpDef& TransformV3Op() {
  static const OpDef& op =
      DefineTransform("ImageProjectiveTransformV3",
                      "NHWC `images`, read where `transforms` sends each pixel of the output.",
                      {.has_fill_value = true});
  return op;
}

const OpDef& TransformSlopeOp() {
  static const OpDef& op =
      DefineTransform("ImageProjectiveTransformSlope",
                      "The derivative of each pixel of ImageProjectiveTransformV3 by the "
                      "coordinates that it reads.",
                      {.has_fill_value = true, .has_slopes = true});
  return op;
}

const OpDef& TransformGradOp() {
  static const OpDef& op = DefineTransform(
      "ImageProjectiveTransformGrad",
      "Adds `grads` to the pixels that a transform, or its slope, reads: the adjoint of either.",
      {.has_slopes = true, .is_adjoint = true});
  return op;
}

constexpr char kTwoAlignments[] = "`align_corners` and `half_pixel_centers` cannot both be true";

absl::Status RequireOneAlignment(const ShapeCall& call) {
  const ResizeAttributes attributes(call.attributes());
  if (!attributes.align_corners || !attributes.half_pixel_centers) return absl::OkStatus();
  return InvalidArgument(kTwoAlignments);
}

absl::Status ResizeShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireImages(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(RequireOneAlignment(call));
  return SetResampledOutput(call, "size", ResizeAttributes::SizeOf(call.attributes()), 1);
}

const OpDef& DefineResize(const char* name, const char* summary, const InputDef& input,
                          const char* output, bool helper = false) {
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {input},
                   .attributes = ResizeAttributes::Schema(),
                   .outputs = {output},
                   .shape_rule = ResizeShape,
                   .linearity = LinearIn({input.name}),
                   .helper = helper});
}

const OpDef& ResizeBilinearOp() {
  static const OpDef& op =
      DefineResize("ResizeBilinear", "NHWC `images` stretched to `size` by bilinear interpolation.",
                   ImagesInput(kFloatTypes), "resized_images");
  return op;
}

const OpDef& ResizeNearestOp() {
  static const OpDef& op = DefineResize(
      "ResizeNearestNeighbor", "NHWC `images` stretched to `size` by repeating or dropping pixels.",
      ImagesInput(kRealTypes), "resized_images");
  return op;
}

const OpDef& ResizeNearestGradOp() {
  static const OpDef& op = DefineResize(
      "ResizeNearestNeighborGrad", "The adjoint of ResizeNearestNeighbor for images of `size`.",
      ImageGradsInput(), "output", /*helper=*/true);
  return op;
}

absl::Status ResizeBilinearGradShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireImages(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(RequireImages(call, 1, 1));
  BACKTAPE_RETURN_IF_ERROR(RequireOneAlignment(call));
  const Shape& grads = call.input(0).shape();
  const Shape& original = call.input(1).shape();
  call.SetOutput(0, call.input(0).dtype(), {grads[0], original[1], original[2], grads[3]});
  return absl::OkStatus();
}

const OpDef& ResizeBilinearGradOp() {
  static const OpDef& op = DefineOp({
      .name = "ResizeBilinearGrad",
      .summary = "The adjoint of ResizeBilinear. Of `original_image`, only height and width count.",
      .inputs = {ImageGradsInput(),
                 {.name = "original_image",
                  .dtypes = kFloatTypes,
                  .summary = "Images with the result's height and width, which may be empty."}},
      .attributes = ResizeAttributes::SchemaWithoutSize(),
      .outputs = {"output"},
      .shape_rule = ResizeBilinearGradShape,
      .linearity = LinearIn({"grads"}),
      .helper = true,
  });
  return op;
}

// `before` and `after` are the shapes of the images and of their resized copies.
absl::Status CheckResizeScales(const Resampling& how, const Shape& before, const Shape& after) {
  for (size_t i = 0; i < kMaxImageAxes; ++i) {
    const double scale = ResamplingAttributes::ScaleOf(how, i);
    if (scale == 0) continue;
    const auto refuse = [&](const auto&... reason) {
      return InvalidArgument("`", ResamplingAttributes::kScaleNames[i], "` is ", scale, ", but ",
                             reason...);
    };
    if (i + 2 >= before.size()) return refuse("the images have no such axis");
    if (how.alignment == PixelAlignment::kCorners) return refuse("aligned corners fix the scale");
    const int64_t from = before[before.size() - 2 - i];
    const int64_t to = after[before.size() - 2 - i];
    // The size may have been rounded up. The bound also limits the work of a widened filter.
    if (!std::isfinite(scale) ||
        scale * static_cast<double>(from) < std::max(static_cast<double>(to - 1), 0.5)) {
      return refuse("must be finite, and large enough to make ", to, " pixels of ", from);
    }
  }
  return absl::OkStatus();
}

template <bool kIsAdjoint>
absl::Status ResizeImagesShape(const ShapeCall& call) {
  const IntList& size = ResamplingAttributes::SizeOf(call.attributes());
  const Resampling how = ResamplingAttributes(call.attributes()).how;
  const Shape& input = call.input(0).shape();
  BACKTAPE_RETURN_IF_ERROR(RequireSides("size", size));
  BACKTAPE_RETURN_IF_ERROR(RequireSpatialAxes(call, 0));
  if (size.size() + 2 != input.size()) {
    return InvalidArgument("`size` is ", size.ToString(),
                           ", but must have an entry for each spatial axis of ", call.Describe(0));
  }
  if (how.method != ResizeMethod::kNearest && !kFloatTypes.Contains(call.input(0).dtype())) {
    return InvalidArgument(call.Describe(0), " must be float32 or float64, except for NEAREST");
  }
  const Shape output = WithSides(input, size);
  call.SetOutput(0, call.input(0).dtype(), output);
  return kIsAdjoint ? CheckResizeScales(how, output, input) : CheckResizeScales(how, input, output);
}

const OpDef& ResizeImagesOp() {
  static const OpDef& op = DefineOp({
      .name = "ResizeImages",
      .summary = "Signals, images or volumes stretched to `size`, by any method.",
      .inputs = {{.name = "images",
                  .dtypes = kRealTypes,
                  .summary = "[batch, ..., channels], with one to three spatial axes."}},
      .attributes = ResamplingAttributes::Schema(),
      .outputs = {"resized_images"},
      .shape_rule = ResizeImagesShape</*kIsAdjoint=*/false>,
      .linearity = LinearIn({"images"}),
  });
  return op;
}

const OpDef& ResizeImagesGradOp() {
  static const OpDef& op = DefineOp({
      .name = "ResizeImagesGrad",
      .summary = "The adjoint of ResizeImages for images of `size`.",
      .inputs = {ImageGradsInput()},
      .attributes = ResamplingAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = ResizeImagesShape</*kIsAdjoint=*/true>,
      .linearity = LinearIn({"grads"}),
      .helper = true,
  });
  return op;
}

Tensor RunResampling(const OpDef& op, Operand images, const IntList& size, const Resampling& how) {
  return CatchOutOfMemory(
      [&] { return RunOp(op, {&images, 1}, ResamplingAttributes::Encode(size, how)); });
}

Tensor RunTransform(const OpDef& op, absl::Span<const Operand> inputs, const IntList& sides,
                    const ImageSampling& sampling) {
  return CatchOutOfMemory([&] {
    const auto attributes = ImageTransformAttributes::Encode(sides, sampling);
    return RunOp(op, inputs, Attributes(attributes.data(), op.schema().attributes.size()));
  });
}

Tensor RunResize(const OpDef& op, Operand images, const IntList& size,
                 const ResizeOptions& options) {
  return CatchOutOfMemory([&] {
    return RunOp(op, {&images, 1}, {size, options.align_corners, options.half_pixel_centers});
  });
}

}  // namespace

OpList ImageOps() {
  OpList ops = {&TransformV2Op(),     &TransformV3Op(),       &TransformSlopeOp(),
                &TransformGradOp(),   &ResizeBilinearOp(),    &ResizeBilinearGradOp(),
                &ResizeNearestOp(),   &ResizeNearestGradOp(), &ResizeImagesOp(),
                &ResizeImagesGradOp()};
  for (const OpDef* op : GridSamplingOps()) ops.push_back(op);
  return ops;
}

Tensor SampleImages(Operand images, Operand transforms, Operand fill_value,
                    const IntList& output_shape, const ImageSampling& sampling) {
  return RunTransform(sampling.by_x || sampling.by_y ? TransformSlopeOp() : TransformV3Op(),
                      {std::move(images), std::move(transforms), std::move(fill_value)},
                      output_shape, sampling);
}

Tensor ScatterImages(Operand grads, Operand transforms, const IntList& image_shape,
                     const ImageSampling& sampling) {
  return RunTransform(TransformGradOp(), {std::move(grads), std::move(transforms)}, image_shape,
                      sampling);
}

Tensor ResizeBilinearGrad(Operand grads, const IntList& size, const ResizeOptions& options) {
  // An empty stand-in, so that no tape has to keep the images.
  const DeviceScope beside(grads.tensor().device());
  return RunOp(ResizeBilinearGradOp(), {std::move(grads), Zeros({0, size[0], size[1], 0})},
               {options.align_corners, options.half_pixel_centers});
}

Tensor ResizeNearestNeighborGrad(Operand grads, const IntList& size, const ResizeOptions& options) {
  return RunResize(ResizeNearestGradOp(), std::move(grads), size, options);
}

Tensor ResizeImagesGrad(Operand grads, const IntList& size, const Resampling& how) {
  return RunResampling(ResizeImagesGradOp(), std::move(grads), size, how);
}

}  // namespace internal

Tensor ImageProjectiveTransformV3(Operand images, Operand transforms, const IntList& output_shape,
                                  Operand fill_value, Interpolation interpolation,
                                  FillMode fill_mode) {
  return internal::SampleImages(std::move(images), std::move(transforms), std::move(fill_value),
                                output_shape, {interpolation, fill_mode});
}

Tensor ImageProjectiveTransformV2(Operand images, Operand transforms, const IntList& output_shape,
                                  Interpolation interpolation, FillMode fill_mode) {
  return internal::RunTransform(internal::TransformV2Op(),
                                {std::move(images), std::move(transforms)}, output_shape,
                                {interpolation, fill_mode});
}

Tensor ResizeBilinear(Operand images, const IntList& size, const ResizeOptions& options) {
  return internal::RunResize(internal::ResizeBilinearOp(), std::move(images), size, options);
}

Tensor ResizeNearestNeighbor(Operand images, const IntList& size, const ResizeOptions& options) {
  return internal::RunResize(internal::ResizeNearestOp(), std::move(images), size, options);
}

Tensor ResizeBicubic(Operand images, const IntList& size, const ResizeOptions& options) {
  if (options.align_corners && options.half_pixel_centers) {
    return Tensor(internal::InvalidArgument("ResizeBicubic: ", internal::kTwoAlignments));
  }
  if (options.half_pixel_centers) {
    return ResizeImages(std::move(images), size, {.method = ResizeMethod::kCubic});
  }
  return ResizeImages(
      std::move(images), size,
      {.method = ResizeMethod::kPyTorchCubic,
       .alignment = options.align_corners ? PixelAlignment::kCorners : PixelAlignment::kFirst});
}

Tensor ResizeImages(Operand images, const IntList& size, const Resampling& how) {
  return internal::RunResampling(internal::ResizeImagesOp(), std::move(images), size, how);
}

}  // namespace backtape

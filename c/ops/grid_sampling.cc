#include "c/ops/grid_sampling.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"
#include "c/ops/image_ops.h"
#include "c/ops/plans/image_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

// Checks the grid, which is the second input, and `orders`, for images with so many spatial axes.
absl::Status CheckGrid(const ShapeCall& call, size_t axes) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  const Shape& grid = call.input(1).shape();
  const Shape& first = call.input(0).shape();
  if (grid.size() < 2 || first.empty() || grid[0] != first[0] ||
      !std::cmp_equal(grid.back(), axes)) {
    return InvalidArgument(call.Describe(1), " must start with the batch of ", call.Describe(0),
                           ", and end with a coordinate for each of the images' ", axes,
                           " spatial axes");
  }
  const IntList orders = GridSampleAttributes::OrdersOf(call.attributes(), axes);
  if (orders.size() != axes || std::ranges::min(orders) < 0) {
    return InvalidArgument("`orders` is ", orders.ToString(),
                           ", but must have a number from 0 up for each coordinate");
  }
  return absl::OkStatus();
}

Shape SampledShape(const ShapeCall& call, int64_t channels) {
  Shape shape = call.input(1).shape();
  shape[shape.size() - 1] = channels;
  return shape;
}

absl::Status RequireSampled(const ShapeCall& call, size_t grads, int64_t channels) {
  const Shape shape = SampledShape(call, channels);
  if (call.input(grads).shape() == shape) return absl::OkStatus();
  return InvalidArgument(call.Describe(grads), " must have the shape of the samples, ",
                         shape.ToString());
}

absl::Status GridSampleShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(RequireSpatialAxes(call, 0));
  const Shape& images = call.input(0).shape();
  BACKTAPE_RETURN_IF_ERROR(CheckGrid(call, images.size() - 2));
  call.SetOutput(0, call.input(0).dtype(), SampledShape(call, images.back()));
  return absl::OkStatus();
}

absl::Status GridSampleGradShape(const ShapeCall& call) {
  const IntList& sides = GridSampleAttributes::ImageShapeOf(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(RequireSides("image_shape", sides));
  BACKTAPE_RETURN_IF_ERROR(CheckGrid(call, sides.size()));
  const Shape& grads = call.input(0).shape();
  BACKTAPE_RETURN_IF_ERROR(RequireSampled(call, 0, grads.back()));
  call.SetOutput(0, call.input(0).dtype(), WithSides(grads, sides));
  return absl::OkStatus();
}

absl::Status GridSampleGridGradShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(GridSampleShape(call));
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 2));
  BACKTAPE_RETURN_IF_ERROR(RequireSampled(call, 2, call.input(0).shape().back()));
  call.SetOutput(0, call.input(0).dtype(), call.input(1).shape());
  return absl::OkStatus();
}

InputDef SampledImagesInput() {
  return {.name = "images",
          .dtypes = kFloatTypes,
          .summary = "[batch, ..., channels], with one to three spatial axes."};
}

InputDef SampleGradsInput() {
  return {.name = "grads", .dtypes = kFloatTypes, .summary = "The gradient of the samples."};
}

// `others` are the inputs before and after the grid, in each of which the op is linear.
const OpDef& DefineGridOp(const char* name, const char* summary, std::vector<InputDef> others,
                          size_t num_attributes, ShapeRule shape_rule) {
  OpSchema schema = {
      .name = name,
      .summary = summary,
      .inputs = std::move(others),
      .attributes = GridSampleAttributes::Schema(num_attributes),
      .outputs = {"output"},
      .shape_rule = std::move(shape_rule),
      .kinks =
          "For `grid`, the slope toward the next pixel at a pixel's centre, and 0 where a "
          "coordinate is clamped or reads nothing, or with NEAREST interpolation.",
      .helper = num_attributes > GridSampleAttributes::kOptions};
  for (const InputDef& input : schema.inputs) schema.linearity.inputs.push_back(input.name);
  schema.linearity.in_each_alone = schema.inputs.size() > 1;
  schema.inputs.insert(
      schema.inputs.begin() + 1,
      {.name = "grid",
       .dtypes = kFloatTypes,
       .summary = "[batch, ..., coordinates]: points (x, y, z), in which -1 to 1 spans an image."});
  return DefineOp(std::move(schema));
}

const OpDef& GridSampleOp() {
  static const OpDef& op =
      DefineGridOp("GridSample", "Each of `images`, read at its own points of `grid`.",
                   {SampledImagesInput()}, GridSampleAttributes::kOptions, GridSampleShape);
  return op;
}

const OpDef& GridSampleSlopeOp() {
  static const OpDef& op = DefineGridOp(
      "GridSampleSlope", "A derivative of each sample of GridSample by its point's coordinates.",
      {SampledImagesInput()}, GridSampleAttributes::kWithOrders, GridSampleShape);
  return op;
}

const OpDef& GridSampleGradOp() {
  static const OpDef& op = DefineGridOp(
      "GridSampleGrad", "Adds `grads` to the pixels that GridSampleSlope reads: its adjoint.",
      {SampleGradsInput()}, GridSampleAttributes::kWithImageShape, GridSampleGradShape);
  return op;
}

const OpDef& GridSampleGridGradOp() {
  static const OpDef& op =
      DefineGridOp("GridSampleGridGrad", "The gradient of GridSampleSlope by `grid`.",
                   {SampledImagesInput(), SampleGradsInput()}, GridSampleAttributes::kWithOrders,
                   GridSampleGridGradShape);
  return op;
}

Tensor RunGridOp(const OpDef& op, absl::Span<const Operand> inputs,
                 const GridSampleOptions& options, const IntList& orders = {},
                 const IntList& image_shape = {}) {
  return CatchOutOfMemory([&] {
    const auto attributes = GridSampleAttributes::Encode(options, orders, image_shape);
    return RunOp(op, inputs, Attributes(attributes.data(), op.schema().attributes.size()));
  });
}

}  // namespace

OpList GridSamplingOps() {
  return {&GridSampleOp(), &GridSampleSlopeOp(), &GridSampleGradOp(), &GridSampleGridGradOp()};
}

Tensor GridSampleSlope(Operand images, Operand grid, const GridSampleOptions& options,
                       const IntList& orders) {
  return RunGridOp(GridSampleSlopeOp(), {std::move(images), std::move(grid)}, options, orders);
}

Tensor GridSampleGrad(Operand grads, Operand grid, const GridSampleOptions& options,
                      const IntList& orders, const IntList& image_shape) {
  return RunGridOp(GridSampleGradOp(), {std::move(grads), std::move(grid)}, options, orders,
                   image_shape);
}

Tensor GridSampleGridGrad(Operand images, Operand grid, Operand grads,
                          const GridSampleOptions& options, const IntList& orders) {
  return RunGridOp(GridSampleGridGradOp(), {std::move(images), std::move(grid), std::move(grads)},
                   options, orders);
}

}  // namespace internal

Tensor GridSample(Operand images, Operand grid, const GridSampleOptions& options) {
  return internal::RunGridOp(internal::GridSampleOp(), {std::move(images), std::move(grid)},
                             options);
}

}  // namespace backtape

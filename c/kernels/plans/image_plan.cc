#include "c/kernels/plans/image_plan.h"

#include "c/eager/kernel_registry.h"
#include "c/ops/plans/image_attributes.h"

namespace backtape::internal {
namespace {

ImageWarp Between(const KernelCall& call, const Shape& images, const Shape& output) {
  ImageSampling sampling = ImageTransformAttributes(call.attributes()).sampling;
  // An image without pixels has no edge to repeat.
  if (images[1] == 0 || images[2] == 0) sampling.fill_mode = FillMode::kConstant;
  return {.batch = images[0],
          .height = images[1],
          .width = images[2],
          .channels = images[3],
          .output_height = output[1],
          .output_width = output[2],
          .sampling = sampling,
          .transforms = call.input_data<void>(1),
          .has_wide_transforms = call.input(1).dtype() == DType::kFloat64,
          .shares_transform = call.input(1).shape()[0] == 1};
}

}  // namespace

ImageWarp ImageWarp::OfSampling(const KernelCall& call) {
  return Between(call, call.input(0).shape(), call.output(0).shape());
}

ImageWarp ImageWarp::OfScattering(const KernelCall& call) {
  return Between(call, call.output(0).shape(), call.input(0).shape());
}

}  // namespace backtape::internal

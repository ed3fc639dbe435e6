// The rules of the image family.
//
// Sampling is linear in the images and the fill value, and scattering is its adjoint. By the
// coordinates, the derivative of either is the same op with one more slope. So these rules lead
// only to each other, at any order.

#include "c/experimental/gradients/image_grad.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/grid_sampling.h"
#include "c/ops/image_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/plans/image_attributes.h"
#include "c/ops/position_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/tensor/device_scope.h"
#include "c/tensor/whole_list.h"

namespace backtape {
namespace {

using internal::ImageSampling;
using internal::ImageTransformAttributes;
using internal::SampleImages;
using internal::ScatterImages;

IntList SidesOf(const Shape& images) {
  return IntList(internal::Sizes(images, 1, images.size() - 1));
}

// The gradient of `transforms`, from `g`: that of the coordinates that each pixel reads, as
// [rows, 2, height, width].
Tensor ThroughProjection(const Tensor& transforms, const Tensor& g) {
  const DeviceScope beside(transforms.device());
  const auto positions = [&](int64_t count) {
    return Cast(Range(int64_t{0}, count), transforms.dtype());
  };
  const Tensor x = positions(g.size(3));
  const Tensor y = positions(g.size(2));
  // Rounded as the kernels round, and so finite for the same pixels.
  const std::vector<Tensor> columns =
      internal::WholeList(Split(ExpandDims(internal::TransformMatrices(transforms), 2), 3, 3));
  const std::vector<Tensor> parts = internal::WholeList(
      SplitV(columns[0] * x + columns[1] * ExpandDims(y, 1) + columns[2], {2, 1}, 1));
  const Tensor is_read = All(IsFinite(parts[0] / parts[1]), 1, /*keep_dims=*/true);
  const Tensor k = SelectV2(is_read, parts[1], 1);
  const Tensor coordinates = SelectV2(is_read, parts[0], 0) / k;

  const Tensor by_numerators = g / k;
  const Tensor by_parts =
      ConcatV2({by_numerators, -Sum(by_numerators * coordinates, 1, /*keep_dims=*/true)}, 1);
  const Tensor by_column = Sum(by_parts, 2);
  return internal::TransformRows(
      Pack({Sum(by_column * x, 2), Sum(Sum(by_parts, 3) * y, 2), Sum(by_column, 2)}, 2));
}

// The gradient by `transforms` of the sum of `g` times the sampled images.
Tensor TransformsGradient(const Tensor& images, const Tensor& transforms, const Tensor& fill_value,
                          const ImageSampling& sampling, const Tensor& g) {
  if (sampling.by_x && sampling.by_y) return {};
  if (sampling.interpolation == Interpolation::kNearest) {
    return internal::ZerosBeside(*transforms.handle());
  }
  const auto along = [&](bool ImageSampling::* axis) -> Tensor {
    if (sampling.*axis) return {};
    ImageSampling steeper = sampling;
    steeper.*axis = true;
    const Tensor slopes = SampleImages(images, transforms, fill_value, SidesOf(g.shape()), steeper);
    return Cast(internal::SumToShape(Sum(MulNoNan(g, slopes), 3),
                                     {transforms.size(0), g.size(1), g.size(2)}),
                transforms.dtype());
  };
  const Tensor by_x = along(&ImageSampling::by_x);
  const Tensor by_y = along(&ImageSampling::by_y);
  const Tensor by_coordinates =
      Pack({by_x.is_null() ? ZerosLike(by_y) : by_x, by_y.is_null() ? ZerosLike(by_x) : by_y}, 1);
  return by_coordinates.ok() ? ThroughProjection(transforms, by_coordinates) : by_coordinates;
}

Tensor NoFill() { return internal::HostScalar(0.0F); }

auto ImagesRule(const ForwardOperation& op) {
  return [transforms = SavedInput(op, 1), sides = SidesOf(op.inputs[0]->shape()),
          sampling = ImageTransformAttributes(op.attrs).sampling](Tensor g) {
    return ScatterImages(std::move(g), transforms, sides, sampling);
  };
}

auto TransformsRule(const ForwardOperation& op) {
  return [images = SavedInput(op, 0), transforms = SavedInput(op, 1), fill = SavedInput(op, 2),
          sampling = ImageTransformAttributes(op.attrs).sampling](const Tensor& g) {
    return TransformsGradient(images, transforms, fill.is_null() ? NoFill() : fill, sampling, g);
  };
}

// Black images with a fill value of 1 give the weight that the fill value has in each pixel.
auto FillValueRule(const ForwardOperation& op) {
  return [transforms = SavedInput(op, 1), sides = SidesOf(op.inputs[0]->shape()),
          dtype = op.inputs[2]->dtype(),
          sampling = ImageTransformAttributes(op.attrs).sampling](const Tensor& g) {
    const DeviceScope beside(g.device());
    const Tensor black = Zeros({transforms.size(0), sides[0], sides[1], 1}, g.dtype());
    const Tensor weights = SampleImages(black, transforms, 1, SidesOf(g.shape()), sampling);
    return Cast(Sum(MulNoNan(g, weights)), dtype);
  };
}

GradientFunction* TransformGradRegisterer(const ForwardOperation& op) {
  const ImageSampling sampling = ImageTransformAttributes(op.attrs).sampling;
  return MakeGradient(
      op,
      [transforms = SavedInput(op, 1), sides = SidesOf(op.inputs[0]->shape()), sampling](Tensor g) {
        return SampleImages(std::move(g), transforms, 0, sides, sampling);
      },
      [grads = SavedInput(op, 0), transforms = SavedInput(op, 1), sampling](const Tensor& g) {
        return TransformsGradient(g, transforms, NoFill(), sampling, grads);
      });
}

// Resizes the gradient back with `partner`.
auto ResizeRule(const ForwardOperation& op,
                Tensor (*partner)(Operand, const IntList&, const ResizeOptions&)) {
  const internal::ResizeAttributes attributes(op.attrs);
  return [partner, sides = SidesOf(op.inputs[0]->shape()),
          options = ResizeOptions{attributes.align_corners, attributes.half_pixel_centers}](
             Tensor g) { return partner(std::move(g), sides, options); };
}

GradientFunction* ResizeBilinearGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, ResizeRule(op, ResizeBilinear), kNoGradient);
}

GradientFunction* ResizeNearestNeighborGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, ResizeRule(op, ResizeNearestNeighbor));
}

template <Tensor (*kPartner)(Operand, const IntList&, const Resampling&)>
GradientFunction* ResamplingRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [sides = SidesOf(op.inputs[0]->shape()),
                           how = internal::ResamplingAttributes(op.attrs).how](Tensor g) {
    return kPartner(std::move(g), sides, how);
  });
}

// The four ops of grid sampling are all derivatives of one sum, of gradients times samples. This
// gives that sum's gradient by each of its three arguments.
struct SavedGrid {
  explicit SavedGrid(const ForwardOperation& op)
      : grid(SavedInput(op, 1)),
        options(internal::GridSampleAttributes(op.attrs).options),
        orders(internal::GridSampleAttributes::OrdersOf(op.attrs, grid.shape().back())) {}

  Tensor ByGrads(Tensor images) const {
    return internal::GridSampleSlope(std::move(images), grid, options, orders);
  }
  Tensor ByImages(Tensor grads, const IntList& sides) const {
    return internal::GridSampleGrad(std::move(grads), grid, options, orders, sides);
  }
  Tensor ByGrid(Tensor images, Tensor grads) const {
    return internal::GridSampleGridGrad(std::move(images), grid, std::move(grads), options, orders);
  }

  // Adds up `term(steeper, part)` over the coordinates, where `steeper` is this with one more
  // derivative by that coordinate, and `part` is that coordinate's part of `g`.
  Tensor SumOverCoordinates(const Tensor& g,
                            absl::FunctionRef<Tensor(const SavedGrid&, const Tensor&)> term) const {
    const std::vector<Tensor> parts = internal::WholeList(Split(g, std::ssize(orders), -1));
    Tensor sum;
    for (size_t axis = 0; axis < orders.size(); ++axis) {
      SavedGrid steeper = *this;
      steeper.orders[axis] = std::min(orders[axis], internal::kVanishingGridOrder) + 1;
      sum = internal::AddGradients(std::move(sum), term(steeper, parts[axis]));
    }
    return sum;
  }

  Tensor grid;
  GridSampleOptions options;
  IntList orders;
};

GradientFunction* GridSampleRegisterer(const ForwardOperation& op) {
  const SavedGrid saved(op);
  return MakeGradient(
      op,
      [saved, sides = SidesOf(op.inputs[0]->shape())](Tensor g) {
        return saved.ByImages(std::move(g), sides);
      },
      [saved, images = SavedInput(op, 0)](Tensor g) { return saved.ByGrid(images, std::move(g)); });
}

GradientFunction* GridSampleGradRegisterer(const ForwardOperation& op) {
  const SavedGrid saved(op);
  return MakeGradient(
      op, [saved](Tensor g) { return saved.ByGrads(std::move(g)); },
      [saved, grads = SavedInput(op, 0)](Tensor g) { return saved.ByGrid(std::move(g), grads); });
}

GradientFunction* GridSampleGridGradRegisterer(const ForwardOperation& op) {
  const SavedGrid saved(op);
  const Tensor images = SavedInput(op, 0);
  const Tensor grads = SavedInput(op, 2);
  return MakeGradient(
      op,
      [saved, grads, sides = SidesOf(images.shape())](const Tensor& g) {
        return saved.SumOverCoordinates(g, [&](const SavedGrid& steeper, const Tensor& part) {
          return steeper.ByImages(grads * part, sides);
        });
      },
      [saved, images, grads](const Tensor& g) {
        return saved.SumOverCoordinates(g, [&](const SavedGrid& steeper, const Tensor& part) {
          return steeper.ByGrid(images, grads * part);
        });
      },
      [saved, images](const Tensor& g) {
        return saved.SumOverCoordinates(g, [&](const SavedGrid& steeper, const Tensor& part) {
          return steeper.ByGrads(images) * part;
        });
      });
}

}  // namespace

GradientFunction* ImageProjectiveTransformV2Registerer(const ForwardOperation& op) {
  return MakeGradient(op, ImagesRule(op), TransformsRule(op));
}

GradientFunction* ImageProjectiveTransformV3Registerer(const ForwardOperation& op) {
  return MakeGradient(op, ImagesRule(op), TransformsRule(op), FillValueRule(op));
}

GradientFunction* ResizeBilinearRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, ResizeRule(op, internal::ResizeBilinearGrad));
}

GradientFunction* ResizeNearestNeighborRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, ResizeRule(op, internal::ResizeNearestNeighborGrad));
}

absl::Status internal::RegisterImageGradients(GradientRegistry* registry) {
  return RegisterRows(
      registry, {
                    {"GridSample", GridSampleRegisterer},
                    {"GridSampleGrad", GridSampleGradRegisterer},
                    {"GridSampleGridGrad", GridSampleGridGradRegisterer},
                    {"GridSampleSlope", GridSampleRegisterer},
                    {"ImageProjectiveTransformGrad", TransformGradRegisterer},
                    {"ImageProjectiveTransformSlope", ImageProjectiveTransformV3Registerer},
                    {"ImageProjectiveTransformV2", ImageProjectiveTransformV2Registerer},
                    {"ImageProjectiveTransformV3", ImageProjectiveTransformV3Registerer},
                    {"ResizeBilinear", ResizeBilinearRegisterer, kAllInputs},
                    {"ResizeBilinearGrad", ResizeBilinearGradRegisterer, kAllInputs},
                    {"ResizeImages", ResamplingRegisterer<ResizeImagesGrad>, kAllInputs},
                    {"ResizeImagesGrad", ResamplingRegisterer<ResizeImages>, kAllInputs},
                    {"ResizeNearestNeighbor", ResizeNearestNeighborRegisterer, kAllInputs},
                    {"ResizeNearestNeighborGrad", ResizeNearestNeighborGradRegisterer, kAllInputs},
                });
}

}  // namespace backtape

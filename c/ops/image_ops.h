// Ops that resample batches of images, whose axes are [batch, height, width, channels].
// `ResizeImages` and `GridSample` also take signals and volumes, with one or three spatial axes.
//
//   Tensor turned = ImageProjectiveTransformV2(images, RotationTransforms(angles, 28, 28),
//                                              {28, 28}, Interpolation::kBilinear);
//
// A transform is a row `a0 a1 a2 b0 b1 b2 c0 c1`. With it, output pixel (x, y) reads the input at
// ((a0 x + a1 y + a2) / k, (b0 x + b1 y + b2) / k), where k = c0 x + c1 y + 1. docs/images.md has
// the details.

#ifndef BACKTAPE_C_OPS_IMAGE_OPS_H_
#define BACKTAPE_C_OPS_IMAGE_OPS_H_

#include <cstdint>

#include "c/core/shape.h"
#include "c/ops/plans/image_modes.h"       // IWYU pragma: export
#include "c/ops/plans/resampling_modes.h"  // IWYU pragma: export
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// `images` resampled to `output_shape`, which is {height, width}. `transforms` has one row for all
// images or one for each, and coordinates are computed in its dtype. A pixel whose coordinates are
// not finite is the scalar `fill_value` in every mode; for V2 that is 0.
Tensor ImageProjectiveTransformV3(Operand images, Operand transforms, const IntList& output_shape,
                                  Operand fill_value, Interpolation interpolation,
                                  FillMode fill_mode = FillMode::kConstant);
Tensor ImageProjectiveTransformV2(Operand images, Operand transforms, const IntList& output_shape,
                                  Interpolation interpolation,
                                  FillMode fill_mode = FillMode::kConstant);

// These four give rows of transforms, and are differentiable.

// Turns images of this size anticlockwise about their centre. `angles` is a scalar or a vector, in
// radians.
Tensor RotationTransforms(Operand angles, int64_t height, int64_t width);

// Moves images right and down. `shifts` is one pair (x, y) or a matrix of them, in pixels.
Tensor ShiftTransforms(Operand shifts);

// Magnifies images of this size about their centre. `factors` is one pair (x, y) or a matrix of
// them.
Tensor ScalingTransforms(Operand factors, int64_t height, int64_t width);

// Does to images what `first` and then `second` would. One row goes with any number of them.
Tensor ComposeTransforms(Operand first, Operand second);

// How the pixels of two sizes line up. With neither, the first pixels' centres coincide.
struct ResizeOptions {
  // The centres of the first pixels coincide, and those of the last.
  bool align_corners = false;
  // The images' edges coincide. It excludes `align_corners`.
  bool half_pixel_centers = false;
};

// `images` stretched to `size`, which is {height, width}, in their own dtype.
Tensor ResizeBilinear(Operand images, const IntList& size, const ResizeOptions& options = {});
Tensor ResizeNearestNeighbor(Operand images, const IntList& size,
                             const ResizeOptions& options = {});

// As TensorFlow's op: its cubic is kCubic with `half_pixel_centers`, and otherwise kPyTorchCubic.
Tensor ResizeBicubic(Operand images, const IntList& size, const ResizeOptions& options = {});

// The general form of those three. `size` has an entry for each spatial axis. Only kNearest takes
// integers.
//
//   Tensor small = ResizeImages(images, {64, 64}, {.method = ResizeMethod::kCubic, .antialias =
//   true});
Tensor ResizeImages(Operand images, const IntList& size, const Resampling& how = {});

// Reads each image at its own points. `grid` is [batch, ..., coordinates], in the images' dtype,
// and the result is [batch, ..., channels]. A point is (x), (x, y) or (x, y, z), where x goes along
// the last spatial axis, and -1 to 1 spans the image. A point with a NaN reads 0, and so does one
// with an infinity unless the padding is kBorder.
Tensor GridSample(Operand images, Operand grid, const GridSampleOptions& options = {});

namespace internal {

// The transform, or its derivative by the coordinates that `sampling` names; and the adjoint of
// either, for a fill value of 0.
Tensor SampleImages(Operand images, Operand transforms, Operand fill_value,
                    const IntList& output_shape, const ImageSampling& sampling);
Tensor ScatterImages(Operand grads, Operand transforms, const IntList& image_shape,
                     const ImageSampling& sampling);

// The adjoints of resizing images whose spatial axes have `size`.
Tensor ResizeBilinearGrad(Operand grads, const IntList& size, const ResizeOptions& options);
Tensor ResizeNearestNeighborGrad(Operand grads, const IntList& size, const ResizeOptions& options);
Tensor ResizeImagesGrad(Operand grads, const IntList& size, const Resampling& how);

// Rows of transforms as [rows, 3, 3] matrices, and the first eight entries of those as rows.
Tensor TransformMatrices(const Tensor& transforms);
Tensor TransformRows(const Tensor& matrices);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_IMAGE_OPS_H_

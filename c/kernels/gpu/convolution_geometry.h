// The index arithmetic that all the bodies of convolutions share.

#ifndef BACKTAPE_C_KERNELS_GPU_CONVOLUTION_GEOMETRY_H_
#define BACKTAPE_C_KERNELS_GPU_CONVOLUTION_GEOMETRY_H_

#include <cstdint>

#include "c/kernels/gpu/pixel_grid.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/build.h"
#include "c/ops/plans/convolution_plan.h"
#include "c/ops/plans/sliding_window.h"

namespace backtape::internal::BACKTAPE_BUILD {

struct ConvolutionGeometry {
  explicit ConvolutionGeometry(const ConvolutionPlan& plan)
      : planes(plan.window.axes[0]),
        rows(plan.window.axes[1]),
        columns(plan.window.axes[2]),
        input_grid(plan.window, &WindowAxis::input),
        output_grid(plan.window, &WindowAxis::output),
        tap_grid(plan.window, &WindowAxis::taps),
        plane_stride(planes.stride),
        row_stride(rows.stride),
        column_stride(columns.stride),
        taps(plan.taps()),
        group_inputs(plan.group_inputs),
        group_outputs(plan.group_outputs),
        inputs(plan.inputs()),
        outputs(plan.outputs()),
        patch(taps * plan.inputs()) {}

  // The number of the input pixel under a tap of an output pixel, or -1 for padding.
  BACKTAPE_HOST_DEVICE int64_t Under(Pixel output, Pixel tap) const {
    const int64_t z = output.z * planes.stride + tap.z * planes.dilation - planes.padding;
    const int64_t y = output.y * rows.stride + tap.y * rows.dilation - rows.padding;
    const int64_t x = output.x * columns.stride + tap.x * columns.dilation - columns.padding;
    if ((z | y | x) < 0 || z >= planes.input || y >= rows.input || x >= columns.input) return -1;
    return input_grid.NumberOf({output.image, z, y, x});
  }

  // Calls `visit(number, tap)` for each output pixel that has a tap over `input`.
  template <typename Visit>
  BACKTAPE_HOST_DEVICE void ForEachReader(Pixel input, Visit& visit) const {
    for (int64_t k = 0; k < planes.taps; ++k) {
      const int64_t z = Reader(planes, plane_stride, input.z, k);
      if (z < 0) continue;
      for (int64_t i = 0; i < rows.taps; ++i) {
        const int64_t y = Reader(rows, row_stride, input.y, i);
        if (y < 0) continue;
        for (int64_t j = 0; j < columns.taps; ++j) {
          const int64_t x = Reader(columns, column_stride, input.x, j);
          if (x < 0) continue;
          visit(output_grid.NumberOf({input.image, z, y, x}), tap_grid.NumberOf({0, k, i, j}));
        }
      }
    }
  }

  // The output along one axis whose `tap` is over `input`, or -1.
  BACKTAPE_HOST_DEVICE static int64_t Reader(const WindowAxis& axis, const Divisor& stride,
                                             int64_t input, int64_t tap) {
    const int64_t start = input + axis.padding - tap * axis.dilation;
    if (start < 0) return -1;
    const Divisor::Result split = stride.Divide(start);
    return split.remainder == 0 && split.quotient < axis.output ? split.quotient : -1;
  }

  WindowAxis planes, rows, columns;
  PixelGrid input_grid, output_grid, tap_grid;
  Divisor plane_stride, row_stride, column_stride;
  int64_t taps;
  Divisor group_inputs, group_outputs, inputs, outputs;
  // A pixel's patches are [group, tap, channel], and have this many elements.
  Divisor patch;
};

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_CONVOLUTION_GEOMETRY_H_

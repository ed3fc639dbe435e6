// One call of a resize or of its adjoint, as its kernels see it. Along each axis a resize is a
// sparse matrix, which is made on the host. The adjoint applies the transpose of that very matrix,
// and so needs no scatter.

#ifndef BACKTAPE_C_KERNELS_PLANS_RESIZE_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_RESIZE_PLAN_H_

#include <cstddef>
#include <cstdint>

#include "c/core/host_allocator.h"
#include "c/core/shape.h"
#include "c/eager/kernel_registry.h"
#include "c/ops/plans/resampling_modes.h"

namespace backtape::internal {

// `weight` times pixel `from`.
template <typename T>
struct ResizeTerm {
  int32_t from;
  T weight;
};

// Pixel i of the result is the sum of the terms from `starts[i]` up to `starts[i + 1]`. No weight
// is 0.
struct ResizeMatrix {
  PooledVector<ResizeTerm<double>> terms;
  PooledVector<int32_t> starts;
};

// An `axis` is a spatial one of the call's first input, and so is at least 1.
class ResizePlan {
 public:
  ResizePlan(const KernelCall& call, const Resampling& how, bool is_adjoint);

  // From the call's input to its output.
  ResizeMatrix MatrixOf(size_t axis) const;

  // The old pixel that kNearest copies to a new one.
  int64_t Nearest(size_t axis, int64_t position) const;

 private:
  // The old pixels per new one.
  template <typename T>
  T Step(size_t axis) const;

  // How far into the old pixels a new one lies. With kEdges, that is from the edge.
  template <typename T>
  T Scaled(size_t axis, int64_t position) const;

  void AddTerms(size_t axis, int64_t position, PooledVector<ResizeTerm<double>>& terms) const;

  // Of the images before and after the resize.
  const Shape& old_shape_;
  const Shape& new_shape_;
  const Resampling how_;
  const bool is_adjoint_;
  // Whether places are computed in float32, as they are for images of that dtype.
  const bool is_narrow_;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_RESIZE_PLAN_H_

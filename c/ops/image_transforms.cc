// The functions of image_ops.h that build transforms. They are written in other ops.

#include <cstdint>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/image_ops.h"
#include "c/ops/indexing.h"
#include "c/ops/join_ops.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/slice_ops.h"
#include "c/tensor/whole_list.h"

namespace backtape {
namespace {

using internal::CatchOutOfMemory;
using internal::InvalidArgument;

// An argument that is one floating item of shape `item` or a list of them, as a list.
Tensor AsList(const char* function, const char* name, Operand argument, const Shape& item) {
  // A plain number would stay on the host, and so would the rows that are made of it.
  Tensor x = argument.is_number() ? Fill({}, std::move(argument)) : std::move(argument).ToTensor();
  if (!x.ok()) return Tensor(x.status());
  if (kFloatTypes.Contains(x.dtype())) {
    if (x.shape() == item) return ExpandDims(std::move(x), 0);
    if (x.rank() > 0 && Shape(internal::Sizes(x.shape(), 1)) == item) return x;
  }
  return Tensor(InvalidArgument(function, ": `", name, "` (", DTypeName(x.dtype()),
                                x.shape().ToString(), ") must be floating and have shape ",
                                item.ToString(), ", with or without a batch axis before that"));
}

// The transforms that keep the centre in place, and whose linear part is [[xx, xy], [yx, yy]].
Tensor AboutCentre(const char* function, const Tensor& xx, const Tensor& xy, const Tensor& yx,
                   const Tensor& yy, int64_t height, int64_t width) {
  if (height < 1 || width < 1) {
    return Tensor(InvalidArgument(function, ": `height` is ", height, " and `width` is ", width,
                                  ", but both must be positive"));
  }
  const double x = static_cast<double>(width - 1) / 2;
  const double y = static_cast<double>(height - 1) / 2;
  const Tensor zero = ZerosLike(xx);
  return Pack({xx, xy, x - (xx * x + xy * y), yx, yy, y - (yx * x + yy * y), zero, zero}, 1);
}

}  // namespace

Tensor internal::TransformMatrices(const Tensor& transforms) {
  return Reshape(PadV2(transforms, {{0, 0}, {0, 1}}, 1), {transforms.size(0), 3, 3});
}

Tensor internal::TransformRows(const Tensor& matrices) {
  return Slice(Reshape(matrices, {matrices.size(0), 9}), {0, 0}, {-1, 8});
}

Tensor RotationTransforms(Operand angles, int64_t height, int64_t width) {
  return CatchOutOfMemory([&] {
    const Tensor list = AsList("RotationTransforms", "angles", std::move(angles), {});
    const Tensor cos = Cos(list);
    const Tensor sin = Sin(list);
    return AboutCentre("RotationTransforms", cos, -sin, sin, cos, height, width);
  });
}

Tensor ShiftTransforms(Operand shifts) {
  return CatchOutOfMemory([&] {
    const std::vector<Tensor> back = internal::WholeList(
        Unpack(-AsList("ShiftTransforms", "shifts", std::move(shifts), {2}), 2, 1));
    const Tensor zero = ZerosLike(back[0]);
    const Tensor one = OnesLike(back[0]);
    return Pack({one, zero, back[0], zero, one, back[1], zero, zero}, 1);
  });
}

Tensor ScalingTransforms(Operand factors, int64_t height, int64_t width) {
  return CatchOutOfMemory([&] {
    const std::vector<Tensor> step = internal::WholeList(
        Unpack(Reciprocal(AsList("ScalingTransforms", "factors", std::move(factors), {2})), 2, 1));
    const Tensor zero = ZerosLike(step[0]);
    return AboutCentre("ScalingTransforms", step[0], zero, zero, step[1], height, width);
  });
}

Tensor ComposeTransforms(Operand first, Operand second) {
  return CatchOutOfMemory([&] {
    Tensor a = AsList("ComposeTransforms", "first", std::move(first), {8});
    Tensor b = AsList("ComposeTransforms", "second", std::move(second), {8});
    if (!a.ok()) return a;
    if (!b.ok()) return b;
    if (a.dtype() != b.dtype() || (a.size(0) != b.size(0) && a.size(0) != 1 && b.size(0) != 1)) {
      return Tensor(InvalidArgument(
          "ComposeTransforms: `first` (", DTypeName(a.dtype()), a.shape().ToString(),
          ") and `second` (", DTypeName(b.dtype()), b.shape().ToString(),
          ") must have the same dtype, and as many rows unless either has one"));
    }
    // Not a matrix product op, which a GPU may be allowed to round to a thousandth.
    const Tensor product = Sum(ExpandDims(internal::TransformMatrices(a), 3) *
                                   ExpandDims(internal::TransformMatrices(b), 1),
                               2);
    return internal::TransformRows(product / Slice(product, {0, 2, 2}, {-1, 1, 1}));
  });
}

}  // namespace backtape

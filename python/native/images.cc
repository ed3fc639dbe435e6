// The functions that build image transforms.

#include <cstdint>
#include <utility>

#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

template <typename Function, typename... Arguments>
nb::object Build(Function function, Arguments... arguments) {
  BT_Context* const context = CurrentContext();
  TensorPtr rows;
  CheckWithoutGil([&] { return function(context, arguments..., Out(rows)); });
  return Wrap(std::move(rows));
}

}  // namespace

void BindImages(nb::module_& module) {
  module.def("rotation_transforms", [](const Handle& angles, int64_t height, int64_t width) {
    return Build(BT_RotationTransforms, angles.tensor.get(), height, width);
  });
  module.def("shift_transforms",
             [](const Handle& shifts) { return Build(BT_ShiftTransforms, shifts.tensor.get()); });
  module.def("scaling_transforms", [](const Handle& factors, int64_t height, int64_t width) {
    return Build(BT_ScalingTransforms, factors.tensor.get(), height, width);
  });
  module.def("compose_transforms", [](const Handle& first, const Handle& second) {
    return Build(BT_ComposeTransforms, first.tensor.get(), second.tensor.get());
  });
}

}  // namespace backtape::internal

// The ops whose elements follow from their positions: Range and OneHot.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "c/kernels/math/math.h"
#include "c/kernels/plans/strided_layout.h"
#include "c/kernels/portable/box_moves.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/indices.h"
#include "c/ops/plans/position_attributes.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename T>
struct RangeBody {
  ScalarInput<T> start, delta;
  T* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    // A float cannot hold every position.
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, int64_t>;
    output[i] = static_cast<T>(
        math::Add<Wide>(start.Read(), math::Multiply<Wide>(static_cast<Wide>(i), delta.Read())));
  }
};

void RangeKernel(DeviceCall& call) {
  Dispatch(TypeList<float, double, int32_t, int64_t>{}, call.output(0).dtype(), [&]<typename T>() {
    ForEach(call, call.output(0).num_elements(),
            RangeBody<T>{call.Scalar<T>(0), call.Scalar<T>(2), call.output_data<T>(0)});
  });
}

// The output is [outer, depth, inner].
template <typename Element>
struct MarkBody {
  IndexInput indices;
  const Element* on_value;
  int64_t depth;
  Divisor inner;
  Element* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    const int64_t index = indices[i];
    if (!IsIndexInRange(index, depth)) return;
    const Divisor::Result at = inner.Divide(i);
    output[(at.quotient * depth + index) * inner.value() + at.remainder] = *on_value;
  }
};

void OneHotKernel(DeviceCall& call) {
  const OneHotAttributes attributes(call.attributes());
  const Shape& shape = call.output(0).shape();
  const DType dtype = call.output(0).dtype();
  const size_t axis = WrapAxis(attributes.axis, shape.size());
  FillBox(call, dtype, call.input_data<void>(2), call.output_data<void>(0), Box::Of(shape));
  DispatchBySize(dtype, [&]<typename Element>() {
    ForEach(call, call.input(0).num_elements(),
            MarkBody<Element>{IndexInput(call, 0), call.input_data<Element>(1), shape[axis],
                              Divisor(NumElements(Sizes(shape, axis + 1))),
                              call.output_data<Element>(0)});
  });
}

}  // namespace

void AddPositionKernels(PortableKernelSet& kernels) {
  kernels.Add("Range", RangeKernel, {.host_scalars = kAllInputs});
  kernels.Add("OneHot", OneHotKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD

// Max, Min, All, Any, ArgMax and ArgMin. All are maxima under some `Orientation`, so each dtype has
// just one fold for the values and one for their positions.

#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/portable/reduce.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename T>
struct ExtremeFold {
  using Accumulator = T;

  const T* input;
  T* output;
  Orientation<T> orient;

  BACKTAPE_HOST_DEVICE static T Identity() { return MaxReducer<T>::Identity(); }
  BACKTAPE_HOST_DEVICE T Load(int64_t offset, int64_t /*position*/) const {
    return orient(input[offset]);
  }
  BACKTAPE_HOST_DEVICE static T Combine(T a, T b) { return MaxReducer<T>::Combine(a, b); }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, T total) const { output[offset] = orient(total); }
};

template <typename T>
void ReduceToExtreme(DeviceCall& call, Orientation<T> orient) {
  ReduceAxes(call, AxesOf(call),
             ExtremeFold<T>{call.input_data<T>(0), call.output_data<T>(0), orient});
}

template <Extreme kExtreme>
void ExtremeKernel(DeviceCall& call) {
  Dispatch(RealTypes{}, call.input(0).dtype(),
           [&]<typename T>() { ReduceToExtreme(call, Orientation<T>::Toward(kExtreme)); });
}

template <Extreme kExtreme>
void LogicalKernel(DeviceCall& call) {
  ReduceToExtreme(call, Orientation<uint8_t>::Toward(kExtreme, /*reverser=*/1));
}

template <typename T>
struct SearchFold {
  struct Accumulator {
    T value;
    int64_t position;
  };

  const T* input;
  void* output;
  bool is_wide;
  Orientation<T> orient;

  BACKTAPE_HOST_DEVICE static Accumulator Identity() {
    return {MaxReducer<T>::Identity(), math::kHighest<int64_t>};
  }
  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t position) const {
    return {orient(input[offset]), position};
  }
  BACKTAPE_HOST_DEVICE static Accumulator Combine(Accumulator a, Accumulator b) {
    const Accumulator earlier = a.position < b.position ? a : b;
    const Accumulator later = a.position < b.position ? b : a;
    return IsNewMaximum(later.value, earlier.value) ? later : earlier;
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, Accumulator best) const {
    if (is_wide) {
      static_cast<int64_t*>(output)[offset] = best.position;
    } else {
      static_cast<int32_t*>(output)[offset] = static_cast<int32_t>(best.position);
    }
  }
};

template <Extreme kExtreme>
void SearchKernel(DeviceCall& call) {
  const AbstractTensorHandle& input = call.input(0);
  const ReductionPass pass =
      PassAlong(input.shape(), WrapAxis(call.attribute(0).AsInt(), input.rank()));
  Dispatch(RealTypes{}, input.dtype(), [&]<typename T>() {
    ReduceAxis(
        call, pass,
        SearchFold<T>{call.input_data<T>(0), call.output_data<void>(0),
                      call.output(0).dtype() == DType::kInt64, Orientation<T>::Toward(kExtreme)});
  });
}

}  // namespace

void AddExtremeKernels(PortableKernelSet& kernels) {
  kernels.Add("Max", ExtremeKernel<Extreme::kMaximum>);
  kernels.Add("Min", ExtremeKernel<Extreme::kMinimum>);
  kernels.Add("Any", LogicalKernel<Extreme::kMaximum>);
  kernels.Add("All", LogicalKernel<Extreme::kMinimum>);
  kernels.Add("ArgMax", SearchKernel<Extreme::kMaximum>);
  kernels.Add("ArgMin", SearchKernel<Extreme::kMinimum>);
}

}  // namespace backtape::internal::BACKTAPE_BUILD

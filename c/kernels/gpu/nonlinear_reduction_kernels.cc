// Prod, EuclideanNorm and LogSumExp.

#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/square_sum.h"
#include "c/kernels/portable/reduce.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

void ProdKernel(DeviceCall& call) {
  Dispatch(NumberTypes{}, call.input(0).dtype(), [&]<typename T>() {
    ReduceAxes(
        call, AxesOf(call),
        ReducerFold<ProdReducer<T>, KeepTotal>{call.input_data<T>(0), call.output_data<T>(0)});
  });
}

// Serves a real dtype, and the complex one with such parts.
template <typename Part>
struct NormFold {
  using Accumulator = SquareSum;

  const Part* input;
  Part* output;
  bool is_complex;

  BACKTAPE_HOST_DEVICE static SquareSum Identity() { return {}; }
  BACKTAPE_HOST_DEVICE SquareSum Load(int64_t offset, int64_t /*position*/) const {
    return is_complex ? SquareSum(input[2 * offset]) + SquareSum(input[2 * offset + 1])
                      : SquareSum(input[offset]);
  }
  BACKTAPE_HOST_DEVICE static SquareSum Combine(SquareSum a, SquareSum b) { return a + b; }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, SquareSum total) const {
    output[is_complex ? 2 * offset : offset] = static_cast<Part>(total.Root());
    if (is_complex) output[2 * offset + 1] = 0;
  }
};

void EuclideanNormKernel(DeviceCall& call) {
  const DType dtype = call.input(0).dtype();
  Dispatch(FloatTypes{}, PartDType(dtype), [&]<typename Part>() {
    ReduceAxes(
        call, AxesOf(call),
        NormFold<Part>{call.input_data<Part>(0), call.output_data<Part>(0), IsComplex(dtype)});
  });
}

template <typename T>
struct LogSumExpFold {
  // Stands for (1 + rest) * exp(maximum). A sum that held the 1 would round a small rest away.
  struct Accumulator {
    double maximum, rest;
  };

  const T* input;
  T* output;

  BACKTAPE_HOST_DEVICE static Accumulator Identity() { return {-math::kInfinity<double>, -1}; }
  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t /*position*/) const {
    return {input[offset], 0};
  }
  BACKTAPE_HOST_DEVICE static Accumulator Combine(Accumulator a, Accumulator b) {
    const Accumulator larger = a.maximum > b.maximum ? a : b;
    const Accumulator smaller = a.maximum > b.maximum ? b : a;
    // Equal infinities have no difference. A NaN maximum makes the rest NaN.
    const double gap = a.maximum == b.maximum ? 0 : smaller.maximum - larger.maximum;
    return {larger.maximum, larger.rest + (1 + smaller.rest) * math::Exp(gap)};
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, Accumulator sum) const {
    output[offset] = static_cast<T>(sum.maximum + math::Log1p(sum.rest));
  }
};

void LogSumExpKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(), [&]<typename T>() {
    ReduceAxes(call, AxesOf(call), LogSumExpFold<T>{call.input_data<T>(0), call.output_data<T>(0)});
  });
}

}  // namespace

void AddNonlinearReductionKernels(PortableKernelSet& kernels) {
  kernels.Add("Prod", ProdKernel);
  kernels.Add("EuclideanNorm", EuclideanNormKernel);
  kernels.Add("LogSumExp", LogSumExpKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD

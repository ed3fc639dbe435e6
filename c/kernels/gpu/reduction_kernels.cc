// The reductions along axes, and ArgMax and ArgMin.

#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/reducers.h"
#include "c/kernels/math/scaled_product.h"
#include "c/kernels/math/square_sum.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/map.h"
#include "c/kernels/portable/reduce.h"
#include "c/ops/plans/reduction_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

void SumKernel(DeviceCall& call) {
  const DType dtype = call.input(0).dtype();
  Dispatch(RealTypes{}, PartDType(dtype), [&]<typename T>() {
    ReduceAxes(call, AxesOf(call),
               ReducerFold<SumReducer<T>, KeepTotal>{call.input_data<T>(0), call.output_data<T>(0)},
               PartsPerElement(dtype));
  });
}

// A sum of doubles can overflow where their mean fits, so a scaled one is kept beside it.
struct DoubleMeanFold {
  struct Accumulator {
    double sum, scaled;
  };

  const double* input;
  double* output;
  double divisor;

  BACKTAPE_HOST_DEVICE static Accumulator Identity() { return {0, 0}; }
  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t /*position*/) const {
    return {input[offset], ScaledSumReducer::Map(input[offset])};
  }
  BACKTAPE_HOST_DEVICE static Accumulator Combine(Accumulator a, Accumulator b) {
    return {a.sum + b.sum, a.scaled + b.scaled};
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t offset, Accumulator total) const {
    output[offset] = math::Abs(total.sum) <= math::kHighest<double>
                         ? total.sum / divisor
                         : total.scaled / ScaledSumReducer::Map(divisor);
  }
};

void MeanKernel(DeviceCall& call) {
  if (call.output(0).num_elements() == 0) return;
  const int64_t terms = call.input(0).num_elements() / call.output(0).num_elements();
  const auto divisor = static_cast<double>(terms);
  const int parts = PartsPerElement(call.input(0).dtype());
  if (PartDType(call.input(0).dtype()) == DType::kFloat64) {
    return ReduceAxes(
        call, AxesOf(call),
        DoubleMeanFold{call.input_data<double>(0), call.output_data<double>(0), divisor}, parts);
  }
  ReduceAxes(call, AxesOf(call),
             ReducerFold<SumReducer<float>, DivideTotal>{
                 call.input_data<float>(0), call.output_data<float>(0), {divisor}},
             parts);
}

void ProdKernel(DeviceCall& call) {
  Dispatch(NumberTypes{}, call.input(0).dtype(), [&]<typename T>() {
    ReduceAxes(call, AxesOf(call),
               ReducerFold<GroupedProdReducer<T>, KeepTotal>{call.input_data<T>(0),
                                                             call.output_data<T>(0)});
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

// Max, Min, All, Any, ArgMax and ArgMin. All are maxima under some `Orientation`, so each dtype has
// just one fold for the values and one for their positions.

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
  const ArgReductionAttributes attributes(call.attributes());
  const AbstractTensorHandle& input = call.input(0);
  const ReductionPass pass = PassAlong(input.shape(), WrapAxis(attributes.axis, input.rank()));
  Dispatch(RealTypes{}, input.dtype(), [&]<typename T>() {
    ReduceAxis(
        call, pass,
        SearchFold<T>{call.input_data<T>(0), call.output_data<void>(0),
                      call.output(0).dtype() == DType::kInt64, Orientation<T>::Toward(kExtreme)});
  });
}

}  // namespace

void AddReductionGpuKernels(PortableKernelSet& kernels) {
  kernels.Add("Sum", SumKernel);
  kernels.Add("Mean", MeanKernel);
  kernels.Add("Prod", ProdKernel);
  kernels.Add("EuclideanNorm", EuclideanNormKernel);
  kernels.Add("LogSumExp", LogSumExpKernel);
  kernels.Add("Max", ExtremeKernel<Extreme::kMaximum>);
  kernels.Add("Min", ExtremeKernel<Extreme::kMinimum>);
  kernels.Add("Any", LogicalKernel<Extreme::kMaximum>);
  kernels.Add("All", LogicalKernel<Extreme::kMinimum>);
  kernels.Add("ArgMax", SearchKernel<Extreme::kMaximum>);
  kernels.Add("ArgMin", SearchKernel<Extreme::kMinimum>);
}

}  // namespace backtape::internal::BACKTAPE_BUILD

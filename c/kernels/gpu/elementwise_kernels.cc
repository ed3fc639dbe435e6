// Cast, SelectV2, AddN and BiasAdd.

#include <cstddef>
#include <cstdint>

#include "c/kernels/gpu/formula_kernels.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/arithmetic_formulas.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/half_cast.h"
#include "c/kernels/math/math.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/map.h"
#include "c/kernels/portable/words.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename To>
struct ConvertTo {
  template <typename From>
  BACKTAPE_HOST_DEVICE To operator()(From x) const {
    return math::Convert<To>(x);
  }
};

void CastKernel(DeviceCall& call) {
  const DType to = call.output(0).dtype();
  const DType from = call.input(0).dtype();
  if (IsHalfCast(to, from)) {
    return DispatchHalfCast(to, from, [&]<typename To, typename From>() {
      ForEach(call, call.output(0).num_elements(),
              HalfCastBody<To, From>{call.output_data<To>(0), call.input_data<From>(0)});
    });
  }
  const MapPlan plan = PlanMap(call);
  Dispatch(AllTypes{}, to, [&]<typename To>() {
    Dispatch(AllTypes{}, from,
             [&]<typename From>() { Map<To, From>(call, plan, ConvertTo<To>{}); });
  });
}

struct Select {
  template <typename Word>
  BACKTAPE_HOST_DEVICE Word operator()(bool condition, Word if_true, Word if_false) const {
    return condition ? if_true : if_false;
  }
};

void SelectKernel(DeviceCall& call) {
  DispatchWord(DTypeSize(call.output(0).dtype()), [&]<typename Word>() {
    Map<Word, bool, Word, Word>(call, PlanMap(call), Select{});
  });
}

template <typename T>
struct AddNBody {
  static constexpr int kMaxTerms = 16;

  const T* first;
  T* sum;
  int num_terms;
  const T* terms[kMaxTerms];

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    T total = first[i];
    for (int k = 0; k < num_terms; ++k) total = math::Add(total, terms[k][i]);
    sum[i] = total;
  }
};

// Adds from left to right.
void AddNKernel(DeviceCall& call) {
  Dispatch(NumberTypes{}, call.output(0).dtype(), [&]<typename T>() {
    AddNBody<T> body{call.input_data<T>(0), call.output_data<T>(0)};
    size_t next = 1;
    do {
      for (body.num_terms = 0; body.num_terms < body.kMaxTerms && next < call.num_inputs();) {
        body.terms[body.num_terms++] = call.input_data<T>(next++);
      }
      ForEach(call, call.output(0).num_elements(), body);
      body.first = body.sum;
    } while (next < call.num_inputs());
  });
}

}  // namespace

void AddElementwiseGpuKernels(PortableKernelSet& kernels) {
  kernels.Add("BiasAdd", FunctorKernel<AddFunctor>, kInPlace);
  kernels.Add("SelectV2", SelectKernel, kInPlace);
  kernels.Add("Cast", CastKernel);
  kernels.Add("AddN", AddNKernel, {.may_overwrite = InputBit(0) | InputBit(1)});
}

}  // namespace backtape::internal::BACKTAPE_BUILD

// Makes a GPU's kernel of an elementwise formula.

#ifndef BACKTAPE_C_KERNELS_GPU_FORMULA_KERNELS_H_
#define BACKTAPE_C_KERNELS_GPU_FORMULA_KERNELS_H_

#include <cstdint>
#include <type_traits>

#include "c/kernels/device/portable_backend.h"
#include "c/kernels/device/value_errors.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/formula.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/map.h"

namespace backtape::internal::BACKTAPE_BUILD {

template <typename Functor>
void RunFunctor(DeviceCall& call, const MapPlan& plan) {
  Dispatch(AllTypes{}, call.input(0).dtype(), [&]<typename T>() {
    if constexpr (Functor::kDTypes.Contains(DTypeOf<T>())) {
      using Result = std::conditional_t<Functor::kIsComparison, bool, T>;
      if constexpr (Functor::kArity == 1) {
        Map<Result, T>(call, plan, Functor{});
      } else if constexpr (Functor::kArity == 2) {
        Map<Result, T, T>(call, plan, Functor{});
      } else {
        Map<Result, T, T, T>(call, plan, Functor{});
      }
    }
  });
}

template <typename Rule, typename T>
struct IntegerRuleBody {
  const T* values;
  ValueCheck check;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    if (!Rule::Accepts(values[i])) check.Report(i, values[i]);
  }
};

template <typename Rule>
void CheckIntegerRule(DeviceCall& call) {
  const AbstractTensorHandle& input = call.input(1);
  if (!kIntegerTypes.Contains(input.dtype()) || call.output(0).num_elements() == 0) return;
  Dispatch(IntegerTypes{}, input.dtype(), [&]<typename T>() {
    const T* values = call.input_data<T>(1);
    if (input.rank() != 0 || !call.IsOnHost(1)) {
      ForEach(call, input.num_elements(),
              IntegerRuleBody<Rule, T>{values, call.CheckValues(1, Rule::kComplaint)});
    } else if (!Rule::Accepts(*values)) {
      call.Update(BadValue(Rule::kArgument, input.shape(), 0, *values, Rule::kComplaint));
    }
  });
}

template <typename Functor>
void FunctorKernel(DeviceCall& call) {
  if constexpr (HasIntegerRule<Functor::kFormula>) {
    CheckIntegerRule<IntegerRule<Functor::kFormula>>(call);
  }
  RunFunctor<Functor>(call, PlanMap(call));
}

inline constexpr PortableOptions kInPlace = {.may_overwrite = kAllInputs,
                                             .host_scalars = kAllInputs};

template <typename Family>
void AddFormulaKernels(PortableKernelSet& kernels) {
  Family::ForEach([&]<Formula kFormula>() {
    kernels.Add(Signature<kFormula>::kName, FunctorKernel<FunctorOf<kFormula>>, kInPlace);
  });
}

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_GPU_FORMULA_KERNELS_H_

// The entries of elementwise.def, and the other ops that map elements to elements.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "c/kernels/device/value_errors.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/elementwise_functors.h"
#include "c/kernels/math/half_cast.h"
#include "c/kernels/portable/map.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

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
  if constexpr (HasIntegerRule<Functor>) CheckIntegerRule<IntegerRule<Functor>>(call);
  RunFunctor<Functor>(call, PlanMap(call));
}

// Combines a variable with a value, in place.
template <typename Functor>
void UpdateKernel(DeviceCall& call) {
  MapPlan plan = PlanMap(call, {0, 1}, call.input(0), call.variable_data<void>(0));
  plan.guard = call.GuardUpdates();
  RunFunctor<Functor>(call, plan);
}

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

struct Same {
  template <typename Word>
  BACKTAPE_HOST_DEVICE Word operator()(Word word) const {
    return word;
  }
};

void Repeat(DeviceCall& call, const MapPlan& plan) {
  DispatchWord(DTypeSize(call.output(0).dtype()),
               [&]<typename Word>() { Map<Word, Word>(call, plan, Same{}); });
}

void BroadcastKernel(DeviceCall& call) { Repeat(call, PlanMap(call)); }

template <int kValue>
void ConstantKernel(DeviceCall& call) {
  MapPlan plan = PlanMap(call, {}, call.output(0), call.output_data<void>(0));
  Dispatch(AllTypes{}, call.output(0).dtype(), [&]<typename T>() {
    const auto value = static_cast<T>(kValue);
    std::memcpy(plan.sources[0].value, &value, sizeof(value));
  });
  Repeat(call, plan);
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

void AddElementwiseKernels(PortableKernelSet& kernels) {
  constexpr PortableOptions kInPlace = {.may_overwrite = kAllInputs, .host_scalars = kAllInputs};
#define BACKTAPE_ENTRY(name, ...) kernels.Add(#name, FunctorKernel<name##Functor>, kInPlace);
#include "c/ops/elementwise.def"

  kernels.Add("BiasAdd", FunctorKernel<AddFunctor>, kInPlace);
  kernels.Add("SelectV2", SelectKernel, kInPlace);
  kernels.Add("Cast", CastKernel);
  kernels.Add("AddN", AddNKernel, {.may_overwrite = InputBit(0) | InputBit(1)});
  kernels.Add("BroadcastTo", BroadcastKernel);
  kernels.Add("Fill", BroadcastKernel, {.host_scalars = InputBit(0)});
  kernels.Add("ZerosLike", ConstantKernel<0>, kInPlace);
  kernels.Add("OnesLike", ConstantKernel<1>, kInPlace);
  kernels.Add("AssignAddVariableOp", UpdateKernel<AddFunctor>, {.host_scalars = InputBit(1)});
  kernels.Add("AssignSubVariableOp", UpdateKernel<SubFunctor>, {.host_scalars = InputBit(1)});
}

}  // namespace backtape::internal::BACKTAPE_BUILD

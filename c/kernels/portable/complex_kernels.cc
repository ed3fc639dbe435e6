// The ops that build complex tensors and take them apart.

#include <cstdint>

#include "c/kernels/math/complex_math.h"
#include "c/kernels/portable/families.h"
#include "c/kernels/portable/map.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

struct JoinParts {
  template <typename T>
  BACKTAPE_HOST_DEVICE ComplexNumber<T> operator()(T real, T imag) const {
    return {real, imag};
  }
};

void ComplexKernel(DeviceCall& call) {
  Dispatch(FloatTypes{}, call.input(0).dtype(),
           [&]<typename T>() { Map<ComplexNumber<T>, T, T>(call, PlanMap(call), JoinParts{}); });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name.
#define BACKTAPE_COMPLEX_FUNCTION(name, formula)                     \
  struct name {                                                      \
    template <typename T>                                            \
    BACKTAPE_HOST_DEVICE auto operator()(ComplexNumber<T> z) const { \
      return formula;                                                \
    }                                                                \
  }
// NOLINTEND(bugprone-macro-parentheses)
BACKTAPE_COMPLEX_FUNCTION(RealPart, z.real());
BACKTAPE_COMPLEX_FUNCTION(ImagPart, z.imag());
BACKTAPE_COMPLEX_FUNCTION(Conjugate, math::Conj(z));
BACKTAPE_COMPLEX_FUNCTION(Argument, math::Angle(z));
BACKTAPE_COMPLEX_FUNCTION(Modulus, math::Abs(z));
BACKTAPE_COMPLEX_FUNCTION(Direction, math::Direction(z));
#undef BACKTAPE_COMPLEX_FUNCTION

// Nothing broadcasts and the elements are wide already, so a plain loop does better than `Map`.
template <typename Function, typename T>
struct FunctionBody {
  using Result = decltype(Function{}(T{}));

  const T* input;
  Result* output;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const { output[i] = Function{}(input[i]); }
};

template <typename Function>
void FunctionKernel(DeviceCall& call) {
  Dispatch(ComplexTypes{}, call.input(0).dtype(), [&]<typename T>() {
    using Body = FunctionBody<Function, T>;
    ForEach(call, call.output(0).num_elements(),
            Body{call.input_data<T>(0), call.output_data<typename Body::Result>(0)});
  });
}

}  // namespace

void AddComplexKernels(PortableKernelSet& kernels) {
  constexpr PortableOptions kInPlace = {.may_overwrite = InputBit(0)};
  kernels.Add("Complex", ComplexKernel, {.host_scalars = kAllInputs});
  kernels.Add("Real", FunctionKernel<RealPart>);
  kernels.Add("Imag", FunctionKernel<ImagPart>);
  kernels.Add("Conj", FunctionKernel<Conjugate>, kInPlace);
  kernels.Add("Angle", FunctionKernel<Argument>);
  kernels.Add("ComplexAbs", FunctionKernel<Modulus>);
  kernels.Add("ComplexSign", FunctionKernel<Direction>, kInPlace);
}

}  // namespace backtape::internal::BACKTAPE_BUILD

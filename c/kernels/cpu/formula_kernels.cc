#include "c/kernels/cpu/formula_kernels.h"

#include <algorithm>

#include "c/core/dtype_dispatch.h"
#include "c/core/status_macros.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/device/value_errors.h"

namespace backtape::internal {

namespace {

template <typename Rule>
absl::Status CheckIntegerRule(const KernelCall& call) {
  const AbstractTensorHandle& input = call.input(1);
  if (!kIntegerTypes.Contains(input.dtype()) || call.output(0).num_elements() == 0) {
    return absl::OkStatus();
  }
  return Dispatch(IntegerTypes{}, input.dtype(), [&]<typename T>() {
    const T* begin = call.input_data<T>(1);
    const T* end = begin + input.num_elements();
    const T* bad = std::find_if_not(begin, end, [](T value) { return Rule::Accepts(value); });
    if (bad == end) return absl::OkStatus();
    return BadValue(Rule::kArgument, input.shape(), bad - begin, *bad, Rule::kComplaint);
  });
}

template <int kNumInputs>
[[gnu::noinline]] void AddFormulaKernel(KernelSet& kernels, const char* name, Formula formula) {
  kernels.Add(name, FormulaKernel<kNumInputs>{formula},
              {.may_overwrite = InputBit(kNumInputs) - 1});
}

template <typename Family>
void AddFormulaKernels(KernelSet& kernels) {
  Family::ForEach([&]<Formula kFormula>() {
    using Op = Signature<kFormula>;
    if constexpr (HasIntegerRule<kFormula>) {
      const CheckingFormulaKernel kernel = {kFormula, CheckIntegerRule<IntegerRule<kFormula>>};
      kernels.Add(Op::kName, kernel, {.may_overwrite = InputBit(0) | InputBit(1)});
    } else {
      AddFormulaKernel<Op::kArity>(kernels, Op::kName, kFormula);
    }
  });
}

}  // namespace

#define BACKTAPE_BEGIN_FAMILY(family) \
  void Add##family##CpuKernels(KernelSet& kernels) { AddFormulaKernels<family##Formulas>(kernels); }
#define BACKTAPE_END_FAMILY()
#include "c/ops/formula_ops.def"

}  // namespace backtape::internal

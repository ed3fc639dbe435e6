// The CPU's kernel of an op that a formula describes.

#ifndef BACKTAPE_C_KERNELS_CPU_FORMULA_KERNELS_H_
#define BACKTAPE_C_KERNELS_CPU_FORMULA_KERNELS_H_

#include "absl/status/status.h"
#include "c/core/status_macros.h"
#include "c/eager/kernel_registry.h"
#include "c/kernels/cpu/broadcast.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/simd/elementwise_loops.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/math/formula.h"

namespace backtape::internal {

inline const ElementwiseLoops& LoopsOf(const KernelCall& call) {
  return CpuBackend::Of(call).simd().elementwise;
}

template <int kNumInputs>
struct FormulaKernel {
  Formula formula;

  absl::Status operator()(const KernelCall& call) const {
    const ElementwiseLoop loop = LoopsOf(call).Of(formula, call.input(0).dtype());
    MapInputs<kNumInputs>(call, loop, call.output(0), call.output_data<void>(0));
    return absl::OkStatus();
  }
};

// For a formula with an INTEGER_RULE. On floating dtypes it does just what `FormulaKernel` does.
struct CheckingFormulaKernel {
  Formula formula;
  absl::Status (*check_integers)(const KernelCall& call);

  absl::Status operator()(const KernelCall& call) const {
    BACKTAPE_RETURN_IF_ERROR(check_integers(call));
    return FormulaKernel<2>{formula}(call);
  }
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_CPU_FORMULA_KERNELS_H_

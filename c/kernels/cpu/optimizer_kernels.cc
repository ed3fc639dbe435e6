// The optimizers' updates. Nothing here can fail once a value has changed, so a step
// that has begun is completed.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "absl/status/status.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/status_macros.h"
#include "c/kernels/cpu/broadcast.h"
#include "c/kernels/cpu/cpu_backend.h"
#include "c/kernels/cpu/cpu_kernels.h"
#include "c/kernels/cpu/simd/optimizer_loops.h"
#include "c/kernels/cpu/simd/simd_kernels.h"
#include "c/kernels/device/value_errors.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/optimizer_coefficients.h"
#include "c/kernels/plans/optimizer_plan.h"
#include "c/ops/plans/optimizer_attributes.h"

namespace backtape::internal {
namespace {

// Adam does several times the work of an elementwise op on each element.
constexpr int64_t kAdamChunk = kElementwiseChunk / 4;

template <bool kMomentum>
absl::Status SgdKernel(const KernelCall& call) {
  const SimdKernels& simd = CpuBackend::Of(call).simd();
  ThreadPool& pool = CpuBackend::Of(call).pool();
  const double learning_rate = *call.input_data<double>(0);
  const SgdAttributes attributes(call.attributes());
  const size_t length = call.num_inputs() / (kMomentum ? 3 : 2);
  for (size_t i = 1; i <= length; ++i) {
    Dispatch(FloatTypes{}, call.input(i).dtype(), [&]<typename T>() {
      const auto& loops = std::get<OptimizerLoops<T>>(simd.optimizer);
      const SgdCoefficients<T> sgd = PlanSgdStep<T>(attributes, learning_rate);
      T* weights = call.variable_data<T>(i);
      const T* gradients = call.input_data<T>(i + length);
      const auto update = [&](int64_t begin, int64_t end) {
        if constexpr (kMomentum) {
          T* velocities = call.variable_data<T>(i + 2 * length);
          loops.momentum(sgd, gradients + begin, weights + begin, velocities + begin, end - begin);
        } else {
          loops.sgd(sgd, gradients + begin, weights + begin, end - begin);
        }
      };
      pool.ForChunks(call.input(i).num_elements(), kElementwiseChunk, update);
    });
  }
  return absl::OkStatus();
}

absl::Status AdamKernel(const KernelCall& call) {
  const SimdKernels& simd = CpuBackend::Of(call).simd();
  ThreadPool& pool = CpuBackend::Of(call).pool();
  const double learning_rate = *call.input_data<double>(0);
  const AdamAttributes attributes(call.attributes());
  const size_t length = call.num_inputs() / 5;
  for (size_t i = 1; i <= length; ++i) {
    int64_t& step = *call.variable_data<int64_t>(i + 4 * length);
    step = math::Add(step, int64_t{1});
    Dispatch(FloatTypes{}, call.input(i).dtype(), [&]<typename T>() {
      const auto loop = std::get<OptimizerLoops<T>>(simd.optimizer).adam;
      const AdamCoefficients<T> adam = PlanAdamStep<T>(attributes, step, learning_rate);
      T* weights = call.variable_data<T>(i);
      const T* gradients = call.input_data<T>(i + length);
      T* first_moments = call.variable_data<T>(i + 2 * length);
      T* second_moments = call.variable_data<T>(i + 3 * length);
      pool.ForChunks(call.input(i).num_elements(), kAdamChunk, [&](int64_t begin, int64_t end) {
        loop(adam, gradients + begin, weights + begin, first_moments + begin,
             second_moments + begin, end - begin);
      });
    });
  }
  return absl::OkStatus();
}

absl::Status RefuseStepKernel(const KernelCall& call) {
  const bool* const begin = call.input_data<bool>(0);
  const bool* const end = begin + call.input(0).num_elements();
  const bool* const found = std::find(begin, end, true);
  if (found == end) return absl::OkStatus();
  return BadValue("condition", call.input(0).shape(), found - begin, 1,
                  ComplaintOfRefusal(RefuseStepAttributes(call.attributes()).reason));
}

}  // namespace

void AddOptimizerCpuKernels(KernelSet& kernels) {
  kernels.Add("SgdUpdate", SgdKernel</*kMomentum=*/false>);
  kernels.Add("MomentumUpdate", SgdKernel</*kMomentum=*/true>);
  kernels.Add("AdamUpdate", AdamKernel);
  kernels.Add("RefuseStepIf", RefuseStepKernel);
}

}  // namespace backtape::internal

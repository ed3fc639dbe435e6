// Assignments. No variable changes while the device's error flag is raised.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/eager/dense_tensor.h"
#include "c/kernels/gpu/formula_kernels.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/arithmetic_formulas.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/math.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/words.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

template <typename Word>
struct AssignBody {
  UpdateGuard guard;
  const Word* before;
  const Word* value;
  Word* after;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    after[i] = (guard.Allows() ? value : before)[i];
  }
};

// The CPU shares the value's buffer. Here only the device knows which value the variable is to get.
void AssignKernel(DeviceCall& call) {
  auto& variable = static_cast<VariableHandle&>(call.dense_input(0));
  const size_t bytes = variable.num_bytes();
  RefPtr<Buffer> after = MemoryOf(variable.device()).Allocate(bytes);
  if (!after) {
    return call.Update(AllocationFailure(variable.dtype(), variable.shape(), variable.device()));
  }
  DispatchWord(WidestWord(bytes, variable.data(), call.input_data<void>(1)), [&]<typename Word>() {
    ForEach(call, static_cast<int64_t>(bytes / sizeof(Word)),
            AssignBody<Word>{call.GuardUpdates(), call.input_data<Word>(0),
                             call.input_data<Word>(1), static_cast<Word*>(after->data())});
  });
  if (call.ok()) variable.set_buffer(std::move(after));
}

// Combines a variable with a value, in place.
template <typename Functor>
void UpdateKernel(DeviceCall& call) {
  MapPlan plan = PlanMap(call, {0, 1}, call.input(0), call.variable_data<void>(0));
  plan.guard = call.GuardUpdates();
  RunFunctor<Functor>(call, plan);
}

// Every floating-point dtype is made of whole words of this size.
struct SwapBody {
  UpdateGuard guard;
  uint32_t* first;
  uint32_t* second;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    if (!guard.Allows()) return;
    const uint32_t former = first[i];
    first[i] = second[i];
    second[i] = former;
  }
};

void SwapKernel(DeviceCall& call) {
  const size_t length = call.num_inputs() / 2;
  for (size_t i = 0; i < length; ++i) {
    ForEach(call, static_cast<int64_t>(call.input(i).num_bytes() / sizeof(uint32_t)),
            SwapBody{call.GuardUpdates(), call.variable_data<uint32_t>(i),
                     call.variable_data<uint32_t>(length + i)});
  }
}

}  // namespace

void AddVariableGpuKernels(PortableKernelSet& kernels) {
  kernels.Add("AssignAddVariableOp", UpdateKernel<AddFunctor>, {.host_scalars = InputBit(1)});
  kernels.Add("AssignSubVariableOp", UpdateKernel<SubFunctor>, {.host_scalars = InputBit(1)});
  kernels.Add("AssignVariableOp", AssignKernel);
  kernels.Add("SwapVariables", SwapKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD

// The ops that repeat values, and CheckNumerics.

#include <cstdint>
#include <cstring>
#include <optional>

#include "c/kernels/device/value_errors.h"
#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/arithmetic_formulas.h"
#include "c/kernels/math/complex_math.h"
#include "c/kernels/math/math.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/map.h"
#include "c/kernels/portable/reduce.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/array_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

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

constexpr int64_t kNowhere = math::kHighest<int64_t>;

struct FirstNotFinite {
  int64_t nan, infinity;
};

template <typename T>
struct NotFiniteFold {
  using Accumulator = FirstNotFinite;

  const T* input;
  Accumulator* output;

  BACKTAPE_HOST_DEVICE static Accumulator Identity() { return {kNowhere, kNowhere}; }
  BACKTAPE_HOST_DEVICE Accumulator Load(int64_t offset, int64_t /*position*/) const {
    const T size = math::Abs(input[offset]);
    return {size <= math::kInfinity<T> ? kNowhere : offset,
            size == math::kInfinity<T> ? offset : kNowhere};
  }
  BACKTAPE_HOST_DEVICE static Accumulator Combine(Accumulator a, Accumulator b) {
    return {a.nan < b.nan ? a.nan : b.nan, a.infinity < b.infinity ? a.infinity : b.infinity};
  }
  BACKTAPE_HOST_DEVICE void Store(int64_t /*offset*/, Accumulator first) const { *output = first; }
};

// Waits for the device, so that the error comes from the call that has the message.
void CheckNumericsKernel(DeviceCall& call) {
  const AbstractTensorHandle& input = call.input(0);
  if (input.num_elements() == 0) return;
  auto* on_device = call.Temporary<FirstNotFinite>(1);
  Dispatch(FloatTypes{}, input.dtype(), [&]<typename T>() {
    ReduceAxis(call, {1, input.num_elements(), 1},
               NotFiniteFold<T>{call.input_data<T>(0), on_device});
  });
  FirstNotFinite first{};
  if (!call.Download(on_device, sizeof(first), &first)) return;
  if (first.nan == kNowhere && first.infinity == kNowhere) return;
  const auto found = [](int64_t offset) {
    return offset == kNowhere ? std::nullopt : std::optional(offset);
  };
  call.Update(NotFinite(CheckNumericsAttributes(call.attributes()).message, input.shape(),
                        found(first.nan), found(first.infinity)));
}

}  // namespace

void AddArrayGpuKernels(PortableKernelSet& kernels) {
  constexpr PortableOptions kOverAny = {.may_overwrite = kAllInputs, .host_scalars = kAllInputs};
  kernels.Add("BroadcastTo", BroadcastKernel);
  kernels.Add("Fill", BroadcastKernel, {.host_scalars = InputBit(0)});
  kernels.Add("ZerosLike", ConstantKernel<0>, kOverAny);
  kernels.Add("OnesLike", ConstantKernel<1>, kOverAny);
  kernels.Add("CheckNumerics", CheckNumericsKernel, {.outputs_are_views = true});
}

}  // namespace backtape::internal::BACKTAPE_BUILD

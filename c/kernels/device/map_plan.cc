#include "c/kernels/device/map_plan.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <initializer_list>

#include "absl/types/span.h"

namespace backtape::internal {
namespace {

MapPlan Plan(const DeviceCall& call, absl::Span<const size_t> inputs,
             const AbstractTensorHandle& result, void* data) {
  MapPlan plan{.count = result.num_elements(), .width = 1, .result = data};
  if (plan.count == 0) return plan;
  bool aligned = IsAligned(data, PackAlignment(DTypeSize(result.dtype())));
  const Shape* shapes[kMaxBroadcastInputs];
  for (size_t k = 0; k < inputs.size(); ++k) {
    const AbstractTensorHandle& input = call.input(inputs[k]);
    const void* source = call.input_data<void>(inputs[k]);
    shapes[k] = &input.shape();
    if (input.rank() == 0 && call.IsOnHost(inputs[k])) {
      std::memcpy(plan.sources[k].value, source, input.num_bytes());
    } else {
      plan.sources[k].data = source;
      aligned = aligned && IsAligned(source, PackAlignment(DTypeSize(input.dtype())));
    }
  }

  const BroadcastPlan broadcast(result.shape(), {shapes, inputs.size()});
  plan.layout.rank = broadcast.axes[1].size == 1 ? 1 : broadcast.rank;
  for (int axis = 0; axis < plan.layout.rank; ++axis) {
    plan.layout.axes[axis].size = Divisor(broadcast.axes[axis].size);
    std::ranges::copy(broadcast.axes[axis].strides, plan.layout.axes[axis].strides);
  }
  // No pack may straddle two rows.
  if (aligned && (plan.layout.rank == 1 || broadcast.axes[0].size % kPackSize == 0)) {
    plan.width = kPackSize;
  }
  return plan;
}

}  // namespace

MapPlan PlanMap(const DeviceCall& call, std::initializer_list<size_t> inputs,
                const AbstractTensorHandle& result, void* data) {
  return Plan(call, inputs, result, data);
}

MapPlan PlanMap(const DeviceCall& call) {
  static constexpr size_t kPositions[kMaxBroadcastInputs] = {0, 1, 2};
  return Plan(call, {kPositions, call.num_inputs()}, call.output(0), call.output_data<void>(0));
}

}  // namespace backtape::internal

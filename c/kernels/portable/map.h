// Applies a function to each element of inputs that broadcast, with vector loads and stores:
//
//   Map<bool, T, T>(call, PlanMap(call), EqualFunctor{});
//
// The result may be the memory of an input of its shape, and any input may be a host scalar.

#ifndef BACKTAPE_C_KERNELS_PORTABLE_MAP_H_
#define BACKTAPE_C_KERNELS_PORTABLE_MAP_H_

#include <cstdint>
#include <cstring>
#include <utility>

#include "c/kernels/device/map_plan.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/words.h"

namespace backtape::internal::BACKTAPE_BUILD {

template <typename T>
BACKTAPE_HOST_DEVICE Pack<T> LoadSource(const MapPlan& plan, int k, int64_t offset, int lanes) {
  const T* data = static_cast<const T*>(plan.sources[k].data);
  if (plan.layout.axes[0].strides[k] != 0) return LoadPack(data + offset, lanes);
  T value;
  if (data != nullptr) {
    value = data[offset];
  } else {
    memcpy(&value, plan.sources[k].value, sizeof(T));
  }
  return {{value, value, value, value}};
}

template <typename Function, typename Result, typename... Inputs>
struct MapBody {
  MapPlan plan;
  Function function;

  BACKTAPE_HOST_DEVICE void operator()(int64_t thread) const {
    if (plan.guard.Allows()) Run(thread * plan.width, std::index_sequence_for<Inputs...>{});
  }

  template <size_t... kSource>
  BACKTAPE_HOST_DEVICE void Run(int64_t first, std::index_sequence<kSource...> /*sources*/) const {
    const int lanes = LanesAt(first, plan.count, plan.width);
    int64_t offsets[sizeof...(Inputs)];
    plan.layout.Locate<sizeof...(Inputs)>(first, offsets);
    Apply(first, lanes, LoadSource<Inputs>(plan, kSource, offsets[kSource], lanes)...);
  }

  BACKTAPE_HOST_DEVICE void Apply(int64_t first, int lanes, const Pack<Inputs>&... inputs) const {
    Pack<Result> results{};
    for (int lane = 0; lane < kPackSize; ++lane) {
      if (lane < lanes) results.lanes[lane] = static_cast<Result>(function(inputs.lanes[lane]...));
    }
    StorePack(results, lanes, static_cast<Result*>(plan.result) + first);
  }
};

template <typename Result, typename... Inputs, typename Function>
void Map(DeviceCall& call, const MapPlan& plan, Function function) {
  ForEach(call, CeilDivide(plan.count, plan.width),
          MapBody<Function, Result, Inputs...>{plan, function}, plan.width);
}

}  // namespace backtape::internal::BACKTAPE_BUILD

#endif  // BACKTAPE_C_KERNELS_PORTABLE_MAP_H_

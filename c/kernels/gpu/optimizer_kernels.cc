// The optimizers' updates. No variable changes while the device's error flag is raised.

#include <cstddef>
#include <cstdint>

#include "c/kernels/gpu/gpu_families.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/optimizer_updates.h"
#include "c/kernels/plans/optimizer_plan.h"
#include "c/kernels/portable/build.h"
#include "c/kernels/portable/drivers.h"
#include "c/kernels/portable/words.h"
#include "c/ops/plans/optimizer_attributes.h"

namespace backtape::internal::BACKTAPE_BUILD {
namespace {

// Several variables, which one launch updates. Their packs are numbered one after another.
template <typename T>
struct VariableBatch {
  static constexpr int kCapacity = 32;

  struct Entry {
    int64_t first_pack, count;
    int width;
    T* weights;
    const T* gradients;
    // The velocities, or Adam's two moments and its step count.
    T* moments[2];
    int64_t* step;
  };

  struct Place {
    int entry;
    int64_t first;
    int lanes;
  };

  BACKTAPE_HOST_DEVICE Place Locate(int64_t pack) const {
    int found = 0;
    for (int stride = kCapacity / 2; stride > 0; stride /= 2) {
      if (found + stride < size && entries[found + stride].first_pack <= pack) found += stride;
    }
    const Entry& entry = entries[found];
    const int64_t first = (pack - entry.first_pack) * entry.width;
    return {found, first, LanesAt(first, entry.count, entry.width)};
  }

  UpdateGuard guard;
  int size;
  int64_t num_packs;
  Entry entries[kCapacity];
};

// The inputs are the learning rate and `num_lists` lists: variables, gradients, and the optimizer's
// state. Calls `update(batch)` until it has seen all the variables that hold T.
template <typename T, typename Update>
void ForEachBatch(DeviceCall& call, size_t num_lists, Update update) {
  const size_t length = call.num_inputs() / num_lists;
  VariableBatch<T> batch{.guard = call.GuardUpdates()};
  const auto flush = [&] {
    update(batch);
    batch.size = 0;
    batch.num_packs = 0;
  };
  for (size_t i = 1; i <= length; ++i) {
    if (call.input(i).dtype() != DTypeOf<T>()) continue;
    auto& entry = batch.entries[batch.size++];
    // A variable's buffer is the device's own, and so is aligned. A gradient's may be borrowed.
    const T* gradients = call.input_data<T>(i + length);
    entry = {.first_pack = batch.num_packs,
             .count = call.input(i).num_elements(),
             .width = IsAligned(gradients, alignof(Pack<T>)) ? kPackSize : 1,
             .weights = call.variable_data<T>(i),
             .gradients = gradients};
    if (num_lists > 2) entry.moments[0] = call.variable_data<T>(i + 2 * length);
    if (num_lists > 3) {
      entry.moments[1] = call.variable_data<T>(i + 3 * length);
      entry.step = call.variable_data<int64_t>(i + 4 * length);
    }
    batch.num_packs += CeilDivide(entry.count, entry.width);
    if (batch.size == batch.kCapacity) flush();
  }
  flush();
}

template <typename T, bool kMomentum>
struct SgdBody {
  VariableBatch<T> batch;
  ScalarInput<double> learning_rate;
  SgdAttributes attributes;

  BACKTAPE_HOST_DEVICE void operator()(int64_t pack) const {
    if (!batch.guard.Allows()) return;
    const auto place = batch.Locate(pack);
    const auto& entry = batch.entries[place.entry];
    const Pack<T> gradients = LoadPack(entry.gradients + place.first, place.lanes);
    Pack<T> weights = LoadPack(entry.weights + place.first, place.lanes);
    const SgdCoefficients<T> sgd = PlanSgdStep<T>(attributes, learning_rate.Read());
    if constexpr (kMomentum) {
      Pack<T> velocities = LoadPack(entry.moments[0] + place.first, place.lanes);
      for (int k = 0; k < kPackSize; ++k) {
        MomentumUpdate(sgd, gradients.lanes[k], weights.lanes[k], velocities.lanes[k]);
      }
      StorePack(velocities, place.lanes, entry.moments[0] + place.first);
    } else {
      for (int k = 0; k < kPackSize; ++k) SgdUpdate(sgd, gradients.lanes[k], weights.lanes[k]);
    }
    StorePack(weights, place.lanes, entry.weights + place.first);
  }
};

template <bool kMomentum>
void SgdKernel(DeviceCall& call) {
  const SgdAttributes attributes(call.attributes());
  ForEachType(FloatTypes{}, [&]<typename T>() {
    ForEachBatch<T>(call, kMomentum ? 3 : 2, [&](const VariableBatch<T>& batch) {
      ForEach(call, batch.num_packs,
              SgdBody<T, kMomentum>{batch, call.Scalar<double>(0), attributes});
    });
  });
}

// Counts each variable's step, and works out the step's scalars.
template <typename T>
struct AdamStepBody {
  VariableBatch<T> batch;
  ScalarInput<double> learning_rate;
  AdamAttributes attributes;
  AdamCoefficients<T>* coefficients;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    if (!batch.guard.Allows()) return;
    int64_t& step = *batch.entries[i].step;
    step = math::Add(step, int64_t{1});
    coefficients[i] = PlanAdamStep<T>(attributes, step, learning_rate.Read());
  }
};

template <typename T>
struct AdamBody {
  VariableBatch<T> batch;
  const AdamCoefficients<T>* coefficients;

  BACKTAPE_HOST_DEVICE void operator()(int64_t pack) const {
    if (!batch.guard.Allows()) return;
    const auto place = batch.Locate(pack);
    const auto& entry = batch.entries[place.entry];
    const AdamCoefficients<T> adam = coefficients[place.entry];
    const Pack<T> gradients = LoadPack(entry.gradients + place.first, place.lanes);
    Pack<T> weights = LoadPack(entry.weights + place.first, place.lanes);
    Pack<T> first = LoadPack(entry.moments[0] + place.first, place.lanes);
    Pack<T> second = LoadPack(entry.moments[1] + place.first, place.lanes);
    for (int k = 0; k < kPackSize; ++k) {
      AdamUpdate(adam, gradients.lanes[k], weights.lanes[k], first.lanes[k], second.lanes[k]);
    }
    StorePack(weights, place.lanes, entry.weights + place.first);
    StorePack(first, place.lanes, entry.moments[0] + place.first);
    StorePack(second, place.lanes, entry.moments[1] + place.first);
  }
};

void AdamKernel(DeviceCall& call) {
  const AdamAttributes attributes(call.attributes());
  // All batches use it in turn, so that memory cannot run out halfway through the step.
  void* scratch = call.Temporary<AdamCoefficients<double>>(VariableBatch<double>::kCapacity);
  ForEachType(FloatTypes{}, [&]<typename T>() {
    auto* coefficients = static_cast<AdamCoefficients<T>*>(scratch);
    ForEachBatch<T>(call, 5, [&](const VariableBatch<T>& batch) {
      ForEach(call, batch.size,
              AdamStepBody<T>{batch, call.Scalar<double>(0), attributes, coefficients});
      ForEach(call, batch.num_packs, AdamBody<T>{batch, coefficients});
    });
  });
}

struct RefuseStepBody {
  ValueCheck check;
  const bool* condition;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    if (condition[i]) check.Report(i, 1);
  }
};

void RefuseStepKernel(DeviceCall& call) {
  ForEach(call, call.input(0).num_elements(),
          RefuseStepBody{call.CheckValues(
                             0, ComplaintOfRefusal(RefuseStepAttributes(call.attributes()).reason)),
                         call.input_data<bool>(0)});
}

}  // namespace

void AddOptimizerGpuKernels(PortableKernelSet& kernels) {
  constexpr PortableOptions kScalarFirst = {.host_scalars = InputBit(0)};
  kernels.Add("SgdUpdate", SgdKernel</*kMomentum=*/false>, kScalarFirst);
  kernels.Add("MomentumUpdate", SgdKernel</*kMomentum=*/true>, kScalarFirst);
  kernels.Add("AdamUpdate", AdamKernel, kScalarFirst);
  kernels.Add("RefuseStepIf", RefuseStepKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD

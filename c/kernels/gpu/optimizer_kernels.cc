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

// Several variables of one group, which one launch updates. The packs that it visits are numbered
// one after another.
template <typename T>
struct VariableBatch {
  static constexpr int kCapacity = 32;

  // Most members are those of `VariableUpdate`.
  struct Entry {
    int64_t first_pack, count;
    int width;
    RowVisit visit;
    T* weights;
    const T* gradients;
    T *first_moments, *second_moments, *velocities;
    int64_t* step;
    int64_t row_size, num_entries;
    const int64_t* rows;
    // For `kNonzeroOfDense`, whether each row is visited.
    const bool* is_nonzero;
  };

  struct Place {
    int entry;
    // The offset in the variable.
    int64_t first;
    // 0 if the pack is to be left alone.
    int lanes;
    // Null for zeros.
    const T* gradients;
  };

  BACKTAPE_HOST_DEVICE Place Locate(int64_t pack) const {
    int found = 0;
    for (int stride = kCapacity / 2; stride > 0; stride /= 2) {
      if (found + stride < size && entries[found + stride].first_pack <= pack) found += stride;
    }
    const Entry& entry = entries[found];
    const int64_t first = (pack - entry.first_pack) * entry.width;
    const int lanes = LanesAt(first, entry.count, entry.width);
    if (entry.visit == RowVisit::kAllOfDense) return {found, first, lanes, entry.gradients + first};

    const int64_t row = first / entry.row_size;
    const int64_t column = first - row * entry.row_size;
    if (entry.visit == RowVisit::kNonzeroOfDense) {
      return {found, first, entry.is_nonzero[row] ? lanes : 0, entry.gradients + first};
    }
    if (entry.visit == RowVisit::kListed) {
      // Here the packs are those of the gradient's values, so `row` counts its entries.
      return {found, entry.rows[row] * entry.row_size + column,
              IsPadding(entry.rows, row) ? 0 : lanes, entry.gradients + first};
    }
    const int64_t listed = FirstEntryFrom(entry.rows, entry.num_entries, row);
    if (listed == entry.num_entries || entry.rows[listed] != row) {
      return {found, first, lanes, nullptr};
    }
    return {found, first, lanes, entry.gradients + listed * entry.row_size + column};
  }

  void Add(const VariableUpdate& update, const bool* is_nonzero) {
    // A variable's buffer is the device's own, and so is aligned. A gradient's may be borrowed.
    const bool packs = IsAligned(update.gradients, alignof(Pack<T>)) &&
                       (update.visit == RowVisit::kAllOfDense || update.row_size % kPackSize == 0);
    const int64_t visited =
        update.visit == RowVisit::kListed ? update.num_entries : update.num_rows;
    Entry& entry = entries[size++];
    entry = {.first_pack = num_packs,
             .count = visited * update.row_size,
             .width = packs ? kPackSize : 1,
             .visit = update.visit,
             .weights = static_cast<T*>(update.weights),
             .gradients = static_cast<const T*>(update.gradients),
             .first_moments = static_cast<T*>(update.first_moments),
             .second_moments = static_cast<T*>(update.second_moments),
             .velocities = static_cast<T*>(update.velocities),
             .step = update.step,
             .row_size = update.row_size,
             .num_entries = update.num_entries,
             .rows = update.rows,
             .is_nonzero = is_nonzero};
    num_packs += CeilDivide(entry.count, entry.width);
  }

  UpdateGuard guard;
  UpdateOptions options;
  ScalarInput<double> learning_rate;
  int size;
  int64_t num_packs;
  Entry entries[kCapacity];
};

// For Adam and RMSprop: counts each variable's step, and works out the step's scalars.
template <typename T>
struct CoefficientsBody {
  VariableBatch<T> batch;
  RmsPropCoefficients<T>* coefficients;

  BACKTAPE_HOST_DEVICE void operator()(int64_t i) const {
    if (!batch.guard.Allows()) return;
    int64_t* const step = batch.entries[i].step;
    if (step != nullptr) *step = math::Add(*step, int64_t{1});
    coefficients[i] = PlanAdaptiveStep<T>(batch.options, step, batch.learning_rate.Read());
  }
};

template <typename T, UpdateRule kRule>
struct StepBody {
  VariableBatch<T> batch;
  const RmsPropCoefficients<T>* coefficients;

  BACKTAPE_HOST_DEVICE static Pack<T> LoadIfKept(const T* array, int64_t first, int lanes) {
    return array != nullptr ? LoadPack(array + first, lanes) : Pack<T>{};
  }

  BACKTAPE_HOST_DEVICE void operator()(int64_t pack) const {
    if (!batch.guard.Allows()) return;
    const auto place = batch.Locate(pack);
    if (place.lanes == 0) return;
    const auto& entry = batch.entries[place.entry];
    const Pack<T> gradients = LoadIfKept(place.gradients, 0, place.lanes);
    Pack<T> weights = LoadPack(entry.weights + place.first, place.lanes);
    Pack<T> velocities = LoadIfKept(entry.velocities, place.first, place.lanes);
    if constexpr (kRule == UpdateRule::kSgd) {
      const SgdCoefficients<T> sgd = PlanSgdStep<T>(batch.options, batch.learning_rate.Read());
      for (int k = 0; k < kPackSize; ++k) {
        if (entry.velocities == nullptr) {
          SgdUpdate(sgd, gradients.lanes[k], weights.lanes[k]);
        } else {
          MomentumUpdate(sgd, gradients.lanes[k], weights.lanes[k], velocities.lanes[k]);
        }
      }
    } else {
      const RmsPropCoefficients<T> scalars = coefficients[place.entry];
      const bool has_first = entry.first_moments != nullptr;
      Pack<T> first = LoadIfKept(entry.first_moments, place.first, place.lanes);
      Pack<T> second = LoadPack(entry.second_moments + place.first, place.lanes);
      for (int k = 0; k < kPackSize; ++k) {
        if constexpr (kRule == UpdateRule::kAdam) {
          AdamUpdate(scalars.moments, gradients.lanes[k], weights.lanes[k], first.lanes[k],
                     second.lanes[k]);
        } else {
          RmsPropUpdate(scalars, /*centered=*/has_first, gradients.lanes[k], weights.lanes[k],
                        first.lanes[k], second.lanes[k], velocities.lanes[k]);
        }
      }
      if (has_first) StorePack(first, place.lanes, entry.first_moments + place.first);
      StorePack(second, place.lanes, entry.second_moments + place.first);
    }
    if (entry.velocities != nullptr) {
      StorePack(velocities, place.lanes, entry.velocities + place.first);
    }
    StorePack(weights, place.lanes, entry.weights + place.first);
  }
};

template <typename T>
struct NonzeroRowsBody {
  struct Either {
    BACKTAPE_HOST_DEVICE int operator()(int a, int b) const { return a | b; }
  };

  const T* gradients;
  int64_t row_size;
  bool* is_nonzero;

  template <typename Team>
  BACKTAPE_HOST_DEVICE void operator()(const Team& team, int64_t row) const {
    int found = 0;
    for (int64_t j = team.rank(); j < row_size; j += team.size()) {
      if (gradients[row * row_size + j] != 0) found = 1;
    }
    found = team.Reduce(found, Either{});
    if (team.rank() == 0) is_nonzero[row] = found != 0;
  }
};

// All launches use this in turn, so that memory cannot run out halfway through the step.
struct StepScratch {
  StepScratch(DeviceCall& call, const UpdatePlan& plan) {
    int64_t marked_rows = 0;
    for (size_t i = 0; i < plan.size(); ++i) {
      const VariableUpdate update = plan[i];
      if (update.visit == RowVisit::kNonzeroOfDense) marked_rows += update.num_rows;
    }
    if (marked_rows > 0) is_nonzero = call.Temporary<bool>(marked_rows);
    if (plan[0].options.has_second_moment()) {
      coefficients = call.Temporary<RmsPropCoefficients<double>>(VariableBatch<double>::kCapacity);
    }
  }

  void* coefficients = nullptr;
  // Each variable has a part of its own.
  bool* is_nonzero = nullptr;
};

template <typename T>
void LaunchBatch(DeviceCall& call, VariableBatch<T>& batch, const StepScratch& scratch) {
  auto* const coefficients = static_cast<RmsPropCoefficients<T>*>(scratch.coefficients);
  if (batch.options.has_second_moment()) {
    ForEach(call, batch.size, CoefficientsBody<T>{batch, coefficients});
  }
  if (batch.options.rule == UpdateRule::kAdam) {
    ForEach(call, batch.num_packs, StepBody<T, UpdateRule::kAdam>{batch, coefficients});
  } else if (batch.options.rule == UpdateRule::kRmsProp) {
    ForEach(call, batch.num_packs, StepBody<T, UpdateRule::kRmsProp>{batch, coefficients});
  } else {
    ForEach(call, batch.num_packs, StepBody<T, UpdateRule::kSgd>{batch, coefficients});
  }
  batch.size = 0;
  batch.num_packs = 0;
}

// Steps the variables that hold T.
template <typename T>
void StepVariablesOf(DeviceCall& call, const UpdatePlan& plan, StepScratch& scratch) {
  VariableBatch<T> batch{.guard = call.GuardUpdates()};
  int64_t group = 0;
  for (size_t i = 0; i < plan.size(); ++i) {
    const VariableUpdate update = plan[i];
    if (update.dtype != DTypeOf<T>()) continue;
    if (update.group != group || batch.size == batch.kCapacity) LaunchBatch(call, batch, scratch);
    group = update.group;
    batch.options = update.options;
    batch.learning_rate = call.Scalar<double>(0);
    if (update.rate_position > 0) batch.learning_rate.pointer += update.rate_position;
    batch.Add(update, scratch.is_nonzero);
    if (update.visit != RowVisit::kNonzeroOfDense || update.num_rows == 0) continue;
    ForEachRow(call, update.num_rows, update.row_size,
               NonzeroRowsBody<T>{static_cast<const T*>(update.gradients), update.row_size,
                                  scratch.is_nonzero});
    scratch.is_nonzero += update.num_rows;
  }
  LaunchBatch(call, batch, scratch);
}

void StepVariables(DeviceCall& call, UpdateOp op) {
  const UpdatePlan plan(call, op);
  StepScratch scratch(call, plan);
  if (!call.ok()) return;
  ForEachType(FloatTypes{}, [&]<typename T>() { StepVariablesOf<T>(call, plan, scratch); });
}

template <UpdateOp kOp>
void StepKernel(DeviceCall& call) {
  StepVariables(call, kOp);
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
  kernels.Add("SgdUpdate", StepKernel<UpdateOp::kSgd>, kScalarFirst);
  kernels.Add("MomentumUpdate", StepKernel<UpdateOp::kMomentum>, kScalarFirst);
  kernels.Add("AdamUpdate", StepKernel<UpdateOp::kAdam>, kScalarFirst);
  kernels.Add("GroupedUpdate", StepKernel<UpdateOp::kGrouped>, kScalarFirst);
  kernels.Add("AverageUpdate", StepKernel<UpdateOp::kAverage>, kScalarFirst);
  kernels.Add("RefuseStepIf", RefuseStepKernel);
}

}  // namespace backtape::internal::BACKTAPE_BUILD

// Learning-rate schedules, by name or from a callback.

#include "c/api/schedules.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/api/attributes.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/option_values.h"
#include "c/api/status.h"
#include "c/api/tensor_callback.h"
#include "c/api/user_data.h"
#include "c/core/status_macros.h"
#include "c/tensor/current_context.h"
#include "c/tensor/device_scope.h"

namespace backtape::internal {
namespace {

using Options = absl::Span<const BT_NamedAttribute>;

// `make` gets the values of `defs`. All schedules have one more option.
template <typename Make>
absl::StatusOr<Schedule> AfterWarmUp(std::vector<AttributeDef> defs, Options options, Make make) {
  defs.emplace_back("warmup_steps", 0);
  BACKTAPE_ASSIGN_OR_RETURN(const OptionValues values,
                            OptionValues::Read(std::move(defs), options));
  const int64_t warmup_steps = values["warmup_steps"].AsInt();
  return warmup_steps == 0 ? make(values) : WarmUp(warmup_steps, make(values));
}

absl::StatusOr<Schedule> MakeDecay(Schedule (*decay)(int64_t, double), const AttributeDef& factor,
                                   Options options) {
  return AfterWarmUp({{"steps", AttributeKind::kInt}, factor}, options,
                     [&](const OptionValues& values) {
                       return decay(values["steps"].AsInt(), values[factor.name].AsFloat());
                     });
}

Schedule DecayAtBoundaries(const OptionValues& values) {
  const IntList& boundaries = values["boundaries"].AsIntList();
  std::vector<double> factors = {1};
  while (factors.size() <= boundaries.size())
    factors.push_back(factors.back() * values["factor"].AsFloat());
  return PiecewiseConstant({boundaries.begin(), boundaries.end()}, std::move(factors));
}

absl::StatusOr<Schedule> MakeSchedule(absl::string_view name, Options options) {
  const AttributeDef final_factor("final_factor", 0.0);
  const AttributeDef factor("factor", AttributeKind::kFloat);
  if (name == "Constant") {
    return AfterWarmUp({}, options, [](const OptionValues& /*values*/) { return WarmUp(0); });
  }
  if (name == "Cosine") return MakeDecay(CosineDecay, final_factor, options);
  if (name == "Exponential") return MakeDecay(ExponentialDecay, factor, options);
  if (name == "Linear") return MakeDecay(LinearDecay, final_factor, options);
  if (name == "MultiStep") {
    return AfterWarmUp({{"boundaries", AttributeKind::kIntList}, factor}, options,
                       DecayAtBoundaries);
  }
  if (name == "Step") return MakeDecay(StepDecay, factor, options);
  return absl::NotFoundError(
      absl::StrCat("there is no schedule \"", name,
                   "\"; the schedules are Constant, Cosine, Exponential, Linear, MultiStep, Step"));
}

}  // namespace

extern "C" {

BT_Status* BT_NewSchedule(BT_Context* context, const char* name, const BT_NamedAttribute* options,
                          int64_t num_options, BT_Schedule** schedule) {
  Clear(schedule);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(name);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(schedule);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(Schedule made, MakeSchedule(name, Options(options, num_options)));
    // Bad values show in a factor.
    const ContextScope scope(context->runtime()->context());
    BACKTAPE_RETURN_IF_ERROR(made(HostScalar(0.0)).status());
    *schedule = new BT_Schedule{std::move(made)};
    return absl::OkStatus();
  });
}

BT_Status* BT_NewCustomSchedule(BT_Context* context, BT_ScheduleCallback callback, void* user_data,
                                BT_Destructor destructor, BT_Schedule** schedule) {
  UserData owned(user_data, destructor);
  Clear(schedule);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(callback);
  BACKTAPE_REQUIRE(schedule);
  return Guard([&] {
    const auto data = std::make_shared<const UserData>(std::move(owned));
    *schedule = new BT_Schedule{[runtime = context->runtime(), callback, data](const Tensor& step) {
      if (!step.ok()) return step;
      return TensorFromCallback(runtime, "factor", [&](BT_Context* lent, BT_Tensor** factor) {
        return callback(data->data(), lent, ToC(step.handle()), factor);
      });
    }};
    return absl::OkStatus();
  });
}

void BT_ReleaseSchedule(BT_Schedule* schedule) { delete schedule; }

BT_Status* BT_ScheduleFactor(const BT_Schedule* schedule, BT_Context* context,
                             const BT_Tensor* step, BT_Tensor** factor) {
  Clear(factor);
  BACKTAPE_REQUIRE(schedule);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(step);
  BACKTAPE_REQUIRE(factor);
  return Guard([&] {
    const ContextScope scope(context);
    return GiveTensor(schedule->factor(ValueOf(step)), *factor);
  });
}

}  // extern "C"
}  // namespace backtape::internal

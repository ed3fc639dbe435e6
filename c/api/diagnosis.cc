// The check for NaN and infinity, and the profiler.

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/api/attributes.h"
#include "c/api/context.h"
#include "c/api/status.h"
#include "c/api/strings.h"
#include "c/api/user_data.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/diagnosis/check_numerics.h"
#include "c/diagnosis/profiler.h"

struct BT_Profiler final : BT_Context {
 public:
  BT_Profiler(BT_Context& parent, const backtape::ProfilerOptions& options)
      : BT_Context(parent), profile_(&parent, options) {
    set_target(&profile_);
  }

  backtape::internal::ProfilingContext& profile() { return profile_; }
  const backtape::internal::ProfilingContext& profile() const { return profile_; }

 private:
  void Route() override { profile_.set_parent(parent()); }

  backtape::internal::ProfilingContext profile_;
};

namespace backtape::internal {
namespace {

class CNumericsCheck final : public BT_Context {
 public:
  CNumericsCheck(BT_Context& parent, BT_LocationCallback locate, UserData user_data)
      : BT_Context(parent), user_data_(std::move(user_data)), check_(&parent, LocatorFor(locate)) {
    set_target(&check_);
  }

 private:
  NumericsContext::Locator LocatorFor(BT_LocationCallback locate) const {
    if (locate == nullptr) return nullptr;
    return [locate, data = user_data_.data()]() -> absl::StatusOr<std::string> {
      constexpr int64_t kCapacity = 1024;
      // The last byte ends the text even if the callback does not.
      char text[kCapacity + 1] = {};
      BACKTAPE_RETURN_IF_ERROR(FromCallback(locate(data, text, kCapacity)));
      return std::string(text);
    };
  }

  void Route() override { check_.set_parent(parent()); }

  UserData user_data_;
  NumericsContext check_;
};

}  // namespace

extern "C" {

BT_Status* BT_NewNumericsCheck(BT_Context* parent, BT_LocationCallback locate, void* user_data,
                               BT_Destructor destructor, BT_Context** check) {
  UserData owned(user_data, destructor);
  Clear(check);
  BACKTAPE_REQUIRE(parent);
  BACKTAPE_REQUIRE(check);
  return Guard([&] {
    BACKTAPE_RETURN_IF_ERROR(parent->CheckRoomForChild());
    *check = new CNumericsCheck(*parent, locate, std::move(owned));
    return absl::OkStatus();
  });
}

BT_Status* BT_NewProfiler(BT_Context* parent, const BT_NamedAttribute* options, int64_t num_options,
                          BT_Profiler** profiler) {
  Clear(profiler);
  BACKTAPE_REQUIRE(parent);
  BACKTAPE_REQUIRE_ARRAY(options, num_options);
  BACKTAPE_REQUIRE(profiler);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(
        const AttributeList values,
        ConvertOptions({{"max_events", static_cast<int64_t>(ProfilerOptions().max_events)}},
                       absl::MakeSpan(options, num_options)));
    const int64_t max_events = values[0].AsInt();
    if (max_events < 0) return InvalidArgument("Profiler: `max_events` is negative: ", max_events);
    BACKTAPE_RETURN_IF_ERROR(parent->CheckRoomForChild());
    *profiler = new BT_Profiler(*parent, {.max_events = static_cast<size_t>(max_events)});
    return absl::OkStatus();
  });
}

void BT_ReleaseProfiler(BT_Profiler* profiler) { BT_ReleaseContext(profiler); }

BT_Context* BT_ProfilerContext(BT_Profiler* profiler) { return profiler; }

void BT_ProfilerStop(BT_Profiler* profiler) {
  if (profiler != nullptr) profiler->profile().Stop();
}

BT_Status* BT_ProfilerTable(const BT_Profiler* profiler, BT_String** table) {
  Clear(table);
  BACKTAPE_REQUIRE(profiler);
  BACKTAPE_REQUIRE(table);
  return Guard([&] { return GiveString(profiler->profile().Table(), table); });
}

BT_Status* BT_ProfilerChromeTrace(const BT_Profiler* profiler, BT_String** json) {
  Clear(json);
  BACKTAPE_REQUIRE(profiler);
  BACKTAPE_REQUIRE(json);
  return Guard([&] { return GiveString(profiler->profile().ChromeTrace(), json); });
}

}  // extern "C"
}  // namespace backtape::internal

// Forward mode.

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/autodiff/birthplace.h"
#include "c/autodiff/forward_context.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/eager/trace_recording.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/current_context.h"

// An accumulator and its context are one object.
struct BT_Accumulator final : BT_Context {
 public:
  explicit BT_Accumulator(BT_Context& parent)
      : BT_Context(parent), forward_(&parent, runtime()->gradients()) {
    set_target(&forward_);
  }

  backtape::internal::ForwardContext& forward() { return forward_; }
  const backtape::internal::Birthplace& birthplace() const { return birthplace_; }

  void set_stopped(bool stopped) {
    stopped_ = stopped;
    Route();
  }

 private:
  void Route() override {
    forward_.SetAnnounced(!stopped_);
    forward_.set_parent(parent());
    set_target(stopped_ ? forward_.parent() : &forward_);
  }

  backtape::internal::ForwardContext forward_;
  backtape::internal::Birthplace birthplace_;
  bool stopped_ = false;
};

namespace backtape::internal {

extern "C" {

BT_Status* BT_NewAccumulator(BT_Context* parent, BT_Tensor* const* primals,
                             BT_Tensor* const* tangents, int64_t num_primals,
                             BT_Accumulator** accumulator) {
  Clear(accumulator);
  BACKTAPE_REQUIRE(parent);
  BACKTAPE_REQUIRE_ARRAY(primals, num_primals);
  BACKTAPE_REQUIRE_ARRAY(tangents, num_primals);
  BACKTAPE_REQUIRE(accumulator);
  return Guard([&] {
    BACKTAPE_RETURN_IF_ERROR(parent->CheckRoomForChild());
    auto made = RefPtr<BT_Accumulator>::Adopt(new BT_Accumulator(*parent));
    BACKTAPE_RETURN_IF_ERROR(made->forward().SetPrimals(Handles(primals, num_primals),
                                                        ShareTensors(tangents, num_primals)));
    made->set_stopped(false);
    *accumulator = made.release();
    return absl::OkStatus();
  });
}

void BT_ReleaseAccumulator(BT_Accumulator* accumulator) { BT_ReleaseContext(accumulator); }

BT_Context* BT_AccumulatorContext(BT_Accumulator* accumulator) { return accumulator; }

void BT_AccumulatorStop(BT_Accumulator* accumulator) {
  if (accumulator != nullptr &&
      accumulator->birthplace().RefuseInLaterTrace("BT_AccumulatorStop").ok()) {
    accumulator->set_stopped(true);
  }
}

void BT_AccumulatorResume(BT_Accumulator* accumulator) {
  if (accumulator != nullptr &&
      accumulator->birthplace().RefuseInLaterTrace("BT_AccumulatorResume").ok()) {
    accumulator->set_stopped(false);
  }
}

BT_Status* BT_AccumulatorJvp(BT_Accumulator* accumulator, const BT_Tensor* target, uint32_t flags,
                             BT_Tensor** tangent) {
  Clear(tangent);
  BACKTAPE_REQUIRE(accumulator);
  BACKTAPE_REQUIRE(target);
  BACKTAPE_REQUIRE_FLAGS(flags, BT_GRADIENT_UNCONNECTED_ZERO);
  BACKTAPE_REQUIRE(tangent);
  return Guard([&] {
    BACKTAPE_RETURN_IF_ERROR(accumulator->birthplace().RefuseInLaterTrace("BT_AccumulatorJvp"));
    TraceRecording::NoteIdentity(FromC(target)->id());
    Tensor result = accumulator->forward().TangentOf(FromC(target));
    if (result.is_null()) {
      if ((flags & BT_GRADIENT_UNCONNECTED_ZERO) == 0) return absl::OkStatus();
      const ContextScope scope(accumulator->parent());
      result = ZerosBeside(*FromC(target));
    }
    BACKTAPE_RETURN_IF_ERROR(result.status());
    *tangent = ToC(std::move(result).TakeHandle().release());
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace backtape::internal

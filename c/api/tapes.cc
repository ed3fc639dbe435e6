// Tapes.

#include "c/api/tapes.h"

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/api/strings.h"
#include "c/autodiff/birthplace.h"
#include "c/autodiff/tape_jacobian.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/eager/owned_handles.h"
#include "c/eager/tape.h"
#include "c/eager/tape_graph.h"
#include "c/experimental/gradients/standard_gradients.h"
#include "c/experimental/gradients/tape/tape_context.h"
#include "c/ops/array_ops.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/current_context.h"

// A tape and its context are one object. Its records, which point into the runtime, are members of
// this class, and so go before the base class lets the runtime go.
struct BT_Tape final : BT_Context {
 public:
  BT_Tape(BT_Context& parent, uint32_t flags)
      : BT_Context(parent),
        tape_(backtape::StandardTapeOps(), (flags & BT_TAPE_PERSISTENT) != 0),
        recorder_(&parent, &tape_, &runtime()->gradients(),
                  (flags & BT_TAPE_WATCH_EXPLICITLY) == 0) {
    tape_.AllowInterrupts();
    Route();
  }

  backtape::Tape& tape() { return tape_; }
  const backtape::TapeContext& recorder() const { return recorder_; }
  const backtape::internal::Birthplace& birthplace() const { return birthplace_; }

  bool is_recording() const { return !stopped_ && !tape_.used_up(); }
  void set_stopped(bool stopped) {
    stopped_ = stopped;
    Route();
  }

 private:
  void Route() override {
    tape_.MakeThisThreadHome();
    tape_.SetAnnounced(!stopped_);
    recorder_.set_parent(parent());
    set_target(stopped_ ? recorder_.parent() : &recorder_);
  }

  backtape::Tape tape_;
  backtape::TapeContext recorder_;
  backtape::internal::Birthplace birthplace_;
  bool stopped_ = false;
};

namespace backtape::internal {
namespace {

// Records on a tape from one more thread.
class WorkerContext final : public BT_Context {
 public:
  WorkerContext(BT_Context& parent, BT_Tape& tape)
      : BT_Context(parent),
        tape_(RefPtr<BT_Tape>::Share(&tape)),
        recorder_(&parent, tape.recorder()) {
    set_target(&recorder_);
  }

 private:
  void Route() override { recorder_.set_parent(parent()); }

  const RefPtr<BT_Tape> tape_;
  TapeContext recorder_;
};

// On failure all of `gradients` are null.
absl::Status FillWithZeros(BT_Context& context, HandleSpan sources,
                           absl::Span<AbstractTensorHandle*> gradients) {
  ReleaseGuard guard(gradients);
  const ContextScope scope(&context);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (gradients[i] != nullptr) continue;
    Tensor zeros = ZerosBeside(*sources[i]);
    BACKTAPE_RETURN_IF_ERROR(zeros.status());
    gradients[i] = std::move(zeros).TakeHandle().release();
  }
  guard.Dismiss();
  return absl::OkStatus();
}

}  // namespace

Tape& TapeOf(BT_Tape& tape) { return tape.tape(); }

extern "C" {

BT_Status* BT_NewTape(BT_Context* parent, uint32_t flags, BT_Tape** tape) {
  Clear(tape);
  BACKTAPE_REQUIRE(parent);
  BACKTAPE_REQUIRE_FLAGS(flags, BT_TAPE_PERSISTENT | BT_TAPE_WATCH_EXPLICITLY);
  BACKTAPE_REQUIRE(tape);
  return Guard([&] {
    BACKTAPE_RETURN_IF_ERROR(parent->CheckRoomForChild());
    *tape = new BT_Tape(*parent, flags);
    return absl::OkStatus();
  });
}

void BT_ReleaseTape(BT_Tape* tape) { BT_ReleaseContext(tape); }

BT_Context* BT_TapeContext(BT_Tape* tape) { return tape; }

BT_Status* BT_TapeShare(BT_Tape* tape, BT_Context* parent, BT_Context** context) {
  Clear(context);
  BACKTAPE_REQUIRE(tape);
  BACKTAPE_REQUIRE(parent);
  BACKTAPE_REQUIRE(context);
  return Guard([&] {
    if (parent->runtime() != tape->runtime()) {
      return InvalidArgument("BT_TapeShare: the parent and the tape are of different runtimes");
    }
    BACKTAPE_RETURN_IF_ERROR(tape->birthplace().RefuseInLaterTrace("BT_TapeShare"));
    BACKTAPE_RETURN_IF_ERROR(parent->CheckRoomForChild());
    *context = new WorkerContext(*parent, *tape);
    tape->tape().Share();
    return absl::OkStatus();
  });
}

BT_Status* BT_TapeWatch(BT_Tape* tape, const BT_Tensor* tensor) {
  BACKTAPE_REQUIRE(tape);
  BACKTAPE_REQUIRE(tensor);
  return Guard([&] {
    BACKTAPE_RETURN_IF_ERROR(tape->birthplace().RefuseInLaterTrace("BT_TapeWatch"));
    tape->tape().Watch(FromC(tensor));
    return absl::OkStatus();
  });
}

void BT_TapeStop(BT_Tape* tape) {
  if (tape != nullptr && tape->birthplace().RefuseInLaterTrace("BT_TapeStop").ok()) {
    tape->set_stopped(true);
  }
}

void BT_TapeResume(BT_Tape* tape) {
  if (tape != nullptr && tape->birthplace().RefuseInLaterTrace("BT_TapeResume").ok()) {
    tape->set_stopped(false);
  }
}

int32_t BT_TapeIsRecording(const BT_Tape* tape) { return tape != nullptr && tape->is_recording(); }

BT_Status* BT_TapeGradient(BT_Tape* tape, BT_Context* context, BT_Tensor* const* targets,
                           BT_Tensor* const* output_gradients, int64_t num_targets,
                           BT_Tensor* const* sources, int64_t num_sources, uint32_t flags,
                           BT_Tensor** gradients) {
  const absl::Span<AbstractTensorHandle*> results = ClearedOutputs(gradients, num_sources);
  BACKTAPE_REQUIRE(tape);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(targets, num_targets);
  BACKTAPE_REQUIRE_ARRAY(sources, num_sources);
  BACKTAPE_REQUIRE_FLAGS(flags, BT_GRADIENT_UNCONNECTED_ZERO);
  BACKTAPE_REQUIRE_ARRAY(gradients, num_sources);
  return Guard([&] {
    if (context->runtime() != tape->runtime()) {
      return InvalidArgument("Gradient: the context and the tape are of different runtimes");
    }
    BACKTAPE_RETURN_IF_ERROR(tape->birthplace().RefuseInLaterTrace("BT_TapeGradient", tape->tape(),
                                                                   Handles(targets, num_targets)));
    BACKTAPE_RETURN_IF_ERROR(tape->tape().ComputeGradient(
        context, Handles(targets, num_targets), Handles(sources, num_sources),
        Handles(output_gradients, output_gradients != nullptr ? num_targets : 0), results));
    if ((flags & BT_GRADIENT_UNCONNECTED_ZERO) == 0) return absl::OkStatus();
    return FillWithZeros(*context, Handles(sources, num_sources), results);
  });
}

BT_Status* BT_TapeToGraphviz(BT_Tape* tape, BT_String** dot) {
  Clear(dot);
  BACKTAPE_REQUIRE(tape);
  BACKTAPE_REQUIRE(dot);
  return Guard([&] { return GiveString(ToGraphviz(tape->tape()), dot); });
}

BT_Status* BT_TapeJacobian(BT_Tape* tape, BT_Context* context, BT_Tensor* target,
                           BT_Tensor* const* sources, int64_t num_sources, uint32_t flags,
                           BT_Tensor** jacobians) {
  constexpr uint32_t kKinds = BT_JACOBIAN_BATCH | BT_JACOBIAN_BY_SHAPE;
  const absl::Span<AbstractTensorHandle*> results = ClearedOutputs(jacobians, num_sources);
  BACKTAPE_REQUIRE(tape);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(target);
  BACKTAPE_REQUIRE_ARRAY(sources, num_sources);
  BACKTAPE_REQUIRE_FLAGS(flags, BT_GRADIENT_UNCONNECTED_ZERO | kKinds);
  BACKTAPE_REQUIRE_ARRAY(jacobians, num_sources);
  return Guard([&] {
    if (context->runtime() != tape->runtime()) {
      return InvalidArgument("Jacobian: the context and the tape are of different runtimes");
    }
    if ((flags & kKinds) == kKinds) {
      return InvalidArgument("BT_JACOBIAN_BATCH and BT_JACOBIAN_BY_SHAPE exclude each other");
    }
    BACKTAPE_RETURN_IF_ERROR(tape->birthplace().RefuseInLaterTrace("BT_TapeJacobian", tape->tape(),
                                                                   Handles(&target, 1)));
    JacobianRequest request{.registry = &tape->runtime()->gradients()};
    if ((flags & BT_JACOBIAN_BATCH) != 0) request.kind = JacobianKind::kBatch;
    if ((flags & BT_JACOBIAN_BY_SHAPE) != 0) request.kind = JacobianKind::kByShape;
    if ((flags & BT_GRADIENT_UNCONNECTED_ZERO) != 0) {
      request.unconnected = UnconnectedGradients::kZero;
    }
    BACKTAPE_ASSIGN_OR_RETURN(
        std::vector<Tensor> tensors,
        TapeJacobian(tape->tape(), context, FromC(target), Handles(sources, num_sources), request));
    StoreAll(std::move(tensors), results);
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace backtape::internal

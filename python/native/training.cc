// Tapes.

#include <cstdint>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "python/native/bindings.h"
#include "python/native/contexts.h"
#include "python/native/distributed.h"
#include "python/native/tensor.h"

namespace backtape::internal {
namespace {

class Tape {
 public:
  Tape(bool persistent, bool watch_variables)
      : flags_((persistent ? BT_TAPE_PERSISTENT : 0) |
               (watch_variables ? 0 : BT_TAPE_WATCH_EXPLICITLY)) {}

  void Enter() {
    if (entered_) throw nb::value_error("GradientTape: this tape is already recording");
    EnterContext(BT_TapeContext(Get()));
    BT_TapeResume(tape_.get());
    entered_ = true;
  }

  void Leave() {
    LeaveContext(BT_TapeContext(Get()));
    BT_TapeStop(tape_.get());
    entered_ = false;
  }

  // Pauses the tape while it is entered.
  class Pause {
   public:
    explicit Pause(Tape& tape) : tape_(tape) {}

    void Enter() { was_recording_ = tape_.SetRecording(false); }
    void Leave() { tape_.SetRecording(was_recording_); }

   private:
    Tape& tape_;
    bool was_recording_ = false;
  };

  // Has one more thread record on the tape while it is entered. `Share` comes first.
  class Worker {
   public:
    explicit Worker(Tape& tape) : tape_(tape) {}

    void Enter() {
      if (IsEnteredOnThisThread(BT_TapeContext(tape_.tape_.get()))) return;
      // The pass holds the tape's lock, and may be waiting for the GIL.
      if (tape_.passes_ > 0) {
        throw std::runtime_error("GradientTape.share: the tape is computing gradients");
      }
      ContextPtr context;
      Check(BT_TapeShare(tape_.tape_.get(), RootContext(), Out(context)));
      EnterContext(context.get());
      context_ = std::move(context);
      ++tape_.workers_;
    }

    void Leave() {
      if (context_ == nullptr) return;
      LeaveContext(context_.get());
      context_.reset();
      --tape_.workers_;
    }

   private:
    Tape& tape_;
    ContextPtr context_;
  };

  void Share() {
    if (shared_) return;
    ContextPtr unused;
    Check(BT_TapeShare(Get(), RootContext(), Out(unused)));
    shared_ = true;
  }

  // Returns whether it was recording.
  bool SetRecording(bool recording) {
    if (!entered_) throw std::runtime_error("GradientTape: this tape is not recording");
    const bool was_recording = BT_TapeIsRecording(Get()) != 0;
    (recording ? BT_TapeResume : BT_TapeStop)(Get());
    return was_recording;
  }

  void Watch(const Handle& handle) {
    Check(BT_TapeWatch(workers_ > 0 ? tape_.get() : Get(), handle.tensor.get()));
  }

  nb::str ToGraphviz() { return TextOf(BT_TapeToGraphviz, Get()); }

  bool IsEntered() const { return entered_; }

  nb::list Gradient(const nb::tuple& target_objects, const nb::tuple& seed_objects,
                    const nb::tuple& source_objects, bool zeros) {
    const std::vector<BT_Tensor*> targets = UnwrapAll(target_objects);
    const std::vector<BT_Tensor*> seeds = UnwrapAll(seed_objects);
    const std::vector<BT_Tensor*> sources = UnwrapAll(source_objects);
    if (!seeds.empty() && seeds.size() != targets.size()) {
      throw nb::value_error("gradient: `output_gradients` must have one entry per target");
    }
    BT_Tape* const tape = Get();
    BT_Context* const context = CurrentContext();
    Results gradients(sources.size());
    const BackwardPass pass(*this);
    CheckWithoutGil([&] {
      return BT_TapeGradient(tape, context, targets.data(), seeds.empty() ? nullptr : seeds.data(),
                             std::ssize(targets), sources.data(), std::ssize(sources),
                             zeros ? BT_GRADIENT_UNCONNECTED_ZERO : 0, gradients.data());
    });
    return gradients.ToList();
  }

  nb::list Jacobian(const Handle& target, const nb::tuple& source_objects, bool zeros, bool batch,
                    bool by_shape) {
    const std::vector<BT_Tensor*> sources = UnwrapAll(source_objects);
    const uint32_t flags = (zeros ? BT_GRADIENT_UNCONNECTED_ZERO : 0) |
                           (batch ? BT_JACOBIAN_BATCH : 0) | (by_shape ? BT_JACOBIAN_BY_SHAPE : 0);
    BT_Tape* const tape = Get();
    BT_Context* const context = CurrentContext();
    Results jacobians(sources.size());
    const BackwardPass pass(*this);
    CheckWithoutGil([&] {
      return BT_TapeJacobian(tape, context, target.tensor.get(), sources.data(),
                             std::ssize(sources), flags, jacobians.data());
    });
    return jacobians.ToList();
  }

  nb::list ParallelGradient(NativeDataParallel& parallel, nb::handle loss, int64_t examples,
                            bool accumulate) {
    BT_Tape* const tape = Get();
    const BackwardPass pass(*this);
    return parallel.Backward(tape, TryUnwrap(loss), examples, accumulate);
  }

 private:
  // Reserves the tape for this thread, which is about to give up the GIL.
  struct BackwardPass {
    explicit BackwardPass(Tape& tape) : tape(tape) {
      if (tape.workers_ > 0) {
        throw std::runtime_error(
            "GradientTape: a function from `share` is still running; wait for it first");
      }
      ++tape.passes_;
      tape.pass_thread_ = std::this_thread::get_id();
    }
    ~BackwardPass() { --tape.passes_; }

    Tape& tape;
  };

  // A tape serves one thread at a time. It is made at its first use, so that what other threads
  // compute before that is a constant.
  BT_Tape* Get() {
    if (tape_ == nullptr) {
      Check(BT_NewTape(RootContext(), flags_, Out(tape_)));
      BT_TapeStop(tape_.get());
    }
    if ((entered_ && !IsEnteredOnThisThread(BT_TapeContext(tape_.get()))) ||
        (passes_ > 0 && pass_thread_ != std::this_thread::get_id())) {
      throw std::runtime_error("GradientTape: another thread is using this tape");
    }
    return tape_.get();
  }

  const uint32_t flags_;
  Owned<BT_Tape, BT_ReleaseTape> tape_;
  bool entered_ = false;
  bool shared_ = false;
  int workers_ = 0;
  int passes_ = 0;
  std::thread::id pass_thread_;
};

}  // namespace

void BindTraining(nb::module_& module) {
  nb::class_<Tape>(module, "Tape")
      .def(nb::init<bool, bool>())
      .def("enter", &Tape::Enter)
      .def("leave", &Tape::Leave)
      .def("share", &Tape::Share)
      .def("watch", &Tape::Watch)
      .def("to_graphviz", &Tape::ToGraphviz)
      .def("is_entered", &Tape::IsEntered)
      .def("jacobian", &Tape::Jacobian)
      .def("parallel_gradient", &Tape::ParallelGradient, nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg())
      .def("gradient", &Tape::Gradient);
  nb::class_<Tape::Pause>(module, "TapePause")
      .def(nb::init<Tape&>(), nb::keep_alive<1, 2>())
      .def("enter", &Tape::Pause::Enter)
      .def("leave", &Tape::Pause::Leave);
  nb::class_<Tape::Worker>(module, "TapeWorker")
      .def(nb::init<Tape&>(), nb::keep_alive<1, 2>())
      .def("enter", &Tape::Worker::Enter)
      .def("leave", &Tape::Worker::Leave);
}

}  // namespace backtape::internal

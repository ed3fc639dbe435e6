// Gradients of code that is written with `Tensor`.
//
//   GradientTape tape;  // Records on this thread until it stops or goes out of scope.
//   Tensor loss = Mean(Square(MatMul(x, w) - y));
//   absl::StatusOr<std::vector<Tensor>> gradients = tape.Gradient(loss, {w});
//
// The backward pass runs in the context that is current at the call. So a tape that is still
// recording then records it, and can differentiate it in turn.

#ifndef BACKTAPE_C_AUTODIFF_GRADIENT_TAPE_H_
#define BACKTAPE_C_AUTODIFF_GRADIENT_TAPE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/autodiff/birthplace.h"
#include "c/eager/failure.h"
#include "c/eager/gradients.h"
#include "c/eager/tape.h"
#include "c/eager/tape_graph.h"
#include "c/experimental/gradients/tape/tape_context.h"
#include "c/runtime/variable.h"
#include "c/tensor/current_context.h"
#include "c/tensor/tensor.h"

namespace backtape {

namespace internal {
struct JacobianRequest;
}  // namespace internal

// A parameter type: a tensor, a variable, a vector of either, or a braced list that mixes them.
// Like a string_view, it must not outlive the call.
class Sources {
 public:
  class Item {
   public:
    // NOLINTBEGIN(google-explicit-constructor): converting is these classes' job.
    Item(const Tensor& tensor) : tensor_(&tensor) {}
    Item(const Variable& variable) : tensor_(&variable.resource()) {}

   private:
    friend class Sources;
    const Tensor* tensor_;
  };

  Sources(const Tensor& tensor) : tensors_(&tensor, 1) {}
  Sources(const Variable& variable) : variables_(&variable, 1) {}
  Sources(absl::Span<const Tensor> tensors) : tensors_(tensors) {}
  Sources(absl::Span<const Variable> variables) : variables_(variables) {}
  Sources(const std::vector<Tensor>& tensors) : tensors_(tensors) {}
  Sources(const std::vector<Variable>& variables) : variables_(variables) {}
  Sources(std::initializer_list<Item> items) : items_(items) {}
  // NOLINTEND(google-explicit-constructor)

  size_t size() const { return tensors_.size() + variables_.size() + items_.size(); }

  // For a variable, its resource.
  const Tensor& operator[](size_t i) const {
    if (!tensors_.empty()) return tensors_[i];
    return variables_.empty() ? *items_[i].tensor_ : variables_[i].resource();
  }

 private:
  absl::Span<const Tensor> tensors_;
  absl::Span<const Variable> variables_;
  absl::Span<const Item> items_;
};

struct GradientTapeOptions {
  // A persistent tape computes gradients any number of times, and keeps what it saved until it
  // goes. If it is still recording, it records its own backward pass.
  bool persistent = false;
  // Whether reading a trainable variable watches it.
  bool watch_variables = true;
  // Borrowed. Null stands for the default runtime's.
  const GradientRegistry* registry = nullptr;
};

// What a source gets if it is not watched, or does not reach a target: a null tensor, or zeros.
enum class UnconnectedGradients : uint8_t { kNone, kZero };

struct GradientOptions {
  // The weight of each target's elements: ones if this is empty, and zeros for a null tensor.
  std::vector<Tensor> output_gradients;
  UnconnectedGradients unconnected = UnconnectedGradients::kNone;
  // Gets a source's position and its gradient (null if unconnected) as soon as that is complete,
  // while the backward pass still runs. An error ends the pass.
  std::function<absl::Status(size_t source, const Tensor& gradient)> on_source;
};

// Belongs to the thread that made it. Tapes nest, and may stop in any order.
//
// A derivative fails if it passes through a recorded tensor and then through another thread that
// does not record, or through an assignment to a variable. `StopGradient` says that this is meant.
class GradientTape {
 public:
  explicit GradientTape(const GradientTapeOptions& options = {});

  // Has later ops on these recorded. Tensors without a value or without gradients are ignored here,
  // and are an error as sources of `Gradient`.
  void Watch(const Sources& sources);

  // What runs between `Stop` and `Resume` is a constant to this tape. It resumes as the innermost.
  void Stop();
  void Resume();
  bool is_recording() const { return entry_.entered(); }

  // A version of `function` that records on this tape on whichever thread calls it. Calls may run
  // at once, and beside this thread's own ops. They must end before the tape does.
  //
  //   auto branch = std::async(tape.Share([&] { return MatMul(h, w); }));
  template <typename Function>
  auto Share(Function function) {
    tape_.Share();
    return
        [this, function = std::move(function)](
            auto&&... arguments) -> std::invoke_result_t<const Function&, decltype(arguments)...> {
          const Worker worker(*this);
          return function(std::forward<decltype(arguments)>(arguments)...);
        };
  }

  // Per source, the gradient of each element of `target`: a tensor with the target's axes and then
  // the source's. It takes a backward pass per element, and counts as one call of `Gradient`.
  absl::StatusOr<std::vector<Tensor>> Jacobian(
      const Tensor& target, const Sources& sources,
      UnconnectedGradients unconnected = UnconnectedGradients::kNone);

  // For a `target` [b, y...] whose row i depends only on row i of `source` [b, x...]: the Jacobians
  // of the rows, [b, y..., x...], in a b-th of the passes. Zeros if the two are not connected.
  Tensor BatchJacobian(const Tensor& target, const Sources::Item& source);

  // Per source, the gradient of the sum of all the targets' elements. This stops a one-shot tape
  // for good. An error in a target or a source is returned, and changes nothing. So is one that a
  // tensor of this step holds and nobody has looked at.
  absl::StatusOr<std::vector<Tensor>> Gradient(const Tensor& target, const Sources& sources,
                                               const GradientOptions& options = {}) {
    return Gradient(absl::Span<const Tensor>(&target, 1), sources, options);
  }
  absl::StatusOr<std::vector<Tensor>> Gradient(absl::Span<const Tensor> targets,
                                               const Sources& sources,
                                               const GradientOptions& options = {});

  // What has been recorded, for Graphviz. A one-shot tape must be drawn before its `Gradient`.
  absl::StatusOr<std::string> ToGraphviz() const { return backtape::ToGraphviz(tape_); }

 private:
  // Has this thread record on the tape while it lasts.
  class Worker {
   public:
    explicit Worker(GradientTape& owner);
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker();

   private:
    GradientTape& owner_;
    TapeContext context_;
    internal::ContextEntry entry_;
    internal::UnseenErrors errors_;
  };

  absl::Status TakeUnseenError();
  absl::StatusOr<std::vector<Tensor>> Jacobians(const Tensor& target, const Sources& sources,
                                                const internal::JacobianRequest& request);

  Tape tape_;
  TapeContext context_;
  internal::ContextEntry entry_;
  internal::Birthplace birthplace_;
  internal::UnseenErrors errors_;
  // Those that workers have left unseen. The tape's lock guards them.
  std::vector<internal::Failure> workers_errors_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_AUTODIFF_GRADIENT_TAPE_H_

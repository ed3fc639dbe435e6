// Gradient rules, and the registry that maps op names to them.
//
// Most rules are a few lines with `MakeGradient`; this header is the interface beneath it.

#ifndef BACKTAPE_C_EAGER_GRADIENTS_H_
#define BACKTAPE_C_EAGER_GRADIENTS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/core/attribute.h"
#include "c/core/host_allocator.h"
#include "c/eager/abstract_context.h"
#include "c/eager/abstract_tensor_handle.h"
#include "c/eager/op_def.h"
#include "c/eager/op_map.h"

namespace backtape {

// An op that has just run. It borrows everything, and is valid only during a registerer's call.
struct ForwardOperation {
  absl::string_view op_name;
  HandleSpan inputs;
  HandleSpan outputs;
  Attributes attrs;
  // In rising order, the inputs that will never need a gradient: those that the tape does not
  // watch, and integers. A rule saves nothing for their sake.
  absl::Span<const int64_t> skip_input_indices;
  // As in `OpSchema`.
  bool broadcasts = false;

  bool Skips(size_t input) const {
    return std::ranges::binary_search(skip_input_indices, static_cast<int64_t>(input));
  }
};

namespace internal {

// What a tape adds to the arguments of `Compute`.
struct BackwardStep {
  // Per input, whether its gradient leads to a source.
  const uint8_t* wanted;
  // The tape's own references to `grad_outputs`. A rule may take one and leave null, so that a
  // kernel can overwrite the gradient.
  AbstractTensorHandle** grad_outputs;
};

class BackwardPass;

}  // namespace internal

// The backward half of one recorded op. It holds a reference to each tensor that it needs.
class GradientFunction : public internal::Pooled {
 public:
  GradientFunction() = default;
  GradientFunction(const GradientFunction&) = delete;
  GradientFunction& operator=(const GradientFunction&) = delete;
  virtual ~GradientFunction() = default;

  // Computes the inputs' gradients with ops that run in `ctx`, which makes them differentiable.
  //
  // `grad_outputs` are borrowed; null means zero, and a tape never calls with all of them null.
  // `grad_inputs` arrive null, and the caller owns what is put there, on failure too. One that
  // stays null is zero. Each has its input's dtype and shape, or the broadcast shape if the op
  // broadcasts. A persistent tape may call this many times.
  virtual absl::Status Compute(AbstractContext* ctx,
                               absl::Span<AbstractTensorHandle* const> grad_outputs,
                               absl::Span<AbstractTensorHandle*> grad_inputs) = 0;

 protected:
  // During `Compute`: false if the caller has no use for this input's gradient.
  bool IsWanted(size_t input) const { return step_ == nullptr || step_->wanted[input] != 0; }

  // Null unless a tape is the caller.
  const internal::BackwardStep* backward_step() const { return step_; }

 private:
  friend class internal::BackwardPass;

  // Whether the one input's gradient is that of the one output. A backward pass may then hand a
  // deferred gradient on as it is, and not call `Compute`.
  virtual bool PassesGradientOn() const { return false; }

  const internal::BackwardStep* step_ = nullptr;
};

// A registerer. It returns a new function, which the caller owns.
using GradientFunctionFactory = std::function<GradientFunction*(const ForwardOperation& op)>;

struct RegistererOptions {
  // Inputs whose values the rule never saves. Only these keep their donation marks under a tape, so
  // that a kernel may overwrite them. A rule that saves one all the same is reported as an error.
  InputMask unsaved_inputs = 0;
  // The outputs are constants: no tape records the op, or calls its registerer.
  bool constant_outputs = false;
};

// Maps op names to registerers. A thread-safe value: a copy can be extended on its own.
class GradientRegistry {
 public:
  struct Entry {
    GradientFunctionFactory registerer;
    RegistererOptions options;
  };

  // AlreadyExists if the op has a gradient.
  absl::Status Register(absl::string_view op_name, GradientFunctionFactory registerer,
                        RegistererOptions options = {});

  // Like `Register`, but takes the place of any gradient that the op has.
  absl::Status Replace(absl::string_view op_name, GradientFunctionFactory registerer,
                       RegistererOptions options = {});

  // Calls the op's registerer. NotFound if it has none.
  absl::Status Lookup(const ForwardOperation& op,
                      std::unique_ptr<GradientFunction>* gradient_function) const;

  // Null if `op` has no gradient. The entry lasts as long as the registry.
  const Entry* Find(const OpDef& op) const { return entries_.Find(op.index()); }

 private:
  internal::OpMap<Entry> entries_;
};

namespace internal {

absl::Status MissingGradient(absl::string_view op_name);

// Calls the registerer, and refuses a null result.
absl::Status MakeGradientFunction(const GradientRegistry::Entry& entry, const ForwardOperation& op,
                                  std::unique_ptr<GradientFunction>& function);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_EAGER_GRADIENTS_H_

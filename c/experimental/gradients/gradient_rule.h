// Writes a gradient as one expression per input.
//
//   GradientFunction* MulRegisterer(const ForwardOperation& op) {
//     return MakeGradient(op, [y = SavedInput(op, 1)](Tensor g) { return std::move(g) * y; },
//                         [x = SavedInput(op, 0)](Tensor g) { return std::move(g) * x; });
//   }
//
// What a rule captures is what the tape saves. The rule of an input that needs no gradient is
// dropped at once, with its captures. Rules run with `Compute`'s context as the current one.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_GRADIENT_RULE_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_GRADIENT_RULE_H_

#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/eager/gradients.h"
#include "c/tensor/tensor.h"

namespace backtape {

// For a rule's captures. Null if the op has no such input or output.
inline Tensor SavedInput(const ForwardOperation& op, size_t i) {
  return Tensor(HandlePtr::Share(i < op.inputs.size() ? op.inputs[i] : nullptr));
}
inline Tensor SavedOutput(const ForwardOperation& op, size_t i = 0) {
  return Tensor(HandlePtr::Share(i < op.outputs.size() ? op.outputs[i] : nullptr));
}

// The rule of an input that gets the output's gradient as it is, and of one that gets none.
inline constexpr auto kSameGradient = [](Tensor g) { return g; };
inline constexpr auto kNoGradient = [](absl::Span<const Tensor> /*g*/) { return Tensor(); };

namespace internal {

// The part of every rule-based function that does not depend on the rules.
class RuleGradient : public GradientFunction {
 public:
  absl::Status Compute(AbstractContext* ctx, absl::Span<AbstractTensorHandle* const> grad_outputs,
                       absl::Span<AbstractTensorHandle*> grad_inputs) final;

 protected:
  explicit RuleGradient(size_t num_rules) : num_rules_(num_rules) {}

 private:
  absl::Status ComputeWith(AbstractContext* ctx,
                           absl::Span<AbstractTensorHandle* const> grad_outputs,
                           absl::Span<Tensor> upstream,
                           absl::Span<AbstractTensorHandle*> grad_inputs);

  // If `is_last`, no other rule will run, and this one may consume `upstream`.
  virtual Tensor Apply(size_t input, absl::Span<Tensor> upstream, bool is_last) = 0;

  size_t num_rules_;
};

template <typename... Rules>
class PerInputGradient final : public RuleGradient {
 public:
  template <size_t... kInputs>
  PerInputGradient(const ForwardOperation& op, std::index_sequence<kInputs...> /*inputs*/,
                   Rules&... rules)
      : RuleGradient(sizeof...(Rules)),
        rules_(op.Skips(kInputs) ? std::nullopt : std::optional<Rules>(std::move(rules))...) {}

 private:
  Tensor Apply(size_t input, absl::Span<Tensor> upstream, bool is_last) override {
    return ApplyFrom<0>(input, upstream, is_last);
  }

  template <size_t kInput>
  Tensor ApplyFrom(size_t input, absl::Span<Tensor> upstream, bool is_last) const {
    if constexpr (kInput + 1 < sizeof...(Rules)) {
      if (input != kInput) return ApplyFrom<kInput + 1>(input, upstream, is_last);
    }
    const auto& rule = std::get<kInput>(rules_);
    if (!rule) return {};
    if constexpr (std::is_invocable_v<decltype(*rule), Tensor>) {
      return (*rule)(is_last ? std::move(upstream[0]) : Tensor(upstream[0]));
    } else {
      return (*rule)(absl::Span<const Tensor>(upstream));
    }
  }

  std::tuple<std::optional<Rules>...> rules_;
};

template <typename Rule>
class ListGradient final : public RuleGradient {
 public:
  ListGradient(size_t num_inputs, Rule rule) : RuleGradient(num_inputs), rule_(std::move(rule)) {}

 private:
  Tensor Apply(size_t input, absl::Span<Tensor> upstream, bool /*is_last*/) override {
    return rule_(input, absl::Span<const Tensor>(upstream));
  }

  const Rule rule_;
};

}  // namespace internal

// Takes one rule per input of `op`. A rule gets the gradient of the op's only output as a `Tensor`,
// or those of all outputs as an `absl::Span<const Tensor>`, in which a null tensor is zero. It
// returns its input's gradient, or a null tensor for zero. The caller owns the result.
template <typename... Rules>
GradientFunction* MakeGradient(const ForwardOperation& op, Rules... rules) {
  return new internal::PerInputGradient<Rules...>(op, std::index_sequence_for<Rules...>(),
                                                  rules...);
}

// For an op with any number of inputs. `rule` gets an input's position and the outputs' gradients.
template <typename Rule>
GradientFunction* MakeListGradient(const ForwardOperation& op, Rule rule) {
  return new internal::ListGradient<Rule>(op.inputs.size(), std::move(rule));
}

}  // namespace backtape

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_GRADIENT_RULE_H_

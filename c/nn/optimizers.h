// Optimizers, which update variables from their gradients.
//
//   Adam adam({w, b}, {.learning_rate = 1e-3});
//   GradientTape tape;
//   Tensor loss = ...;
//   absl::Status status = adam.Step(tape.Gradient(loss, adam.variables()));
//
// The formulas are PyTorch's, with w for a variable and g for its gradient. Every optimizer has
// these options too:
//
//   max_gradient_norm  Gradients are first clipped to this global norm, as by `ClipByGlobalNorm`.
//                      A step fails if their norm is NaN or infinite.
//   schedule           A step's rate is `learning_rate` times the schedule's factor. Only steps
//                      that succeed are counted. One fails if the rate is negative or not finite.

#ifndef BACKTAPE_C_NN_OPTIMIZERS_H_
#define BACKTAPE_C_NN_OPTIMIZERS_H_

#include <cstddef>
#include <limits>
#include <source_location>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/nn/schedules.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/variable.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

// A step updates all variables or, if it fails, none. Bad options are reported by `Step`. A step
// does not wait for a GPU, so there an error that depends on values comes from the next read.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  const std::vector<Variable>& variables() const { return variables_; }

  // Takes one gradient per variable. A variable whose gradient is null is left alone, but it is an
  // error if all are null. A variable that is listed twice is updated once, and it is an error if
  // its gradients differ. `place` is for a diagnosis to name.
  absl::Status Step(const std::vector<Tensor>& gradients,
                    std::source_location place = std::source_location::current());

  // Likewise, straight from `GradientTape::Gradient`, whose error it returns.
  absl::Status Step(const absl::StatusOr<std::vector<Tensor>>& gradients,
                    std::source_location place = std::source_location::current()) {
    return gradients.ok() ? Step(*gradients, place) : gradients.status();
  }

  // An error unless it is finite and not negative.
  absl::Status SetLearningRate(double learning_rate);

  // A float64 scalar, without the schedule's factor.
  const Variable& learning_rate() const { return learning_rate_; }

  // All that a checkpoint needs, beside the model, to go on bit for bit: "learning_rate", and any
  // "schedule_step". If it keeps state per variable, each distinct one follows as "variable.i",
  // with that state as "variable.i.NAME".
  NamedVariables State() const;

 private:
  // An optimizer of your own needs no base: it assigns to variables.
  friend class Sgd;
  friend class Adam;
  friend class AdamW;

  Optimizer(std::vector<Variable> variables, double learning_rate, double max_gradient_norm,
            Schedule schedule);

  // Adds one piece of state per variable, which starts as zeros like it. `name` is a literal.
  void AddMoment(const char* name);
  // Likewise for two moments and an int64 count.
  void AddAdamState();

  // One variable for each entry of `distinct_`.
  struct Piece {
    const char* name;
    std::vector<Variable> variables;
  };

  // Gets the learning rate, and then a list each of variables, gradients and every piece of state.
  virtual absl::Status Apply(absl::Span<const Operand> inputs) const = 0;

  Tensor CurrentRate() const;
  absl::Status ClipAndUpdate(const std::vector<Tensor>& gradients) const;
  absl::Status Update(const std::vector<Tensor>& gradients) const;

  std::vector<Variable> variables_;
  // The position at which each distinct variable is first listed.
  std::vector<size_t> distinct_;
  Variable learning_rate_;
  double max_gradient_norm_;
  Schedule schedule_;
  Variable schedule_step_;
  std::vector<Piece> state_;
};

struct SgdOptions {
  double learning_rate = 0.01;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  double max_gradient_norm = std::numeric_limits<double>::infinity();
  Schedule schedule = nullptr;
};

// Gradient descent. With momentum, its state has each v as "velocity".
//
//   g += weight_decay * w
//   v = momentum * v + g
//   w -= rate * (nesterov ? g + momentum * v : v)
class Sgd final : public Optimizer {
 public:
  explicit Sgd(std::vector<Variable> variables, const SgdOptions& options = {});

 private:
  absl::Status Apply(absl::Span<const Operand> inputs) const override;

  SgdOptions options_;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  double max_gradient_norm = std::numeric_limits<double>::infinity();
  Schedule schedule = nullptr;
};

// Adam (Kingma and Ba, 2015). Its state has each m, v and t as "first_moment", "second_moment" and
// "step", where t counts the steps in which that variable had a gradient. Where v would leave
// the range of its dtype and so change the step, "second_moment" holds -sqrt(v) instead.
//
//   g += weight_decay * w
//   m = beta1 * m + (1 - beta1) * g
//   v = beta2 * v + (1 - beta2) * g^2
//   w -= rate * (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + epsilon)
class Adam final : public Optimizer {
 public:
  explicit Adam(std::vector<Variable> variables, const AdamOptions& options = {});

 private:
  absl::Status Apply(absl::Span<const Operand> inputs) const override;

  AdamOptions options_;
};

struct AdamWOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
  double max_gradient_norm = std::numeric_limits<double>::infinity();
  Schedule schedule = nullptr;
};

// Adam with decoupled weight decay (Loshchilov and Hutter, 2019): its first line is
// w *= 1 - rate * weight_decay instead.
class AdamW final : public Optimizer {
 public:
  explicit AdamW(std::vector<Variable> variables, const AdamWOptions& options = {});

 private:
  absl::Status Apply(absl::Span<const Operand> inputs) const override;

  AdamWOptions options_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_NN_OPTIMIZERS_H_

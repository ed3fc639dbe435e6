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
#include <memory>
#include <optional>
#include <source_location>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/nn/schedules.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/variable.h"
#include "c/tensor/tensor.h"

namespace backtape {

namespace internal {
class OptimizerGroups;
struct UpdateOptions;
}  // namespace internal

// How a group of variables differs from the rest of its optimizer. What is left out is as the
// optimizer was made with. It is an error to give an option that the optimizer does not have.
struct GroupOptions {
  // Without one, the group follows the optimizer's, also when that is set.
  std::optional<double> learning_rate = std::nullopt;
  std::optional<double> weight_decay = std::nullopt;
  std::optional<double> momentum = std::nullopt;
  std::optional<bool> nesterov = std::nullopt;
  std::optional<double> beta1 = std::nullopt;
  std::optional<double> beta2 = std::nullopt;
  std::optional<double> alpha = std::nullopt;
  std::optional<double> epsilon = std::nullopt;
  std::optional<bool> centered = std::nullopt;
  std::optional<bool> lazy = std::nullopt;
  // All schedules of an optimizer go by one count of steps.
  Schedule schedule = nullptr;
};

// A step updates all variables or, if it fails, none. Bad options are reported by `Step`. A step
// does not wait for a GPU, so there an error that depends on values comes from the next read.
class Optimizer {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

  // Those that it was made with, which are group 0, and then those of each added group.
  const std::vector<Variable>& variables() const;

  // Adds variables with options of their own, before or between steps. One clipping norm and one
  // step cover all groups. It is an error if the optimizer has one of them already, and after an
  // error nothing has changed. No other thread may use the optimizer meanwhile.
  //
  //   AdamW adamw(weights, {.max_gradient_norm = 1});
  //   absl::Status status = adamw.AddGroup(biases, {.weight_decay = 0});
  absl::Status AddGroup(const std::vector<Variable>& variables, const GroupOptions& options = {});

  // Takes one gradient per variable. A variable that is frozen or whose gradient is null is left
  // alone, but it is an error if all are. A variable that is listed twice is updated once, and it
  // is an error if its gradients differ. `place` is for a diagnosis to name.
  absl::Status Step(const std::vector<Tensor>& gradients,
                    std::source_location place = std::source_location::current());

  // Likewise, straight from `GradientTape::Gradient`, whose error it returns.
  absl::Status Step(const absl::StatusOr<std::vector<Tensor>>& gradients,
                    std::source_location place = std::source_location::current()) {
    return gradients.ok() ? Step(*gradients, place) : gradients.status();
  }

  // An error unless it is finite and not negative.
  absl::Status SetLearningRate(double learning_rate);

  // Likewise for a group, which must have been given a learning rate of its own.
  absl::Status SetGroupLearningRate(size_t group, double learning_rate);

  // A float64 scalar, without the schedule's factor.
  const Variable& learning_rate() const;

  // All that a checkpoint needs, beside the model, to go on bit for bit: "learning_rate", any
  // "schedule_step", and "group.k.learning_rate" for each group that has its own, with the group's
  // variables as "group.k.member.j". Each distinct variable that has state follows as "variable.i",
  // with that state as "variable.i.NAME".
  NamedVariables State() const;

 private:
  // An optimizer of your own needs no base: it assigns to variables.
  friend class Sgd;
  friend class Adam;
  friend class AdamW;
  friend class RmsProp;

  Optimizer(std::vector<Variable> variables, const internal::UpdateOptions& options,
            double learning_rate, double max_gradient_norm, Schedule schedule);

  absl::Status ClipAndUpdate(const std::vector<Tensor>& gradients) const;

  std::unique_ptr<internal::OptimizerGroups> groups_;
  double max_gradient_norm_;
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
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  double max_gradient_norm = std::numeric_limits<double>::infinity();
  Schedule schedule = nullptr;
  bool lazy = false;
};

// Adam (Kingma and Ba, 2015). Its state has each m, v and t as "first_moment", "second_moment" and
// "step", where t counts the steps in which that variable had a gradient. Where v would leave
// the range of its dtype and so change the step, "second_moment" holds -sqrt(v) instead.
//
//   g += weight_decay * w
//   m = beta1 * m + (1 - beta1) * g
//   v = beta2 * v + (1 - beta2) * g^2
//   w -= rate * (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + epsilon)
//
// With `lazy`, a step changes only some rows of w, m and v: those that a row-sparse gradient has
// looked up, or those in which a dense one is not all zeros. That is PyTorch's SparseAdam.
class Adam final : public Optimizer {
 public:
  explicit Adam(std::vector<Variable> variables, const AdamOptions& options = {});
};

struct AdamWOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0.01;
  double max_gradient_norm = std::numeric_limits<double>::infinity();
  Schedule schedule = nullptr;
  bool lazy = false;
};

// Adam with decoupled weight decay (Loshchilov and Hutter, 2019): its first line is
// w *= 1 - rate * weight_decay instead.
class AdamW final : public Optimizer {
 public:
  explicit AdamW(std::vector<Variable> variables, const AdamWOptions& options = {});
};

struct RmsPropOptions {
  double learning_rate = 0.01;
  double alpha = 0.99;
  double epsilon = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
  double max_gradient_norm = std::numeric_limits<double>::infinity();
  Schedule schedule = nullptr;
};

// RMSprop (Tieleman and Hinton, 2012). Its state has each v as "second_moment", held as Adam's is.
// If it is centered it has each m as "first_moment", and with momentum each u as "velocity".
//
//   g += weight_decay * w
//   v = alpha * v + (1 - alpha) * g^2
//   m = centered ? alpha * m + (1 - alpha) * g : 0
//   u = momentum * u + g / (sqrt(max(v - m^2, 0)) + epsilon)
//   w -= rate * u
class RmsProp final : public Optimizer {
 public:
  explicit RmsProp(std::vector<Variable> variables, const RmsPropOptions& options = {});
};

}  // namespace backtape

#endif  // BACKTAPE_C_NN_OPTIMIZERS_H_

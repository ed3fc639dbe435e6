// L-BFGS, for smooth losses that give the same value each time, such as a fit to all the data.
//
//   Lbfgs lbfgs({w, b}, {.max_iterations = 100});
//   absl::StatusOr<LbfgsResult> result = lbfgs.Step([&] { return Mean(Square(w * x + b - y)); });

#ifndef BACKTAPE_C_NN_LBFGS_H_
#define BACKTAPE_C_NN_LBFGS_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "c/eager/gradients.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/variable.h"
#include "c/tensor/tensor.h"

namespace backtape {

struct LbfgsOptions {
  // How many iterations it remembers, up to 10,000. Each takes two float64 per parameter.
  int64_t history_size = 10;
  // In one call of `Step`.
  int64_t max_iterations = 20;
  // It has converged when no element of the gradient is larger than this.
  double gradient_tolerance = 1e-7;
  // Borrowed. Null stands for the default runtime's.
  const GradientRegistry* registry = nullptr;
};

struct LbfgsResult {
  // At the variables' new values.
  double loss = 0;
  int64_t iterations = 0;
  // Calls of the loss.
  int64_t evaluations = 0;
  // The gradient is within the tolerance.
  bool converged = false;
  // The gradient is not within the tolerance, but no step along it lowers the loss. Either the loss
  // has a kink, a wall or a wrong gradient here, or its dtype is too coarse for the tolerance.
  bool stuck = false;
};

// Limited-memory BFGS with a line search for the strong Wolfe conditions. It decides on the host,
// so it waits for a GPU and cannot be traced. One thread at a time may use it.
class Lbfgs {
 public:
  // The variables are floating-point, and on one device. One that is listed twice counts once.
  explicit Lbfgs(std::vector<Variable> variables, const LbfgsOptions& options = {});
  Lbfgs(const Lbfgs&) = delete;
  Lbfgs& operator=(const Lbfgs&) = delete;

  const std::vector<Variable>& variables() const { return variables_; }

  // What is wrong with the variables or the options, if anything. `Step` returns it too.
  const absl::Status& status() const { return status_; }

  // Iterates until it converges, is stuck or reaches `max_iterations`. `loss` computes a
  // floating-point scalar from the variables, and runs under a tape. A variable that it does not
  // use is left alone, but it must use one. The loss and its gradient must be finite at the start.
  // Elsewhere the search backs away from points where they are not, or where a matrix is singular
  // or not positive definite. A step that fails restores the variables and the history.
  absl::StatusOr<LbfgsResult> Step(const std::function<Tensor()>& loss);

  // All that a checkpoint needs to go on bit for bit: "count", "position_change.i" and
  // "gradient_change.i" for each i below `history_size`, and the distinct "variable.i".
  NamedVariables State() const;

 private:
  class Descent;

  absl::Status MakeHistory();

  std::vector<Variable> variables_;
  std::vector<Variable> distinct_;
  LbfgsOptions options_;
  // Change number k is in slot k % history_size, and `count_` changes have been stored.
  Variable count_;
  std::vector<Variable> position_changes_, gradient_changes_;
  absl::Status status_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_NN_LBFGS_H_

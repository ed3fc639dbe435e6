// An average of the weights over the steps of training, which often makes the better model.
//
//   ExponentialMovingAverage average(adam.variables(), {.decay = 0.999});
//   absl::Status status = average.Update();  // After each step.
//   status = average.Swap();                 // The model now has the averages.
//   ...                                      // Evaluate or save it.
//   status = average.Swap();                 // It has its own weights again.

#ifndef BACKTAPE_C_NN_MOVING_AVERAGE_H_
#define BACKTAPE_C_NN_MOVING_AVERAGE_H_

#include <vector>

#include "absl/status/status.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/variable.h"

namespace backtape {

struct MovingAverageOptions {
  // From 0 to 1.
  double decay = 0.999;
  // After n updates the decay is at most (1 + n) / (10 + n), so that the first weights soon fade.
  bool warm_up = false;
};

// `Update` and `Swap` change all variables or, if they fail, none. They can be traced, and wait for
// no GPU. Both report a bad argument of the constructor.
class ExponentialMovingAverage {
 public:
  // The variables are float32 or float64, and on one device. Each average starts as its variable's
  // present value. A variable that is listed twice has one average.
  explicit ExponentialMovingAverage(const std::vector<Variable>& variables,
                                    const MovingAverageOptions& options = {});

  // The distinct ones, and an average for each.
  const std::vector<Variable>& variables() const { return variables_; }
  const std::vector<Variable>& averages() const { return averages_; }

  // average += (1 - decay) * (variable - average). It is an error while the two are swapped, which
  // on a GPU comes from the next read.
  absl::Status Update() const;

  // Has each variable trade values with its average.
  absl::Status Swap() const;

  // All that a checkpoint needs, under the names that an optimizer would use: the counts "updates"
  // and "swaps", and each "variable.i" with its "variable.i.average".
  NamedVariables State() const;

 private:
  absl::Status MakeState(const std::vector<Variable>& variables);

  MovingAverageOptions options_;
  std::vector<Variable> variables_;
  std::vector<Variable> averages_;
  Variable updates_;
  // Odd while the averages are in the variables.
  Variable swaps_;
  absl::Status status_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_NN_MOVING_AVERAGE_H_

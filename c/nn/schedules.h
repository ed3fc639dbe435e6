// Schedules, which scale an optimizer's learning rate as training goes on.
//
//   AdamW adamw(variables, {.learning_rate = 3e-4, .schedule = WarmUp(100, CosineDecay(900))});

#ifndef BACKTAPE_C_NN_SCHEDULES_H_
#define BACKTAPE_C_NN_SCHEDULES_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "c/tensor/tensor.h"

namespace backtape {

// Gives the factor on the learning rate from the number of steps so far, which is 0 in the first.
// An optimizer passes a float64 scalar, and takes a scalar back. Written in ops, a schedule neither
// waits for a GPU nor freezes in a trace.
//
// The schedules below take any real tensor, and give a float64 one of its shape. Their `steps` are
// positive and their factors finite and not negative, or else that tensor holds an error.
using Schedule = std::function<Tensor(const Tensor& step)>;

// From 1 to `final_factor` over `steps`, along a line or half a cosine wave. It then stays there.
Schedule LinearDecay(int64_t steps, double final_factor = 0);
Schedule CosineDecay(int64_t steps, double final_factor = 0);

// From 1, multiplied by `factor` every `steps`: smoothly, or all at once.
Schedule ExponentialDecay(int64_t steps, double factor);
Schedule StepDecay(int64_t steps, double factor);

// `factors[0]` at first, and `factors[i + 1]` from step `boundaries[i]` on. The boundaries rise.
Schedule PiecewiseConstant(std::vector<int64_t> boundaries, std::vector<double> factors);

// Rises along a line from 0 over `steps`, which may be none, to where `then` starts. It goes on as
// `then` does from its own step 0. A null `then` is 1 throughout.
Schedule WarmUp(int64_t steps, Schedule then = nullptr);

}  // namespace backtape

#endif  // BACKTAPE_C_NN_SCHEDULES_H_

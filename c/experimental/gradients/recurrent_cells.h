// The first and second derivatives of one step of an LSTM or a GRU, in ops, for all tokens at once.
//
// Between its matrix products a step is elementwise. It takes the four blocks of its gates and the
// carried state, and gives the new states. c/ops/plans/recurrent_attributes.h explains those.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_RECURRENT_CELLS_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_RECURRENT_CELLS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "c/ops/plans/recurrent_attributes.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

inline constexpr int64_t kStepArguments = kGateBlocks + 1;

// A tensor for each argument of a step, and for each state. All have the shape of `y`.
using StepTensors = std::array<Tensor, kStepArguments>;
using StateTensors = std::array<Tensor, kLstmCell.states>;

class StepDerivatives {
 public:
  virtual ~StepDerivatives() = default;

  // The derivatives of a new state by the arguments.
  const StepTensors& slopes(size_t state) const { return slopes_[state]; }

  // The derivatives by the arguments of the sum of gradients[s] * slopes(s)[i] * tangents[i].
  virtual StepTensors Second(const StepTensors& tangents, const StateTensors& gradients) const = 0;

 protected:
  StepTensors slopes_[kLstmCell.states];
};

std::unique_ptr<StepDerivatives> DifferentiateSteps(RecurrentCell cell,
                                                    const StepTensors& arguments);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_RECURRENT_CELLS_H_

#include "c/experimental/gradients/recurrent_cells.h"

#include <memory>
#include <utility>

#include "c/ops/array_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"

namespace backtape::internal {
namespace {

// An activation at some argument. Its second derivative is `slope * bend`.
struct ActivationAt {
  // The tangent of `slope * other` over `slope`, given the tangents of the argument and of `other`.
  Tensor OfSlopeTimes(const Tensor& other, const Tensor& of_argument,
                      const Tensor& of_other) const {
    return bend * of_argument * other + of_other;
  }

  Tensor value, slope, bend;
};

// The slopes are products of sigmoids, which keep their digits where a gate is saturated.
ActivationAt SigmoidAt(const Tensor& x) {
  const Tensor open = Sigmoid(x);
  const Tensor shut = Sigmoid(-x);
  return {open, open * shut, shut - open};
}

ActivationAt TanhAt(const Tensor& x) {
  const Tensor value = Tanh(x);
  return {value, SigmoidAt(x * 2).slope * 4, value * -2};
}

// c = forget * previous + input * candidate, and h = output * squashed, which is Tanh(c).
class LstmStepDerivatives final : public StepDerivatives {
 public:
  explicit LstmStepDerivatives(const StepTensors& arguments)
      : input_(SigmoidAt(arguments[0])),
        forget_(SigmoidAt(arguments[1])),
        candidate_(TanhAt(arguments[2])),
        output_(SigmoidAt(arguments[3])),
        previous_(arguments[4]),
        squashed_(TanhAt(forget_.value * previous_ + input_.value * candidate_.value)),
        h_by_c_(output_.value * squashed_.slope) {
    slopes_[1] = {input_.slope * candidate_.value, forget_.slope * previous_,
                  candidate_.slope * input_.value, ZerosLike(previous_), forget_.value};
    for (const int i : {0, 1, 2, 4}) slopes_[0][i] = h_by_c_ * slopes_[1][i];
    slopes_[0][3] = output_.slope * squashed_.value;
  }

  // Each argument's gradient is a slope times something, and this is that product's tangent.
  StepTensors Second(const StepTensors& t, const StateTensors& gradients) const override {
    const Tensor& dh = gradients[0];
    const Tensor dc = gradients[1] + dh * h_by_c_;
    Tensor of_c = slopes_[1][4] * t[4];
    for (const int i : {0, 1, 2}) of_c += slopes_[1][i] * t[i];
    const Tensor of_dc =
        dh * squashed_.slope * squashed_.OfSlopeTimes(output_.value, of_c, output_.slope * t[3]);
    const auto through_c = [&](const ActivationAt& gate, const Tensor& of_argument,
                               const Tensor& other, const Tensor& of_other) {
      return gate.slope * (of_dc * other + dc * gate.OfSlopeTimes(other, of_argument, of_other));
    };
    return {
        through_c(input_, t[0], candidate_.value, candidate_.slope * t[2]),
        through_c(forget_, t[1], previous_, t[4]),
        through_c(candidate_, t[2], input_.value, input_.slope * t[0]),
        dh * output_.slope * output_.OfSlopeTimes(squashed_.value, t[3], squashed_.slope * of_c),
        of_dc * forget_.value + dc * forget_.slope * t[1]};
  }

 private:
  const ActivationAt input_, forget_, candidate_, output_;
  const Tensor previous_;
  const ActivationAt squashed_;
  const Tensor h_by_c_;
};

// h = (1 - update) * candidate + update * previous, where the candidate is the Tanh of the sum of
// the input's term and reset * the state's term.
class GruStepDerivatives final : public StepDerivatives {
 public:
  explicit GruStepDerivatives(const StepTensors& arguments)
      : reset_(SigmoidAt(arguments[1])),
        update_(SigmoidAt(arguments[2])),
        state_term_(arguments[3]),
        candidate_(TanhAt(arguments[0] + reset_.value * state_term_)),
        candidates_share_(Sigmoid(-arguments[2])),
        gap_(arguments[4] - candidate_.value) {
    const Tensor h_by_sum = candidates_share_ * candidate_.slope;
    slopes_[0] = {h_by_sum, h_by_sum * reset_.slope * state_term_, update_.slope * gap_,
                  h_by_sum * reset_.value, update_.value};
  }

  StepTensors Second(const StepTensors& t, const StateTensors& gradients) const override {
    const Tensor& dh = gradients[0];
    const Tensor dsum = dh * slopes_[0][0];
    const Tensor of_reset = reset_.slope * t[1];
    const Tensor of_update = update_.slope * t[2];
    const Tensor of_sum = t[0] + of_reset * state_term_ + reset_.value * t[3];
    const Tensor of_dsum =
        dh * candidate_.slope * candidate_.OfSlopeTimes(candidates_share_, of_sum, -of_update);
    return {of_dsum,
            reset_.slope *
                (of_dsum * state_term_ + dsum * reset_.OfSlopeTimes(state_term_, t[1], t[3])),
            dh * update_.slope * update_.OfSlopeTimes(gap_, t[2], t[4] - candidate_.slope * of_sum),
            of_dsum * reset_.value + dsum * of_reset, dh * of_update};
  }

 private:
  const ActivationAt reset_, update_;
  const Tensor state_term_;
  const ActivationAt candidate_;
  const Tensor candidates_share_, gap_;
};

}  // namespace

std::unique_ptr<StepDerivatives> DifferentiateSteps(RecurrentCell cell,
                                                    const StepTensors& arguments) {
  if (cell.is_lstm()) return std::make_unique<LstmStepDerivatives>(arguments);
  return std::make_unique<GruStepDerivatives>(arguments);
}

}  // namespace backtape::internal

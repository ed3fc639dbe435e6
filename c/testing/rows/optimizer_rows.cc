// Rows for the optimizers' updates.

#include <cmath>
#include <cstddef>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

Input Rate() { return In({}, Between(0.1, 0.5)); }

Arrays SgdReference(const Arrays& in, Attributes attributes) {
  const size_t count = in.size() / 2;
  const double rate = in[0].values[0];
  Arrays weights(in.begin() + 1, in.begin() + 1 + count);
  for (size_t k = 0; k < count; ++k) {
    for (size_t i = 0; i < weights[k].values.size(); ++i) {
      double& w = weights[k].values[i];
      const double step = rate * in[1 + count + k].values[i];
      const double decay = rate * attributes[0].AsFloat() * w;
      weights[k].magnitudes.push_back(std::abs(w) + std::abs(step) + std::abs(decay));
      w -= step + decay;
    }
  }
  return weights;
}

Row SgdRow() {
  Row row = {.op = "SgdUpdate",
             .reference = SgdReference,
             .epsilons = 2,
             .cases = {Call({Rate(), In({3}), In({2, 2}), In({3}), In({2, 2})}, {0.0}),
                       Call({Rate(), In({37}), In({37})}, {0.25})},
             .bad_calls = {{Call({Rate(), In({2}), In({3})}, {0.0}), "must have the same shape"},
                           {Call({In({1}), In({2}), In({2})}, {0.0}), "must have rank 0"},
                           {Call({Rate(), In({2}), In({2})}, {-1.0}), "`weight_decay` is -1"}}};
  for (const Shape& shape : VariableShapes()) {
    row.cases.push_back(Call({Rate(), In(shape), In(shape)}, {0.0}));
  }
  return row;
}

Arrays MomentumReference(const Arrays& in, Attributes attributes) {
  const double rate = in[0].values[0];
  const double momentum = attributes[0].AsFloat();
  const size_t count = in.size() / 3;
  Arrays state(in.begin() + 1, in.end());
  state.erase(state.begin() + count, state.begin() + 2 * count);
  for (size_t k = 0; k < count; ++k) {
    Array& w = state[k];
    Array& v = state[count + k];
    for (size_t i = 0; i < w.values.size(); ++i) {
      const double plain = in[1 + count + k].values[i];
      const double decay = attributes[2].AsFloat() * w.values[i];
      v.magnitudes.push_back(momentum * std::abs(v.values[i]) + std::abs(plain) + std::abs(decay));
      w.magnitudes.push_back(std::abs(w.values[i]) + rate * (1 + momentum) * v.magnitudes[i]);
      v.values[i] = momentum * v.values[i] + plain + decay;
      w.values[i] -=
          rate * (attributes[1].AsBool() ? plain + decay + momentum * v.values[i] : v.values[i]);
    }
  }
  return state;
}

Row MomentumRow() {
  const auto call = [](const Shape& shape, double momentum, bool nesterov, double decay) {
    return Call({Rate(), In(shape), In(shape), In(shape)}, {momentum, nesterov, decay});
  };
  const Input a = In({3});
  const Input b = In({2, 2});
  Row row = {
      .op = "MomentumUpdate",
      .reference = MomentumReference,
      .epsilons = 4,
      .cases = {Call({Rate(), a, b, a, b, a, b}, {0.5, false, 0.0}), call({37}, 0.9, true, 0),
                call({37}, 0.9, true, 0.1), call({37}, 0.9, false, 0.1), call({37}, 0, false, 0)},
      .bad_calls = {{call({2}, -1, false, 0), "`momentum` is -1"},
                    {call({2}, 0.9, false, kInf), "`weight_decay` is inf"},
                    {Call({Rate(), a, a, b}, {0.9, false, 0.0}), "the same shape"}}};
  for (const Shape& shape : VariableShapes()) row.cases.push_back(call(shape, 0.9, false, 0));
  return row;
}

Arrays AdamReference(const Arrays& in, Attributes attributes) {
  const double beta1 = attributes[0].AsFloat();
  const double beta2 = attributes[1].AsFloat();
  const double decay = attributes[3].AsFloat();
  const bool decoupled = attributes[4].AsBool();
  const size_t count = in.size() / 5;
  Arrays state(in.begin() + 1, in.end());
  state.erase(state.begin() + count, state.begin() + 2 * count);
  for (size_t k = 0; k < count; ++k) {
    Array& w = state[k];
    Array& m = state[count + k];
    Array& v = state[2 * count + k];
    const double t = ++state[3 * count + k].values[0];
    const double rate = in[0].values[0] / (1 - std::pow(beta1, t));
    const double v_correction = 1 - std::pow(beta2, t);
    for (size_t i = 0; i < w.values.size(); ++i) {
      const double g = in[1 + count + k].values[i] + (decoupled ? 0 : decay * w.values[i]);
      if (decoupled) w.values[i] -= in[0].values[0] * decay * w.values[i];
      m.magnitudes.push_back(beta1 * std::abs(m.values[i]) + (1 - beta1) * std::abs(g));
      m.values[i] = beta1 * m.values[i] + (1 - beta1) * g;
      v.values[i] = beta2 * v.values[i] + (1 - beta2) * g * g;
      const double scale = rate / (std::sqrt(v.values[i] / v_correction) + attributes[2].AsFloat());
      w.magnitudes.push_back(std::abs(w.values[i]) + scale * m.magnitudes[i]);
      w.values[i] -= scale * m.values[i];
    }
  }
  return state;
}

Row AdamRow() {
  const Input steps = In({}, Below(20));
  const auto call = [&](const Shape& shape, double beta1, double epsilon) {
    return Call({Rate(), In(shape), In(shape), In(shape), In(shape, kPositive), steps},
                {beta1, 0.75, epsilon, 0.0, false});
  };
  const Input a = In({3}, kPositive);
  const Input b = In({2, 2}, kPositive);
  const Input zeros = Given({3}, {0});
  Row row = {
      .op = "AdamUpdate",
      .reference = AdamReference,
      .epsilons = 8,
      .cases = {Call({Rate(), a, b, a, b, a, b, a, b, steps, steps}, {0.5, 0.9, 0.25, 0.0, false}),
                Call({Rate(), a, a, a, a, steps}, {0.5, 0.9, 0.25, 0.3, false}),
                Call({Rate(), a, a, a, a, steps}, {0.5, 0.9, 0.25, 0.3, true}),
                Call({Rate(), a, Given({3}, {0, 1, -2}), zeros, zeros, Given({}, {0})},
                     {0.9, 0.875, 1e-8, 0.0, false})},
      .bad_calls = {
          {call({2}, 1, 1e-8), "`beta1` is 1"},
          {call({2}, 0.9, 0), "`epsilon` is 0"},
          {Call({Rate(), a, a, a, a, steps}, {0.9, 0.9, 0.1, -1.0, true}), "`weight_decay` is -1"},
          {Call({Rate(), a, a, b, a, steps}, {0.9, 0.9, 0.1, 0.0, false}), "the same shape"}}};
  for (const Shape& shape : VariableShapes()) row.cases.push_back(call(shape, 0.9, 1e-3));
  return row;
}

Row RefusalRow() {
  const auto call = [](const Input& condition, const char* reason) {
    return Call({condition}, {reason});
  };
  Row row = {.op = "RefuseStepIf",
             .reference = [](const Arrays&, Attributes) -> Arrays { return {}; },
             .bad_calls = {{call(Given({}, {1}), "norm"), "global norm is not finite"},
                           {call(Given({}, {1}), "rate"), "the schedule gave"},
                           {call(Given({3}, {0, 1, 0}), "gradients"), "at [1], since a variable"},
                           {call(Given({}, {0}), "whim"), "`reason` is \"whim\""}}};
  for (const Shape& shape : VariableShapes()) row.cases.push_back(call(Given(shape, {0}), "norm"));
  return row;
}

}  // namespace

Rows OptimizerRows() {
  return {
      SgdRow(),
      MomentumRow(),
      AdamRow(),
      RefusalRow(),
  };
}

}  // namespace backtape::internal::op_table

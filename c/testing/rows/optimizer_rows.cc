// Rows for the optimizers' updates.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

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

// One group's part of the attribute `options`.
struct GroupCase {
  double decay = 0, momentum = 0, beta1 = 0, beta2 = 0, epsilon = 0;
  int64_t nesterov = 0, decoupled = 0, centered = 0, lazy = 0;
};
constexpr size_t kGroupCaseSize = sizeof(GroupCase) / sizeof(int64_t);

// `state` is the variable, its two moments, its step count and its velocity.
void RmsPropReference(const GroupCase& group, double rate, const Array& gradient, Arrays& state) {
  Array& w = state[0];
  for (size_t i = 0; i < w.values.size(); ++i) {
    const double g = gradient.values[i] + group.decay * w.values[i];
    double& v = state[2].values[i];
    v = group.beta2 * v + (1 - group.beta2) * g * g;
    double variance = v;
    if (group.centered != 0) {
      double& m = state[1].values[i];
      state[1].magnitudes.push_back(std::abs(m) + std::abs(g));
      m = group.beta2 * m + (1 - group.beta2) * g;
      variance -= m * m;
    }
    double step = g / (std::sqrt(variance) + group.epsilon);
    double size = 1 + std::abs(step);
    if (group.momentum != 0) {
      double& u = state[4].values[i];
      state[4].magnitudes.push_back(size += std::abs(u));
      step = u = group.momentum * u + step;
    }
    w.magnitudes.push_back(std::abs(w.values[i]) + rate * size);
    w.values[i] -= rate * step;
  }
}

// Puts back the rows whose gradient is all zeros.
void UndoIdleRows(const Array& gradient, const Array& before, Array& after) {
  const size_t width = gradient.values.size() / gradient.shape[0];
  for (size_t first = 0; first < gradient.values.size(); first += width) {
    const auto row = gradient.values.begin() + first;
    if (std::any_of(row, row + width, [](double g) { return g != 0; })) continue;
    std::copy_n(before.values.begin() + first, width, after.values.begin() + first);
  }
}

Arrays GroupedReference(const Arrays& in, Attributes attributes) {
  const size_t count = in.size() / 6;
  Arrays all(5 * count);
  for (size_t k = 0; k < count; ++k) {
    const auto list = [&](size_t number) { return in[1 + number * count + k]; };
    const int64_t number = attributes[1].AsIntList()[k];
    std::array<int64_t, kGroupCaseSize> bits = {};
    std::copy_n(attributes[2].AsIntList().begin() + number * bits.size(), bits.size(),
                bits.begin());
    const auto group = std::bit_cast<GroupCase>(bits);
    const Array rate = {DType::kFloat64, {}, {in[0].At({number})}};
    Arrays state = {list(0), list(2), list(3), list(4), list(5)};
    if (attributes[0].AsString() == "RMSPROP") {
      RmsPropReference(group, rate.values[0], list(1), state);
    } else if (attributes[0].AsString() == "ADAM") {
      Arrays next = AdamReference(
          {rate, list(0), list(1), list(2), list(3), list(4)},
          {group.beta1, group.beta2, group.epsilon, group.decay, group.decoupled != 0});
      for (size_t j = 0; group.lazy != 0 && j < 3; ++j) UndoIdleRows(list(1), state[j], next[j]);
      std::ranges::copy(next, state.begin());
    } else if (group.momentum == 0) {
      state[0] = SgdReference({rate, list(0), list(1)}, {group.decay})[0];
    } else {
      const Arrays next = MomentumReference({rate, list(0), list(1), list(5)},
                                            {group.momentum, group.nesterov != 0, group.decay});
      state[0] = next[0];
      state[4] = next[1];
    }
    for (size_t j = 0; j < state.size(); ++j) all[j * count + k] = state[j];
  }
  return all;
}

// A variable like each of `gradients`, with state of every kind. The second moments are large
// enough for a variance to be well above 0.
Case GroupedCall(const char* rule, const std::vector<Input>& gradients, const IntList& groups,
                 const std::vector<GroupCase>& options, const Shape& rates = {}) {
  IntList encoded;
  for (const GroupCase& group : options) {
    encoded.append(std::bit_cast<std::array<int64_t, kGroupCaseSize>>(group));
  }
  Case call = {{In(rates, Between(0.1, 0.5))}, {rule, groups, encoded}};
  for (size_t list = 0; list < 6; ++list) {
    for (const Input& gradient : gradients) {
      call.inputs.push_back(list == 1   ? gradient
                            : list == 3 ? In(gradient.shape, Between(8, 12))
                            : list == 4 ? In({}, Below(20))
                                        : In(gradient.shape));
    }
  }
  return call;
}

Row GroupedRow() {
  const std::vector<Input> three = {In({3}), In({2, 4}), In({37})};
  const GroupCase adam = {.beta1 = 0.5, .beta2 = 0.75, .epsilon = 1e-3};
  const GroupCase adamw = {
      .decay = 0.3, .beta1 = 0.9, .beta2 = 0.5, .epsilon = 0.25, .decoupled = 1};
  const GroupCase lazy = {.decay = 0.1, .beta1 = 0.5, .beta2 = 0.75, .epsilon = 1e-3, .lazy = 1};
  const GroupCase rms = {.beta2 = 0.75, .epsilon = 1e-3};
  const GroupCase centered = {
      .decay = 0.1, .momentum = 0.5, .beta2 = 0.875, .epsilon = 0.25, .centered = 1};
  const std::vector<Input> idle_rows = {Given({4, 4}, {0, 0, 0, 0, 0, 0, 0, 2}),
                                        Given({5}, {0, 1, -1}), Given({3, 70}, {0}),
                                        Given({2, 3}, {1, 0})};
  Case wrong_state = GroupedCall("RMSPROP", {In({2})}, {0}, {centered});
  wrong_state.inputs.back() = In({0});
  Case short_options = GroupedCall("SGD", {In({2})}, {0}, {});
  short_options.attributes.back() = IntList{0};
  Row row = {.op = "GroupedUpdate",
             .reference = GroupedReference,
             .epsilons = 8,
             .cases = {GroupedCall("SGD", three, {0, 1, 0},
                                   {{.decay = 0.25}, {.momentum = 0.5, .nesterov = 1}}, {2}),
                       GroupedCall("ADAM", three, {1, 1, 0}, {adam, adamw}, {2}),
                       GroupedCall("ADAM", idle_rows, {0, 0, 0, 0}, {lazy}),
                       GroupedCall("RMSPROP", three, {0, 1, 1}, {rms, centered})},
             .bad_calls = {{GroupedCall("SGD", three, {0, 1, 0}, {{}}), "`groups` holds 1"},
                           {GroupedCall("SGD", three, {0}, {{}}), "1 entries for 3 variables"},
                           {GroupedCall("SGD", three, {0, 0, 0}, {{}}, {2}), "each of 1 groups"},
                           {GroupedCall("RMSPROP", {In({2})}, {0}, {{.beta2 = 1}}), "`alpha` is 1"},
                           {short_options, "9 for each group"},
                           {wrong_state, "the same shape"}}};
  for (const Shape& shape : VariableShapes()) {
    row.cases.push_back(GroupedCall("RMSPROP", {In(shape)}, {0}, {rms}));
  }
  return row;
}

Arrays AverageReference(const Arrays& in, Attributes /*attributes*/) {
  const size_t count = in.size() / 2;
  Arrays averages(in.begin() + 1, in.begin() + 1 + count);
  for (size_t k = 0; k < count; ++k) {
    for (size_t i = 0; i < averages[k].values.size(); ++i) {
      double& average = averages[k].values[i];
      const double value = in[1 + count + k].values[i];
      averages[k].magnitudes.push_back(std::abs(average) + std::abs(value));
      average = (1 - in[0].values[0]) * average + in[0].values[0] * value;
    }
  }
  return averages;
}

Row AverageRow() {
  return {.op = "AverageUpdate",
          .reference = AverageReference,
          .epsilons = 2,
          .cases = {Call({Rate(), In({}), In({2, 2}), In({}), In({2, 2})}),
                    Call({Rate(), In({0, 2}), In({131}), In({0, 2}), In({131})})},
          .bad_calls = {{Call({Rate(), In({2}), In({3})}), "must have the same shape"}}};
}

Row RefusalRow() {
  const auto call = [](const Input& condition, const char* reason) {
    return Call({condition}, {reason});
  };
  Row row = {.op = "RefuseStepIf",
             .reference = [](const Arrays&, Attributes) -> Arrays { return {}; },
             .bad_calls = {{call(Given({}, {1}), "norm"), "global norm is not finite"},
                           {call(Given({}, {1}), "rate"), "the schedule gave"},
                           {call(Given({}, {1}), "swapped"), "swap them back"},
                           {call(Given({3}, {0, 1, 0}), "gradients"), "at [1], since a variable"},
                           {call(Given({}, {0}), "whim"), "`reason` is \"whim\""}}};
  for (const Shape& shape : VariableShapes()) row.cases.push_back(call(Given(shape, {0}), "norm"));
  return row;
}

}  // namespace

Rows OptimizerRows() {
  return {
      SgdRow(), MomentumRow(), AdamRow(), GroupedRow(), AverageRow(), RefusalRow(),
  };
}

}  // namespace backtape::internal::op_table

// Rows for softmax, its losses and the ops of their gradients.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

Array LogProbabilities(const Array& logits) {
  Array y = logits;
  const int64_t classes = y.shape.back();
  for (auto row = y.values.begin(); row != y.values.end(); row += classes) {
    const double greatest = *std::max_element(row, row + classes);
    std::vector<double> terms(row, row + classes);
    for (double& term : terms) term = std::exp(term - greatest);
    const double log_total = std::log(PairwiseSum(terms));
    for (auto x = row; x != row + classes; ++x) *x = (*x - greatest) - log_total;
  }
  for (double value : y.values) y.magnitudes.push_back(1 + std::abs(value));
  return y;
}

Array Probabilities(const Array& logits) {
  Array y = LogProbabilities(logits);
  for (size_t i = 0; i < y.values.size(); ++i) {
    y.values[i] = std::exp(y.values[i]);
    y.magnitudes[i] = y.values[i] == 0 ? 0 : y.magnitudes[i] * y.values[i];
  }
  return y;
}

Arrays CrossEntropyReference(const Arrays& in, Attributes /*attributes*/) {
  const Array log_p = LogProbabilities(in[0]);
  const std::vector<double>& labels = in[1].values;
  const int64_t classes = in[0].shape.back();
  Array backprop = Probabilities(in[0]);
  Array loss = {in[0].dtype, in[0].shape};
  loss.shape.pop_back();
  for (int64_t example = 0; example < Count(loss.shape); ++example) {
    const int64_t first = example * classes;
    const double total = PairwiseSum(absl::MakeSpan(labels).subspan(first, classes));
    std::vector<double> terms;
    double magnitude = 0;
    for (int64_t i = first; i < first + classes; ++i) {
      backprop.values[i] = total * backprop.values[i] - labels[i];
      backprop.magnitudes[i] = total * backprop.magnitudes[i] + labels[i];
      if (labels[i] == 0) continue;
      terms.push_back(-labels[i] * log_p.values[i]);
      magnitude += labels[i] * log_p.magnitudes[i];
    }
    loss.values.push_back(PairwiseSum(terms));
    loss.magnitudes.push_back(magnitude);
  }
  return {loss, backprop};
}

Arrays SparseCrossEntropyReference(const Arrays& in, Attributes attributes) {
  Array column = in[1];
  column.shape.push_back(1);
  const Array one_hot = Generate(in[0].dtype, in[0].shape, [&](const IntList& i) {
    return column.At(i) == static_cast<double>(i.back());
  });
  return CrossEntropyReference({in[0], one_hot}, attributes);
}

std::vector<Input> Logits() {
  return {In({3}),
          In({2, 3}),
          In({2, 1}),
          In({0, 3}),
          In(Rank16()),
          In({67, 10}),
          In({5, 16}),
          In({3, 67}),
          In({3301, 10}),
          In({129, 257}),
          In({2, 2051}),
          In({9, 33}, Between(-60, 60)),
          Given({2, 2}, {1e20, -1e20, 200, -200})};
}

Input Masked() { return Given({3}, {0, -kInf, 0}); }

Row SoftmaxRow(const char* op, Array (*reference)(const Array&), const PinnedGradient& masked) {
  Row row = {
      .op = op,
      .reference = [=](const Arrays& in, Attributes) -> Arrays { return {reference(in[0])}; },
      .epsilons = 4,
      .cases = {Call({Masked()}), Call({In({2, 0})}), Call({Given({2, 2}, {1, kNan, 1, 2})})},
      .bad_calls = {{Call({In({})}), "must have rank 1 or more"}},
      .pinned_gradients = {masked}};
  for (const Input& logits : Logits()) row.cases.push_back(Call({logits}));
  return row;
}

Row CrossEntropyRow() {
  const Case masked = Call({Masked(), Given({3}, {1, 0, 0})});
  Row row = {.op = "SoftmaxCrossEntropyWithLogits",
             .reference = CrossEntropyReference,
             .epsilons = 8,
             .cases = {masked, Call({In({2, 0}), In({2, 0})}),
                       Call({Given({2}, {2e38, -2e38}), Given({2}, {0.5, 0.5})})},
             .bad_calls = {{Call({In({2, 3}), In({3})}), "must have the same shape"},
                           {Call({In({}), In({})}), "must have rank 1 or more"}},
             .pinned_gradients = {{masked, {{-0.5, 0, 0.5}, {}}}}};
  for (const Input& logits : Logits()) {
    row.cases.push_back(Call({logits, In(logits.shape, Between(0, 1))}));
  }
  return row;
}

Row SparseCrossEntropyRow() {
  const Case masked = Call({Masked(), Given({}, {0})});
  Row row = {.op = "SparseSoftmaxCrossEntropyWithLogits",
             .reference = SparseCrossEntropyReference,
             .epsilons = 4,
             .cases = {masked, Call({Masked(), Given({}, {1})})},
             .bad_calls = {{Call({In({2, 3}), In({3})}), "without its last axis"},
                           {Call({In({2, 3}), Given({2}, {0, 3})}), "`labels` holds 3 at [1]"},
                           {Call({In({3}), Given({}, {-1})}), "`labels` holds -1"},
                           {Call({In({1, 0}), Given({1}, {0})}), "outside [0, 0)"}},
             .pinned_gradients = {{masked, {{-0.5, 0, 0.5}, {}}}}};
  for (const Input& logits : Logits()) {
    Shape examples = logits.shape;
    examples.pop_back();
    row.cases.push_back(Call({logits, In(examples, Below(logits.shape.back()))}));
  }
  return row;
}

// Per element j of a row, the sum over the other elements k of v[j] * w[k] - `subtrahend`.
Row RowDifferenceRow(const char* op, double (*subtrahend)(double v_k, double w_k, double w_j)) {
  const auto reference = [subtrahend](const Arrays& in, Attributes /*attributes*/) -> Arrays {
    Array y = in[0];
    const std::vector<double>& v = in[0].values;
    const std::vector<double>& w = in[1].values;
    const size_t classes = y.shape.back();
    for (size_t j = 0; j < v.size(); ++j) {
      long double sum = 0;
      double magnitude = 0;
      for (size_t k = j - j % classes; k < j - j % classes + classes; ++k) {
        if (k == j) continue;
        const double taken = subtrahend(v[k], w[k], w[j]);
        sum += v[j] * w[k] - taken;
        magnitude += std::abs(v[j] * w[k]) + std::abs(taken);
      }
      y.values[j] = static_cast<double>(sum);
      y.magnitudes.push_back(magnitude);
    }
    return {y};
  };
  Row row = {
      .op = op,
      .reference = reference,
      .epsilons = 4,
      .cases = {Call({In({3, 19}), Given({3, 19}, {1e-20, 1, 3e-21, 0, 0, 0, 0, 0, 0, 0,
                                                   0,     0, 0,     0, 0, 0, 0, 0, 0, 2e-19})}),
                Call(
                    {In({1, 27}), Given({1, 27}, {1e-20, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,    0,
                                                  0,     0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 3e-21})}),
                Call({In({2, 2}), Given({2, 2}, {-3, 1e-20, 0.5, 0.5})})},
      .bad_calls = {{Call({In({2, 3}), In({3})}), "must have the same shape"},
                    {Call({In({}), In({})}), "must have rank 1 or more"}}};
  for (const Shape& shape : {Shape{3}, Shape{2, 3}, Shape{2, 1}, Shape{0, 3}, Shape{2, 0}, Rank16(),
                             Shape{5, 16}, Shape{3, 24}, Shape{3, 67}, Shape{3301, 10}}) {
    row.cases.push_back(Call({In(shape), In(shape)}));
  }
  return row;
}

}  // namespace

Rows SoftmaxRows() {
  return {
      SoftmaxRow("Softmax", Probabilities, {Call({Masked()}), {{0.25, 0, -0.25}}, {1, 5, 0}}),
      SoftmaxRow("LogSoftmax", LogProbabilities, {Call({Masked()}), {{0.5, 0, -0.5}}, {1, 0, 0}}),
      RowDifferenceRow("CenterRows",
                       [](double v_k, double w_k, double /*w_j*/) { return v_k * w_k; }),
      RowDifferenceRow("BalanceRows",
                       [](double v_k, double /*w_k*/, double w_j) { return v_k * w_j; }),
      CrossEntropyRow(),
      SparseCrossEntropyRow(),
  };
}

}  // namespace backtape::internal::op_table

// Rows for CrossEntropy and CTC.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

// Adds one example to `loss` and `backprop`. `targets` are its smoothed and weighted labels.
void AddExample(const double* logits, const std::vector<double>& targets, Array& loss,
                Array& backprop) {
  const size_t classes = targets.size();
  const double greatest = classes == 0 ? 0 : *std::max_element(logits, logits + classes);
  long double exponentials = 0;
  for (size_t j = 0; j < classes; ++j) exponentials += std::exp(logits[j] - greatest);
  const double total = PairwiseSum(targets);
  long double sum = 0;
  double magnitude = 0;
  for (size_t j = 0; j < classes; ++j) {
    const auto surprise = static_cast<double>(std::log(exponentials) - (logits[j] - greatest));
    const double expected = total == 0 ? 0 : total * std::exp(-surprise);
    backprop.values.push_back(expected - targets[j]);
    backprop.magnitudes.push_back((expected == 0 ? 0 : expected * (1 + surprise)) + targets[j]);
    if (targets[j] == 0) continue;
    sum += targets[j] * surprise;
    magnitude += targets[j] * (1 + surprise);
  }
  loss.values.push_back(static_cast<double>(sum));
  loss.magnitudes.push_back(magnitude);
}

Arrays ReducedCrossEntropyReference(const Arrays& in, Attributes attributes) {
  const Array& logits = in[0];
  const bool has_indices = !kFloatTypes.Contains(in[1].dtype);
  const double smoothing = attributes[1].AsFloat();
  const int64_t classes = logits.shape.back();
  Array loss = {logits.dtype, logits.shape};
  loss.shape.pop_back();
  Array backprop = {logits.dtype, logits.shape};
  std::vector<double> weights;
  for (int64_t i = 0; i < Count(loss.shape); ++i) {
    const auto index = has_indices ? static_cast<int64_t>(in[1].values[i]) : 0;
    const bool is_ignored = has_indices && index == attributes[0].AsInt();
    std::vector<double> targets(classes);
    for (int64_t j = 0; j < classes && !is_ignored; ++j) {
      const double label = has_indices ? (j == index ? 1 : 0) : in[1].values[i * classes + j];
      targets[j] = in[2].At({j}) * ((1 - smoothing) * label + smoothing / classes);
    }
    if (!is_ignored) weights.push_back(has_indices ? in[2].At({index}) : 1);
    AddExample(logits.values.data() + i * classes, targets, loss, backprop);
  }
  const double total_weight = PairwiseSum(weights);
  const Attribute& reduction = attributes[2];
  if (reduction.AsString() != "NONE") {
    const double divisor = reduction.AsString() == "MEAN" ? total_weight : 1;
    const auto reduced = [&](const std::vector<double>& terms) {
      return std::vector{divisor == 0 ? 0 : PairwiseSum(terms) / divisor};
    };
    loss = {logits.dtype, {}, reduced(loss.values), reduced(loss.magnitudes)};
  }
  return {loss, backprop, {logits.dtype, {}, {total_weight}}};
}

Input As(DType dtype, Input input) {
  input.dtype = dtype;
  return input;
}

Row ReducedCrossEntropyRow() {
  const auto indices = [](const Shape& shape, std::initializer_list<double> values) {
    return As(DType::kInt32, Given(shape, values));
  };
  const auto weights = [](const Shape& shape) { return In(shape, kPositive); };
  const Input one = Given({}, {1});
  const Input wild = Given({4, 2}, {kNan, 1, -kInf, -kInf, 0, -kInf, 3, 3});
  const Case ignoring = Call({wild, indices({4}, {7, 7, 0, 1}), one}, {7, 0.0, "MEAN"});
  const Case all_ignored = Call({wild, indices({4}, {7}), weights({2})}, {7, 0.5, "MEAN"});
  const auto bad = [&](const Input& labels, const Input& class_weights = In({}),
                       int64_t ignore_index = -100, double smoothing = 0) {
    return For({DType::kFloat32},
               Call({In({2, 3}), labels, class_weights}, {ignore_index, smoothing, "MEAN"}));
  };
  const Input good = indices({2}, {0, 1});
  Row row = {
      .op = "CrossEntropy",
      .reference = ReducedCrossEntropyReference,
      .epsilons = 8,
      .cases = {ignoring, all_ignored,
                Call({wild, indices({4}, {7, 7, 1, 0}), Given({2}, {1, 0})}, {7, 0.0, "NONE"}),
                Call({In({3}), As(DType::kInt64, Given({}, {2})), weights({3})}, {0, 0.25, "SUM"}),
                Call({In({2, 3}), indices({2}, {0, 2}), weights({})}, {0, 0.25, "MEAN"}),
                Call({In({0, 3}), indices({0}, {}), weights({3})}, {0, 0.0, "MEAN"}),
                Call({In({2, 0}), indices({2}, {0}), weights({0})}, {0, 0.5, "NONE"}),
                Call({In(Rank16()), indices(Sizes(Rank16(), 0, 15), {2, 0, -100}), weights({3})},
                     {-100, 0.0, "NONE"})},
      .bad_calls = {{bad(indices({2}, {0, 3})), "`labels` holds 3 at [1], which is neither"},
                    {bad(indices({2}, {-100, 0}), In({}), -1), "`labels` holds -100 at [0]"},
                    {bad(indices({2, 3}, {0})), "without its last axis"},
                    {bad(Typed(DType::kFloat32, {2})), "holds probabilities, so it must have"},
                    {bad(Typed(DType::kFloat64, {2, 3})), "must have the same dtype"},
                    {bad(Typed(DType::kFloat32, {2, 3}), In({}), 0), "is for class indices"},
                    {bad(good, In({2})), "one weight per class"},
                    {bad(good, Typed(DType::kFloat64, {3})), "must have the same dtype"},
                    {bad(good, In({}), 0, 1.5), "must be from 0 to 1"},
                    {bad(good, In({}), 0, kNan), "must be from 0 to 1"},
                    {Call({In({}), indices({}, {0}), one}, {0, 0.0, "SUM"}), "rank 1 or more"}},
      .pinned_gradients = {{ignoring, {{0, 0, 0, 0, 0, 0, 0.25, -0.25}}},
                           {all_ignored, {{0, 0, 0, 0, 0, 0, 0, 0}, {}, {0, 0}}},
                           {Call({wild, indices({4}, {7, 7, 0, 1}), one}, {7, 0.0, "NONE"}),
                            {{0, 0, 0, 0, 0, 0, 1, -1}},
                            {kInf, kNan, 1, 2}}}};

  const auto add_probabilities = [&](const Shape& shape, const Input& class_weights,
                                     double smoothing, const char* reduction) {
    for (const DType dtype : {DType::kFloat32, DType::kFloat64}) {
      row.cases.push_back(
          For({dtype}, Call({In(shape), As(dtype, In(shape, Between(0, 1))), class_weights},
                            {-100, smoothing, reduction})));
    }
  };
  for (const auto& [smoothing, reduction] :
       {std::pair(0.0, "MEAN"), {0.25, "MEAN"}, {0.25, "NONE"}, {1.0, "SUM"}}) {
    row.cases.push_back(
        Call({In({3, 3}), indices({3}, {2, 1, 0}), weights({3})}, {1, smoothing, reduction}));
    add_probabilities({2, 2}, weights({2}), smoothing, reduction);
  }
  for (const Shape& shape : {Shape{67, 10}, Shape{9, 2051}}) {
    const Input labels = As(DType::kInt64, In({shape[0]}, Below(4)));
    row.cases.push_back(Call({In(shape), labels, weights({shape[1]})}, {1, 0.0, "MEAN"}));
    row.cases.push_back(Call({In(shape), labels, one}, {1, 0.1, "NONE"}));
  }
  add_probabilities({67, 259}, weights({259}), 0.1, "SUM");
  add_probabilities({3, 19}, one, 0, "MEAN");
  add_probabilities({2, 2}, weights({}), 0, "SUM");
  add_probabilities({2, 0}, weights({0}), 0.5, "MEAN");
  return row;
}

// An imaginary part this small carries a derivative (the complex step).
constexpr long double kImaginaryStep = 1e-40L;
using Stepped = std::complex<long double>;
using SteppedTable = std::vector<std::vector<Stepped>>;

// The textbook recursions on probabilities, which a long double has the range for at these lengths.
// Returns the probability of `labels`, and turns each frame's softmax in `p` into the gradient.
Stepped AlignOnProbabilities(const std::vector<int64_t>& labels, int64_t blank, SteppedTable& p) {
  const auto frames = static_cast<int64_t>(p.size());
  if (frames == 0) return labels.empty() ? 1 : 0;
  std::vector<int64_t> symbols = {blank};
  for (const int64_t label : labels) symbols.insert(symbols.end(), {label, blank});
  const auto states = static_cast<int64_t>(symbols.size());
  const auto leads = [&](int64_t from, int64_t to) {
    return from >= 0 && to < states && (to - from < 2 || symbols[from] != symbols[to]);
  };
  SteppedTable alpha(frames, std::vector<Stepped>(states));
  SteppedTable beta = alpha;
  for (int64_t t = 0, u = frames - 1; t < frames; ++t, --u) {
    for (int64_t s = 0; s < states; ++s) {
      if (t == 0) alpha[t][s] = s < 2 ? 1 : 0;
      if (t == 0) beta[u][s] = s >= states - 2 ? 1 : 0;
      for (int64_t move = 0; t > 0 && move < 3; ++move) {
        if (leads(s - move, s)) alpha[t][s] += alpha[t - 1][s - move];
        if (leads(s, s + move)) beta[u][s] += beta[u + 1][s + move] * p[u + 1][symbols[s + move]];
      }
      alpha[t][s] *= p[t][symbols[s]];
    }
  }
  Stepped total = 0;
  for (int64_t s = 0; s < states; ++s) total += alpha[0][s] * beta[0][s];
  for (int64_t t = 0; t < frames; ++t) {
    for (int64_t s = 0; s < states; ++s) p[t][symbols[s]] -= alpha[t][s] * beta[t][s] / total;
  }
  return total;
}

// The outputs of CtcLoss, or that of CtcLossDerivative for one direction.
Arrays CtcReference(const Arrays& in, Attributes attributes) {
  const Array& logits = in[0];
  const bool has_direction = in.size() > 4;
  const int64_t classes = logits.shape[2];
  const int64_t blank = (attributes[1].AsInt() + classes) % classes;
  Array loss = {logits.dtype, in[2].shape};
  const std::vector<double> zeros(logits.values.size());
  Array derivative = {logits.dtype, logits.shape, zeros, zeros};
  for (int64_t n = 0; n < loss.shape[0]; ++n) {
    const auto offset = [&](int64_t t, int64_t c) {
      return logits.Offset(attributes[0].AsBool() ? IntList{t, n, c} : IntList{n, t, c});
    };
    const auto frames = static_cast<int64_t>(in[2].values[n]);
    SteppedTable p(frames);
    for (int64_t t = 0; t < frames; ++t) {
      Stepped total = 0;
      for (int64_t c = 0; c < classes; ++c) {
        const long double step = has_direction ? kImaginaryStep * in[4].values[offset(t, c)] : 0;
        const long double logit = logits.values[offset(t, c)];
        total += p[t].emplace_back(std::exp(logit) * Stepped(1, step));
      }
      for (Stepped& probability : p[t]) probability /= total;
    }
    const auto first = in[1].values.begin() + n * in[1].shape[1];
    const std::vector<int64_t> labels(first, first + static_cast<int64_t>(in[3].values[n]));
    const auto value =
        static_cast<double>(-std::log(AlignOnProbabilities(labels, blank, p).real()));
    loss.values.push_back(value);
    loss.magnitudes.push_back(1 + value);
    for (int64_t t = 0; t < frames && value != kInf; ++t) {
      for (int64_t c = 0; c < classes; ++c) {
        derivative.values[offset(t, c)] =
            static_cast<double>(has_direction ? p[t][c].imag() / kImaginaryStep : p[t][c].real());
        // The kernels' shares are differences of logarithms that are as large as the loss.
        derivative.magnitudes[offset(t, c)] = 1 + value;
      }
    }
  }
  return has_direction ? Arrays{derivative} : Arrays{loss, derivative};
}

Case Ctc(const Input& logits, const Input& labels, std::initializer_list<double> logit_length,
         std::initializer_list<double> label_length, bool time_major = true, int64_t blank = 0) {
  const auto vector = [](std::initializer_list<double> values) {
    return Given({static_cast<int64_t>(values.size())}, values);
  };
  return Call({logits, labels, vector(logit_length), vector(label_length)}, {time_major, blank});
}

Row CtcRow() {
  const Input one_label = Given({1, 1}, {1});
  const Case padded =
      Ctc(Given({3, 1, 2}, {0, 0, 0, 0, kNan, -kInf}), Given({1, 2}, {1, -1}), {2}, {1});
  const Case impossible = Ctc(Given({2, 1, 2}, {1, 2, 3, 4}), Given({1, 2}, {1, 1}), {2}, {2});
  Case many_states = Ctc(In({41, 7, 9}), In({7, 18}, {.integer_low = 1, .integer_high = 9}),
                         {41, 40, 19, 41, 0, 5, 30}, {18, 17, 18, 0, 0, 6, 1});
  for (size_t i = 1; i < 4; ++i) many_states.inputs[i].dtype = DType::kInt32;
  return {
      .op = "CtcLoss",
      .reference = CtcReference,
      .epsilons = 4,
      .cases = {Ctc(In({4, 1, 3}), Given({1, 2}, {1, 2}), {4}, {2}),
                Ctc(In({1, 4, 2}), Given({1, 2}, {0, 0}), {4}, {2}, /*time_major=*/false, -1),
                Ctc(In({2, 2, 3}), Given({2, 1}, {2, 7}), {2, 1}, {1, 0}, /*time_major=*/false, 1),
                Ctc(In({2, 1, 2}), In({1, 0}), {2}, {0}),
                // With one class the loss is 0 everywhere, and differences would be only noise.
                Ctc(Given({2, 1, 1}, {1, -2}), In({1, 0}), {2}, {0}),
                Ctc(In({0, 1, 2}), one_label, {0}, {0}), Ctc(In({3, 0, 2}), In({0, 2}), {}, {}),
                Ctc(Given({2, 1, 3}, {0, 1, -kInf}), one_label, {2}, {1}),
                Ctc(Given({2, 1, 2}, {0, -kInf}), one_label, {2}, {1}),
                Ctc(Given({2, 1, 2}, {0, -200, 200, 0}), one_label, {2}, {1}), padded, impossible,
                many_states},
      .bad_calls = {{Ctc(In({2, 2}), one_label, {2}, {1}), "must have rank 3"},
                    {Ctc(In({2, 1, 2}), Given({1}, {1}), {2}, {1}), "must have rank 2"},
                    {Ctc(In({1, 2, 2}), one_label, {2}, {1}), "`logits_time_major` is true"},
                    {Ctc(In({2, 1, 2}), one_label, {2}, {1, 1}), "each of the 1 sequences"},
                    {Ctc(In({2, 1, 2}), one_label, {2}, {1}, true, 2), "has 2 classes"},
                    {Ctc(In({2, 1, 2}), one_label, {2}, {1}, true, -3), "`blank_index` is -3"},
                    {Ctc(In({2, 1, 2}), one_label, {3}, {1}), "`logit_length` holds 3 at [0]"},
                    {Ctc(In({2, 1, 2}), one_label, {-1}, {1}), "`logit_length` holds -1"},
                    {Ctc(In({2, 1, 2}), one_label, {2}, {2}), "`label_length` holds 2 at [0]"},
                    {Ctc(In({2, 1, 2}), one_label, {2}, {-1}), "`label_length` holds -1"},
                    {Ctc(In({2, 1, 1}), one_label, {2}, {1}), "1 at [0, 0], which is outside"},
                    {Ctc(In({2, 1, 2}), one_label, {2}, {1}, true, -1), "which is the blank"}},
      .pinned_gradients = {
          {impossible, {{0, 0, 0, 0}}, {kNan}},
          {Ctc(Given({2, 1, 2}, {0, 0, kNan, -kInf}), one_label, {1}, {1}), {{0.5, -0.5, 0, 0}}}}};
}

// The checker differentiates it twice, which covers two and three directions.
Row CtcDerivativeRow() {
  Row row = CtcRow();
  row.op = "CtcLossDerivative";
  row.pinned_gradients.clear();
  const auto add_direction = [](Case& call) { call.inputs.push_back(In(call.inputs[0].shape)); };
  for (Case& call : row.cases) add_direction(call);
  for (BadCall& bad : row.bad_calls) add_direction(bad.call);
  Case call = row.cases[0];
  call.inputs.back() = In({4, 1, 2});
  row.bad_calls.push_back({call, "must have the same shape"});
  call = row.cases[0];
  for (int i = 0; i < 4; ++i) add_direction(call);
  row.bad_calls.push_back({call, "no derivatives beyond order 5"});
  return row;
}

}  // namespace

Rows LossRows() { return {ReducedCrossEntropyRow(), CtcRow(), CtcDerivativeRow()}; }

}  // namespace backtape::internal::op_table

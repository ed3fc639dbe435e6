// Rows for Lstm, Gru and their backward ops. The references take one sequence at a time, and the
// backward one gets each step's derivatives from the forward formulas, by a complex step.

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/testing/rows/op_table.h"

namespace backtape::internal::op_table {
namespace {

// The four gates and the carried state.
using CellArguments = std::array<ComplexValue, 5>;

// The new h and c.
std::array<ComplexValue, 2> CellStep(size_t states, const CellArguments& z) {
  const auto sigmoid = [](ComplexValue x) { return 1.0 / (1.0 + std::exp(-x)); };
  if (states == 1) {
    return {(1.0 - sigmoid(z[2])) * std::tanh(z[0] + sigmoid(z[1]) * z[3]) + sigmoid(z[2]) * z[4]};
  }
  const ComplexValue c = sigmoid(z[1]) * z[4] + sigmoid(z[0]) * std::tanh(z[2]);
  return {sigmoid(z[3]) * std::tanh(c), c};
}

double ElementOrScalar(const Array& array, int64_t i) {
  return array.values[array.shape.empty() ? 0 : i];
}

// What both references know about a call.
struct SequenceBatch {
  SequenceBatch(const Array& sequence, const Array& weight_hh, Attributes attributes)
      : dtype(sequence.dtype),
        shape(sequence.shape),
        reverse(attributes[0].AsBool()),
        time_first(attributes[1].AsBool()),
        batch(shape[time_first ? 1 : 0]),
        steps(shape[time_first ? 0 : 1]),
        width(weight_hh.shape[1]) {}

  // The tokens of a row, in the order in which the forward op takes them.
  std::vector<int64_t> Tokens(const Array& lengths, int64_t row) const {
    std::vector<int64_t> tokens(lengths.shape.empty() ? steps
                                                      : static_cast<int64_t>(lengths.values[row]));
    for (int64_t t = 0; t < std::ssize(tokens); ++t) {
      tokens[t] = time_first ? t * batch + row : row * steps + t;
    }
    if (reverse) std::ranges::reverse(tokens);
    return tokens;
  }

  Array Zeros(const Shape& sizes) const {
    return {dtype, sizes, std::vector<double>(Count(sizes))};
  }
  Array Sequence(int64_t blocks) const { return Zeros({shape[0], shape[1], blocks * width}); }
  Array State(const Array& given) const {
    Array state = Zeros({batch, width});
    for (int64_t i = 0; i < batch * width; ++i) state.values[i] = ElementOrScalar(given, i);
    return state;
  }

  DType dtype;
  Shape shape;
  bool reverse, time_first;
  int64_t batch, steps, width;
};

// Errors pass from unit to unit through the weights, so they follow the largest result, or else the
// inputs, whose size is about 1. Padding must be exactly 0.
Arrays WithSharedMagnitude(Arrays results) {
  double largest = 1;
  for (const Array& result : results) {
    for (const double value : result.values) largest = std::max(largest, std::abs(value));
  }
  for (Array& result : results) {
    for (const double value : result.values) result.magnitudes.push_back(value == 0 ? 0 : largest);
  }
  return results;
}

Arrays RecurrentReference(const Arrays& in, Attributes attributes) {
  const SequenceBatch call(in[0], in[2], attributes);
  const size_t states = in.size() - 6;
  const int64_t width = call.width;
  Arrays out = {call.Sequence(1)};
  for (size_t s = 0; s < states; ++s) out.push_back(call.State(in[6 + s]));
  out.push_back(call.Sequence(4));
  out.insert(out.end(), states, call.Sequence(1));

  // Row `j` of a weight times a vector, plus the bias.
  const auto term = [&](size_t weight, int64_t j, const Array& vectors, int64_t vector) {
    const int64_t depth = in[weight].shape[1];
    double sum = ElementOrScalar(in[weight + 2], j);
    for (int64_t k = 0; k < depth; ++k) {
      sum += in[weight].values[j * depth + k] * vectors.values[vector * depth + k];
    }
    return sum;
  };
  for (int64_t row = 0; row < call.batch; ++row) {
    for (const int64_t token : call.Tokens(in[5], row)) {
      for (size_t s = 0; s < states; ++s) {
        std::copy_n(out[1 + s].values.begin() + row * width, width,
                    out[2 + states + s].values.begin() + token * width);
      }
      for (int64_t j = 0; j < width; ++j) {
        const auto of_x = [&](int64_t block) { return term(1, block * width + j, in[0], token); };
        const auto of_h = [&](int64_t block) {
          return term(2, block * width + j, out[2 + states], token);
        };
        const auto both = [&](int64_t block) { return of_x(block) + of_h(block); };
        const double carried = out.back().values[token * width + j];
        const CellArguments z = states == 1
                                    ? CellArguments{of_x(2), both(0), both(1), of_h(2), carried}
                                    : CellArguments{both(0), both(1), both(2), both(3), carried};
        for (int64_t i = 0; i < 4; ++i) {
          out[1 + states].values[(token * 4 + i) * width + j] = z[i].real();
        }
        const std::array<ComplexValue, 2> next = CellStep(states, z);
        for (size_t s = 0; s < states; ++s) out[1 + s].values[row * width + j] = next[s].real();
        out[0].values[token * width + j] = next[0].real();
      }
    }
  }
  return WithSharedMagnitude(out);
}

// The gradients of a step's arguments, from those of the new h and c.
std::array<double, 5> CellGradients(size_t states, const CellArguments& z, double dh, double dc) {
  constexpr double kNudge = 0x1p-100;
  std::array<double, 5> gradients;
  for (size_t i = 0; i < z.size(); ++i) {
    CellArguments nudged = z;
    nudged[i] += ComplexValue(0, kNudge);
    const std::array<ComplexValue, 2> next = CellStep(states, nudged);
    gradients[i] = (dh * next[0].imag() + dc * next[1].imag()) / kNudge;
  }
  return gradients;
}

Arrays RecurrentGradReference(const Arrays& in, Attributes attributes) {
  const SequenceBatch call(in[0], in[2], attributes);
  const size_t states = (in.size() - 6) / 2;
  const int64_t width = call.width;
  const int64_t weight_rows = in[2].shape[0];
  Arrays out = {call.Sequence(4)};
  for (size_t s = 0; s < states; ++s) out.push_back(call.State(in[5 + s]));

  for (int64_t row = 0; row < call.batch; ++row) {
    std::vector<int64_t> tokens = call.Tokens(in[3], row);
    std::ranges::reverse(tokens);
    for (const int64_t token : tokens) {
      for (int64_t j = 0; j < width; ++j) {
        const int64_t unit = token * width + j;
        const auto gate = [&](int64_t i) { return (token * 4 + i) * width + j; };
        const auto state = [&](size_t s) -> double& { return out[1 + s].values[row * width + j]; };
        const std::vector<double>& z = in[0].values;
        const std::array<double, 5> gradients = CellGradients(
            states, {z[gate(0)], z[gate(1)], z[gate(2)], z[gate(3)], in[1].values[unit]},
            state(0) + ElementOrScalar(in[4], unit), states == 1 ? 0 : state(1));
        for (int64_t i = 0; i < 4; ++i) {
          out[0].values[gate(i)] = gradients[i] + ElementOrScalar(in[5 + states], gate(i));
        }
        for (size_t s = 0; s < states; ++s) state(s) = ElementOrScalar(in[6 + states + s], unit);
        state(states - 1) += gradients[4];
      }
      const int64_t first_hidden = (token + 1) * 4 * width - weight_rows;
      for (int64_t i = 0; i < weight_rows; ++i) {
        for (int64_t j = 0; j < width; ++j) {
          out[1].values[row * width + j] +=
              out[0].values[first_hidden + i] * in[2].values[i * width + j];
        }
      }
    }
  }
  return WithSharedMagnitude(out);
}

struct RecurrentProblem {
  int64_t batch, steps, inputs, width;
  // Empty if no row is padded.
  std::vector<double> lengths;
  bool reverse = false;
  bool time_first = false;
  // Whether every input that can be a scalar is one.
  bool has_scalars = false;
  DType index_type = DType::kInt32;
};

Case RecurrentCall(const RecurrentProblem& p, size_t states, bool is_backward) {
  const int64_t rows = (states == 1 ? 3 : 4) * p.width;
  const auto sequence = [&](int64_t size) {
    return p.time_first ? Shape({p.steps, p.batch, size}) : Shape({p.batch, p.steps, size});
  };
  const auto optional = [&](const Shape& shape) { return In(p.has_scalars ? Shape() : shape); };
  // Larger weights would saturate the gates, and magnify errors from step to step.
  const auto weight = [&](int64_t depth) {
    const double limit = 1 / std::sqrt(std::max(1.0, static_cast<double>(depth)));
    return In({rows, depth}, {.low = limit / 8, .high = limit});
  };
  Input lengths = Given({}, {-1});
  if (!p.lengths.empty()) lengths = {.shape = {p.batch}, .values = p.lengths};
  lengths.dtype = p.index_type;

  Case call = Call({In(sequence(p.inputs)), weight(p.inputs), weight(p.width), optional({rows}),
                    optional({rows}), lengths},
                   {p.reverse, p.time_first});
  if (is_backward) {
    call.inputs = {In(sequence(4 * p.width)), In(sequence(p.width)), weight(p.width), lengths,
                   optional(sequence(p.width))};
  }
  call.inputs.insert(call.inputs.end(), states, optional({p.batch, p.width}));
  if (is_backward) {
    call.inputs.push_back(optional(sequence(4 * p.width)));
    call.inputs.insert(call.inputs.end(), states, optional(sequence(p.width)));
  }
  return call;
}

// The checker tries every subset of the inputs that it watches, which would be hundreds. So each
// copy of the case lets it watch three. The layers' tests watch all together.
void AddForChecker(const Case& call, std::vector<Case>& cases) {
  constexpr size_t kWatched = 3;
  for (size_t first = 0; first < call.inputs.size(); first += kWatched) {
    Case& copy = cases.emplace_back(call);
    for (size_t i = 0; i < copy.inputs.size(); ++i) {
      copy.inputs[i].is_discrete = i < first || i >= first + kWatched;
    }
  }
}

void AddBadRecurrentCalls(size_t states, bool is_backward, Row& row) {
  const Case good =
      For({DType::kFloat32}, RecurrentCall({2, 3, 5, 6, {3, 1}}, states, is_backward));
  const auto refuse = [&](size_t i, const Input& input, const char* error) {
    row.bad_calls.push_back({good, error});
    row.bad_calls.back().call.inputs[i] = input;
  };
  refuse(0, In({3, 5}), "must have rank 3");
  refuse(2, In({6, 6}), " * width, width]");
  refuse(2, In({}), " * width, width]");
  refuse(1, Typed(DType::kFloat64, good.inputs[1].shape), "must have the same dtype");
  const size_t lengths = is_backward ? 3 : 5;
  refuse(lengths, Given({3}, {1}), "must have the shape [2]");
  refuse(lengths, Given({2}, {3, 4}), "`lengths` holds 4 at [1], which is outside [0, 4)");
  refuse(lengths, Given({2}, {-1, 3}), "`lengths` holds -1 at [0]");
  refuse(lengths, Given({}, {3}), "`lengths` holds 3, but must have an element for each row");
  if (is_backward) {
    refuse(0, In({2, 3, 6}), "must have the shapes [2, 3, 24] and [2, 3, 6]");
    refuse(1, In({3, 2, 6}), "must have the shapes [2, 3, 24] and [2, 3, 6]");
    refuse(4, In({2, 6}), "must have the shape [2, 3, 6]");
    refuse(5, In({2, 3, 6}), "must have the shape [2, 6]");
  } else {
    refuse(0, In({2, 3, 4}), ", 4] to go with `x`");
    refuse(3, In({6}), "`bias_ih` (float32[6]) must have the shape");
    refuse(4, In({1}), "`bias_hh` (float32[1]) must have the shape");
    refuse(5 + states, In({1, 2, 6}), "must have the shape [2, 6]");
  }
}

Row RecurrentRow(const char* op, size_t states, bool is_backward) {
  Row row = {.op = op,
             .reference = is_backward ? RecurrentGradReference : RecurrentReference,
             .epsilons = 8};
  const RecurrentProblem small[] = {
      {1, 2, 1, 1},
      {.batch = 1,
       .steps = 2,
       .inputs = 1,
       .width = 1,
       .lengths = {1},
       .reverse = true,
       .time_first = true,
       .has_scalars = true},
      {.batch = 1, .steps = 0, .inputs = 1, .width = 1},
      {.batch = 0, .steps = 2, .inputs = 1, .width = 1},
      {.batch = 2, .steps = 2, .inputs = 1, .width = 0, .lengths = {2, 1}},
  };
  for (const RecurrentProblem& problem : small) {
    AddForChecker(RecurrentCall(problem, states, is_backward), row.cases);
  }
  const RecurrentProblem problems[] = {
      {3, 3, 2, 2, {2, 0, 3}, true},
      {3, 3, 0, 2, {1, 3, 2}, false, true, false, DType::kInt64},
      // One sequence, and one step, for which the weights are not packed.
      {1, 4, 3, 19, {}, true},
      {7, 1, 3, 19, {1, 0, 1}},
      // Whole vectors and panels, and parts of them.
      {5, 3, 4, 16, {}, false, true, true},
      // More than one group of sequences, and enough work for threads to take them.
      {53, 4, 3, 67, {4, 1, 0, 3, 4}, true},
  };
  for (const RecurrentProblem& problem : problems) {
    row.cases.push_back(RecurrentCall(problem, states, is_backward));
  }
  AddBadRecurrentCalls(states, is_backward, row);
  return row;
}

}  // namespace

Rows RecurrentRows() {
  return {RecurrentRow("Lstm", /*states=*/2, /*is_backward=*/false),
          RecurrentRow("LstmGrad", 2, true), RecurrentRow("Gru", 1, false),
          RecurrentRow("GruGrad", 1, true)};
}

}  // namespace backtape::internal::op_table

// LSTMs and GRUs over whole sequences, which follow the conventions of c/nn/layers.h.
//
//   const nn::Lstm lstm(128, 256, {.layers = 2, .bidirectional = true});
//   auto [y, h, c] = lstm(x, {.lengths = lengths});
//
// The input is [batch, steps, inputs]. `y` is [batch, steps, directions * width]: the last layer's
// h after each step, forward and then in reverse. States are [layers * directions, batch, width],
// with each layer's directions side by side. c/ops/recurrent_ops.h has the formulas.

#ifndef BACKTAPE_C_NN_RECURRENT_LAYERS_H_
#define BACKTAPE_C_NN_RECURRENT_LAYERS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "c/core/dtype.h"
#include "c/nn/initializers.h"
#include "c/ops/recurrent_ops.h"
#include "c/runtime/named_variable.h"
#include "c/runtime/random.h"
#include "c/runtime/runtime.h"
#include "c/runtime/variable.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape::nn {

struct RecurrentOptions {
  // From 1 to 65536. Each layer after the first reads the `y` of the one before.
  int64_t layers = 1;
  bool bidirectional = false;
  // The rate of dropout between layers while training, from 0 to 1.
  double dropout = 0;
  // The input and `y` are [steps, batch, ...], as PyTorch's are by default.
  bool time_first = false;
  bool bias = true;
  // If null, weights and biases are uniform within 1 / sqrt(width) of 0, as PyTorch's are.
  // Otherwise it makes the weights, and biases start at 0.
  Initializer initializer;
  DType dtype = DType::kFloat32;
  // For the first values, and for dropout.
  Generator generator = Runtime::Default().generator();
};

// One layer in one direction. An LSTM has 4 gates and a GRU has 3.
struct RecurrentWeights {
  Variable weight_ih;         // [gates * width, the layer's inputs]
  Variable weight_hh;         // [gates * width, width]
  Variable bias_ih, bias_hh;  // [gates * width]
};

// What `Lstm` and `Gru` have in common.
struct RecurrentStack {
  // With PyTorch's names: "weight_ih_l0", "bias_hh_l1_reverse" and so on.
  NamedVariables State() const;

  // In the order of the states.
  std::vector<RecurrentWeights> weights;
  bool bidirectional = false;
  double dropout = 0;
  bool time_first = false;
  Generator generator;
};

struct LstmCallOptions {
  // The states before the first step. Null stands for zeros.
  Tensor h0, c0;
  // Null, or int32 or int64 [batch]: how many steps each row has, from 0 to all. The rest of the
  // row is padding, which may hold anything, and where `y` is 0. The final states are those at the
  // row's own end, and the reverse direction starts there.
  Tensor lengths;
  // Whether dropout is applied. A layer that has dropout must be told.
  std::optional<bool> training;
};

struct Lstm : RecurrentStack {
  Lstm(int64_t inputs, int64_t width, const RecurrentOptions& options = {});

  LstmResult operator()(Operand input, const LstmCallOptions& options = {}) const;
};

// As in `LstmCallOptions`.
struct GruCallOptions {
  Tensor h0;
  Tensor lengths;
  std::optional<bool> training;
};

struct Gru : RecurrentStack {
  Gru(int64_t inputs, int64_t width, const RecurrentOptions& options = {});

  GruResult operator()(Operand input, const GruCallOptions& options = {}) const;
};

}  // namespace backtape::nn

#endif  // BACKTAPE_C_NN_RECURRENT_LAYERS_H_

// One layer and one direction of an LSTM or a GRU, over whole sequences. The weights have PyTorch's
// layouts and order of gates. `nn::Lstm` and `nn::Gru` stack these, and run both directions.
//
//   auto [y, h, c] = Lstm(x, weight_ih, weight_hh, {.bias_ih = bias, .lengths = lengths});
//
// `x` is [batch, steps, inputs], and each state is [batch, width]. The result `y` is [batch, steps,
// width], and holds h after each step. On failure, each result holds the error.

#ifndef BACKTAPE_C_OPS_RECURRENT_OPS_H_
#define BACKTAPE_C_OPS_RECURRENT_OPS_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/ops/plans/recurrent_attributes.h"
#include "c/tensor/operand.h"
#include "c/tensor/tensor.h"

namespace backtape {

struct LstmOptions {
  // An element for each row of the weights. Null stands for zeros.
  Tensor bias_ih, bias_hh;
  // The states before the first step. Null stands for zeros.
  Tensor h0, c0;
  // Null, or int32 or int64 [batch]: how many steps each row has, from 0 to all. The rest of the
  // row is padding, which may hold anything. There `y` is 0, and the states stay as they are.
  Tensor lengths;
  // Each row is read from its last step, by its length, to its first. `y` keeps the order of `x`.
  bool reverse = false;
  // `x` and `y` are [steps, batch, ...].
  bool time_first = false;
};

struct LstmResult {
  Tensor y;
  // After the last step.
  Tensor h, c;
};

// `weight_ih` is [4 * width, inputs] and `weight_hh` is [4 * width, width]. Each step computes:
//
//   i, f, g, o = Split(weight_ih x + bias_ih + weight_hh h + bias_hh, 4)
//   c = Sigmoid(f) * c + Sigmoid(i) * Tanh(g)
//   h = Sigmoid(o) * Tanh(c)
LstmResult Lstm(Operand x, Operand weight_ih, Operand weight_hh, const LstmOptions& options = {});

// As in `LstmOptions`.
struct GruOptions {
  Tensor bias_ih, bias_hh;
  Tensor h0;
  Tensor lengths;
  bool reverse = false;
  bool time_first = false;
};

struct GruResult {
  Tensor y;
  // After the last step.
  Tensor h;
};

// `weight_ih` is [3 * width, inputs] and `weight_hh` is [3 * width, width]. Each step computes:
//
//   rx, zx, nx = Split(weight_ih x + bias_ih, 3)
//   rh, zh, nh = Split(weight_hh h + bias_hh, 3)
//   z = Sigmoid(zx + zh)
//   h = (1 - z) * Tanh(nx + Sigmoid(rx + rh) * nh) + z * h
GruResult Gru(Operand x, Operand weight_ih, Operand weight_hh, const GruOptions& options = {});

namespace internal {

// Runs LstmGrad or GruGrad, whose arguments `RecurrentCell` lists.
absl::Status RunRecurrentGrad(RecurrentCell cell, absl::Span<const Operand> inputs,
                              RecurrentAttributes attributes, absl::Span<Tensor> outputs);

}  // namespace internal
}  // namespace backtape

#endif  // BACKTAPE_C_OPS_RECURRENT_OPS_H_

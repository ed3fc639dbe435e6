#include "c/nn/recurrent_layers.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "c/core/shape.h"
#include "c/core/status_macros.h"
#include "c/eager/origins.h"
#include "c/nn/layer_variables.h"
#include "c/ops/array_ops.h"
#include "c/ops/join_ops.h"
#include "c/ops/plans/recurrent_attributes.h"
#include "c/ops/recurrent_ops.h"
#include "c/tensor/whole_list.h"

namespace backtape::nn {
namespace {

using internal::InvalidArgument;
using internal::RecurrentCell;

constexpr int64_t kMostRecurrentLayers = 1 << 16;

const char* NameOfCell(RecurrentCell cell) { return cell.is_lstm() ? "Lstm" : "Gru"; }

absl::Status CheckStackArguments(int64_t inputs, int64_t width, const RecurrentOptions& options) {
  if (inputs < 0 || width < 0 || width > internal::kMaxElements) {
    return InvalidArgument("cannot have ", inputs, " `inputs` and a `width` of ", width);
  }
  if (options.layers < 1 || options.layers > kMostRecurrentLayers) {
    return InvalidArgument("`layers` is ", options.layers, ", but must be from 1 to ",
                           kMostRecurrentLayers);
  }
  if (options.dropout >= 0 && options.dropout <= 1) return absl::OkStatus();
  return InvalidArgument("`dropout` is ", options.dropout, ", but must be in [0, 1]");
}

RecurrentWeights NewRecurrentWeights(RecurrentCell cell, int64_t inputs, int64_t width,
                                     const RecurrentOptions& options) {
  const char* name = NameOfCell(cell);
  const int64_t rows = cell.weight_blocks * width;
  const Initializer initializer =
      options.initializer ? options.initializer
                          : Uniform(1 / std::sqrt(std::max(1.0, static_cast<double>(width))));
  const auto draw = [&](const Shape& shape) {
    return internal::NewWeight(name, shape, initializer, options.dtype, options.generator);
  };
  const auto bias = [&] {
    return options.bias && !options.initializer ? draw({rows})
                                                : internal::NewBias(name, rows, options);
  };
  return {draw({rows, inputs}), draw({rows, width}), bias(), bias()};
}

RecurrentStack NewStack(RecurrentCell cell, int64_t inputs, int64_t width,
                        const RecurrentOptions& options) {
  RecurrentStack stack = {.bidirectional = options.bidirectional,
                          .dropout = options.dropout,
                          .time_first = options.time_first,
                          .generator = options.generator};
  if (absl::Status status = CheckStackArguments(inputs, width, options); !status.ok()) {
    const Variable failed = internal::NewVariable(NameOfCell(cell), Tensor(std::move(status)));
    stack.weights.push_back({failed, failed});
    return stack;
  }
  const int64_t directions = options.bidirectional ? 2 : 1;
  for (int64_t i = 0; i < options.layers * directions; ++i) {
    stack.weights.push_back(
        NewRecurrentWeights(cell, i < directions ? inputs : directions * width, width, options));
  }
  return stack;
}

absl::Status CheckStackCall(RecurrentCell cell, const RecurrentStack& stack, const Tensor& input,
                            const LstmCallOptions& options) {
  const char* name = NameOfCell(cell);
  const size_t directions = stack.bidirectional ? 2 : 1;
  for (const RecurrentWeights& weights : stack.weights) {
    BACKTAPE_RETURN_IF_ERROR(weights.weight_ih.status());
    BACKTAPE_RETURN_IF_ERROR(weights.weight_hh.status());
  }
  if (stack.weights.empty() || stack.weights.size() % directions != 0) {
    return InvalidArgument(name, ": ", stack.weights.size(), " `weights` make no whole layers");
  }
  BACKTAPE_RETURN_IF_ERROR(input.status());
  const Tensor& weight_ih = stack.weights[0].weight_ih.resource();
  if (input.rank() != 3 || input.dtype() != weight_ih.dtype() ||
      input.size(-1) != weight_ih.size(-1)) {
    return InvalidArgument(name, ": `input` is ", input.handle()->TypeString(), ", but must be ",
                           DTypeName(weight_ih.dtype()),
                           stack.time_first ? "[steps, batch, " : "[batch, steps, ",
                           weight_ih.size(-1), "]");
  }
  const Shape state = {std::ssize(stack.weights), input.size(stack.time_first ? 1 : 0),
                       stack.weights[0].weight_hh.resource().size(-1)};
  for (const auto& [argument, given] : {std::pair("h0", &options.h0), {"c0", &options.c0}}) {
    if (given->is_null()) continue;
    BACKTAPE_RETURN_IF_ERROR(given->status());
    if (given->dtype() == input.dtype() && given->shape() == state) continue;
    return InvalidArgument(name, ": `", argument, "` is ", given->handle()->TypeString(),
                           ", but must be ", DTypeName(input.dtype()), state.ToString(),
                           ", which is [layers * directions, batch, width]");
  }
  if (stack.dropout != 0 && !options.training.has_value()) {
    return InvalidArgument(name, ": the layer has dropout, so a call must set `training`");
  }
  return absl::OkStatus();
}

// A GRU has no `c`, here and below.
LstmResult RunDirection(RecurrentCell cell, const RecurrentWeights& weights, const Tensor& input,
                        LstmOptions options) {
  options.bias_ih = internal::ReadUnlessLeftOut(weights.bias_ih);
  options.bias_hh = internal::ReadUnlessLeftOut(weights.bias_hh);
  if (cell.is_lstm()) return backtape::Lstm(input, weights.weight_ih, weights.weight_hh, options);
  GruResult result = backtape::Gru(input, weights.weight_ih, weights.weight_hh,
                                   {options.bias_ih, options.bias_hh, options.h0, options.lengths,
                                    options.reverse, options.time_first});
  return {std::move(result.y), std::move(result.h)};
}

LstmResult RunCheckedStack(RecurrentCell cell, const RecurrentStack& stack, Tensor y,
                           const LstmCallOptions& options) {
  const size_t count = stack.weights.size();
  const auto unpack = [count](const Tensor& states) {
    return states.is_null() ? std::vector<Tensor>(count)
                            : internal::WholeList(Unpack(states, static_cast<int64_t>(count)));
  };
  std::vector<Tensor> h = unpack(options.h0);
  std::vector<Tensor> c = unpack(options.c0);
  const auto run = [&](size_t i, bool reverse) {
    LstmResult result = RunDirection(cell, stack.weights[i], y,
                                     {.h0 = h[i],
                                      .c0 = c[i],
                                      .lengths = options.lengths,
                                      .reverse = reverse,
                                      .time_first = stack.time_first});
    h[i] = std::move(result.h);
    c[i] = std::move(result.c);
    return std::move(result.y);
  };
  for (size_t i = 0; i < count; i += stack.bidirectional ? 2 : 1) {
    if (i > 0 && stack.dropout != 0 && options.training == true) {
      y = stack.generator.Dropout(std::move(y), stack.dropout);
    }
    y = stack.bidirectional ? ConcatV2({run(i, false), run(i + 1, true)}, -1) : run(i, false);
  }
  return {std::move(y), Pack(h), cell.is_lstm() ? Pack(c) : Tensor()};
}

LstmResult RunStack(RecurrentCell cell, const RecurrentStack& stack, Operand input,
                    const LstmCallOptions& options) {
  const internal::CallerScope caller(input.place());
  LstmResult result;
  absl::Status status = internal::CatchOutOfMemory([&] {
    Tensor x = std::move(input).ToTensor();
    BACKTAPE_RETURN_IF_ERROR(CheckStackCall(cell, stack, x, options));
    result = RunCheckedStack(cell, stack, std::move(x), options);
    BACKTAPE_RETURN_IF_ERROR(result.y.status());
    BACKTAPE_RETURN_IF_ERROR(result.h.status());
    return cell.is_lstm() ? result.c.status() : absl::OkStatus();
  });
  if (status.ok()) return result;
  const Tensor failed(std::move(status));
  return {failed, failed, failed};
}

}  // namespace

NamedVariables RecurrentStack::State() const {
  NamedVariables state;
  const size_t directions = bidirectional ? 2 : 1;
  for (size_t i = 0; i < weights.size(); ++i) {
    const std::string suffix =
        absl::StrCat("_l", i / directions, i % directions == 0 ? "" : "_reverse");
    const auto add = [&](const char* name, const Variable& variable) {
      if (!internal::IsLeftOut(variable)) state.push_back({name + suffix, variable});
    };
    add("weight_ih", weights[i].weight_ih);
    add("weight_hh", weights[i].weight_hh);
    add("bias_ih", weights[i].bias_ih);
    add("bias_hh", weights[i].bias_hh);
  }
  return state;
}

Lstm::Lstm(int64_t inputs, int64_t width, const RecurrentOptions& options)
    : RecurrentStack(NewStack(internal::kLstmCell, inputs, width, options)) {}

LstmResult Lstm::operator()(Operand input, const LstmCallOptions& options) const {
  return RunStack(internal::kLstmCell, *this, std::move(input), options);
}

Gru::Gru(int64_t inputs, int64_t width, const RecurrentOptions& options)
    : RecurrentStack(NewStack(internal::kGruCell, inputs, width, options)) {}

GruResult Gru::operator()(Operand input, const GruCallOptions& options) const {
  LstmResult result =
      RunStack(internal::kGruCell, *this, std::move(input),
               {.h0 = options.h0, .lengths = options.lengths, .training = options.training});
  return {std::move(result.y), std::move(result.h)};
}

}  // namespace backtape::nn

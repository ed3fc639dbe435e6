// The memory that one step of an LSTM or a GRU reads and writes, on any device.
//
// An array has a row either for each *token*, which is one step of one sequence, or for each
// *slot*, which is one sequence. c/ops/plans/recurrent_attributes.h explains the states and the
// gates.

#ifndef BACKTAPE_C_KERNELS_MATH_RECURRENT_ARRAYS_H_
#define BACKTAPE_C_KERNELS_MATH_RECURRENT_ARRAYS_H_

#include <cstdint>

#include "c/kernels/math/host_device.h"

namespace backtape::internal {

// An input that may be one scalar in the place of all its elements.
template <typename T>
struct ArrayOrScalar {
  BACKTAPE_HOST_DEVICE T operator[](int64_t i) const { return data[is_scalar ? 0 : i]; }

  const T* data;
  bool is_scalar;
};

template <typename T>
struct RecurrentForwardArrays {
  bool is_lstm;
  int64_t width;
  ArrayOrScalar<T> bias_ih, bias_hh;
  // By token. Before its step, a token's `gates` hold its input times `weight_ih`.
  T* y;
  T* gates;
  T* previous[2];
  // By slot. A step updates the states.
  T* states[2];
  // By slot: h times `weight_hh`.
  T* hidden;
  int64_t hidden_stride;
};

template <typename T>
struct RecurrentBackwardArrays {
  bool is_lstm;
  int64_t width;
  // By token.
  const T* gates;
  const T* carried;
  ArrayOrScalar<T> dy, dgates, dprevious[2];
  T* total_dgates;
  // By slot: the gradients of the states after the step, which it turns into those before it. That
  // of h then still lacks `hidden` times `weight_hh`.
  T* states[2];
  // By slot: the blocks of the step's `total_dgates` that `weight_hh` feeds.
  T* hidden;
  int64_t hidden_stride;
};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_MATH_RECURRENT_ARRAYS_H_

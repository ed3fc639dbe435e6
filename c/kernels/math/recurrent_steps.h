// One step of an LSTM or a GRU between its matrix products, forward and backward, for scalars and
// for SIMD vectors. As with generic_math.h, include the overloads for vectors first.
//
// A step works on some units of a row, which `units` picks:
//
//   using Value = ...;                      // a scalar or a vector
//   Value Get(const T* row) const;
//   void Set(T* row, Value value) const;
//
// The backward step applies the activations anew. That costs little beside the products, and keeps
// the digits of a saturated gate's slope, which its rounded value has lost.

#ifndef BACKTAPE_C_KERNELS_MATH_RECURRENT_STEPS_H_
#define BACKTAPE_C_KERNELS_MATH_RECURRENT_STEPS_H_

#include <cstdint>

#include "c/kernels/math/activation_math.h"
#include "c/kernels/math/generic_math.h"
#include "c/kernels/math/host_device.h"
#include "c/kernels/math/math.h"
#include "c/kernels/math/math_functions.h"
#include "c/kernels/math/recurrent_arrays.h"

namespace backtape::internal::math {

// The ops' `kGateBlocks`, whose header has static initialisers that the SIMD variants must not
// have.
inline constexpr int64_t kStepGates = 4;

// Sigmoid(x) and 1 - Sigmoid(x), whose product is the slope.
template <typename V>
struct Gate {
  V open, shut;
};

template <typename V>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline Gate<V> GateAt(V x) {
  // From here on the decay is 0. `ExpOfSum` needs the limit, and is quicker than `Exp`.
  constexpr ScalarOf<V> kLimit = sizeof(ScalarOf<V>) == sizeof(float) ? 110 : 750;
  const V decay = ExpOfSum(Abs(x) > kLimit ? -kLimit : -Abs(x), -V{});
  const V greater = 1 / (1 + decay);
  const V lesser = decay * greater;
  return {x < 0 ? lesser : greater, x < 0 ? greater : lesser};
}

template <typename Units, typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline typename Units::Value GetAt(
    const Units& units, const ArrayOrScalar<T>& array, int64_t offset) {
  return array.is_scalar ? Splat<typename Units::Value>(*array.data)
                         : units.Get(array.data + offset);
}

template <typename Units, typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline void StepForward(
    const Units& units, const RecurrentForwardArrays<T>& a, int64_t slot, int64_t token) {
  using V = typename Units::Value;
  const int64_t width = a.width;
  T* const gates = a.gates + token * kStepGates * width;
  const T* const hidden = a.hidden + slot * a.hidden_stride;
  V h = units.Get(a.states[0] + slot * width);
  units.Set(a.previous[0] + token * width, h);

  V z[kStepGates];
  if (a.is_lstm) {
    for (int64_t block = 0; block < kStepGates; ++block) {
      const int64_t at = block * width;
      z[block] = (units.Get(gates + at) + GetAt(units, a.bias_ih, at)) +
                 (units.Get(hidden + at) + GetAt(units, a.bias_hh, at));
    }
    const V previous_c = units.Get(a.states[1] + slot * width);
    const V c = GateAt(z[1]).open * previous_c + GateAt(z[0]).open * Tanh(z[2]);
    h = GateAt(z[3]).open * Tanh(c);
    units.Set(a.previous[1] + token * width, previous_c);
    units.Set(a.states[1] + slot * width, c);
  } else {
    z[0] = units.Get(gates) + GetAt(units, a.bias_ih, 2 * width);
    for (int64_t block = 0; block < 2; ++block) {
      const int64_t at = block * width;
      z[1 + block] = (units.Get(gates + width + at) + GetAt(units, a.bias_ih, at)) +
                     (units.Get(hidden + at) + GetAt(units, a.bias_hh, at));
    }
    z[3] = units.Get(hidden + 2 * width) + GetAt(units, a.bias_hh, 2 * width);
    const Gate<V> update = GateAt(z[2]);
    h = update.shut * Tanh(z[0] + GateAt(z[1]).open * z[3]) + update.open * h;
  }
  for (int64_t block = 0; block < kStepGates; ++block) units.Set(gates + block * width, z[block]);
  units.Set(a.states[0] + slot * width, h);
  units.Set(a.y + token * width, h);
}

template <typename Units, typename T>
[[gnu::always_inline]] BACKTAPE_HOST_DEVICE inline void StepBackward(
    const Units& units, const RecurrentBackwardArrays<T>& a, int64_t slot, int64_t token) {
  using V = typename Units::Value;
  const int64_t width = a.width;
  const int64_t gates_start = token * kStepGates * width;
  V z[kStepGates];
  for (int64_t block = 0; block < kStepGates; ++block) {
    z[block] = units.Get(a.gates + gates_start + block * width);
  }
  const V carried = units.Get(a.carried + token * width);
  const V dh = units.Get(a.states[0] + slot * width) + GetAt(units, a.dy, token * width);
  V dprevious_h = GetAt(units, a.dprevious[0], token * width);

  V dz[kStepGates];
  if (a.is_lstm) {
    const Gate<V> input = GateAt(z[0]);
    const Gate<V> forget = GateAt(z[1]);
    const V candidate = Tanh(z[2]);
    const Gate<V> output = GateAt(z[3]);
    const V c = forget.open * carried + input.open * candidate;
    const V squashed = Tanh(c);
    const V dc = units.Get(a.states[1] + slot * width) + dh * output.open * TanhSlope(squashed, c);
    dz[0] = dc * (input.open * input.shut * candidate);
    dz[1] = dc * (forget.open * forget.shut * carried);
    dz[2] = dc * (TanhSlope(candidate, z[2]) * input.open);
    dz[3] = dh * (output.open * output.shut * squashed);
    units.Set(a.states[1] + slot * width,
              dc * forget.open + GetAt(units, a.dprevious[1], token * width));
  } else {
    const Gate<V> reset = GateAt(z[1]);
    const Gate<V> update = GateAt(z[2]);
    const V sum = z[0] + reset.open * z[3];
    const V candidate = Tanh(sum);
    dz[0] = dh * update.shut * TanhSlope(candidate, sum);
    dz[1] = dz[0] * (reset.open * reset.shut * z[3]);
    dz[2] = dh * (update.open * update.shut * (carried - candidate));
    dz[3] = dz[0] * reset.open;
    dprevious_h += dh * update.open;
  }
  units.Set(a.states[0] + slot * width, dprevious_h);

  const int64_t first_hidden = a.is_lstm ? 0 : 1;
  T* const hidden = a.hidden + slot * a.hidden_stride;
  for (int64_t block = 0; block < kStepGates; ++block) {
    const V total = dz[block] + GetAt(units, a.dgates, gates_start + block * width);
    units.Set(a.total_dgates + gates_start + block * width, total);
    if (block >= first_hidden) units.Set(hidden + (block - first_hidden) * width, total);
  }
}

}  // namespace backtape::internal::math

#endif  // BACKTAPE_C_KERNELS_MATH_RECURRENT_STEPS_H_

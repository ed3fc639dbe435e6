// The attributes of Lstm, Gru and their backward ops, and the positions of their arguments.

#ifndef BACKTAPE_C_OPS_PLANS_RECURRENT_ATTRIBUTES_H_
#define BACKTAPE_C_OPS_PLANS_RECURRENT_ATTRIBUTES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "c/core/attribute.h"
#include "c/eager/op_def.h"

namespace backtape::internal {

struct RecurrentAttributes {
  static std::vector<AttributeDef> Schema() {
    return {{"reverse", false, "Whether each row is read from its last step to its first."},
            {"time_first", false, "Whether sequences are [steps, batch, ...]."}};
  }

  explicit RecurrentAttributes(Attributes all)
      : RecurrentAttributes(all[0].AsBool(), all[1].AsBool()) {}
  RecurrentAttributes(bool reverse, bool time_first) : reverse(reverse), time_first(time_first) {}

  std::array<Attribute, 2> Encode() const { return {reverse, time_first}; }

  int batch_axis() const { return time_first ? 1 : 0; }
  int time_axis() const { return time_first ? 0 : 1; }

  bool reverse, time_first;
};

// The scalar that stands in the place of `lengths` when no row is padded.
inline constexpr int64_t kNoLengths = -1;

// The output `gates` holds what goes into the activations, in this many blocks of the state's
// width. An LSTM's are those of its weights: input, forget, candidate and output. A GRU resets only
// the state's term of its candidate, so it keeps the two terms apart: the input's term, reset,
// update, and the state's term. Either way, the rows of `weight_hh` feed the last blocks in order.
inline constexpr int64_t kGateBlocks = 4;

// What tells an LSTM's ops from a GRU's. State 0 is h, and an LSTM's state 1 is c. The last state
// is the *carried* one, which reaches the next step without passing through the weights.
struct RecurrentCell {
  // The forward op's inputs. `kInitial + s` is the first value of state s.
  enum : uint8_t { kX, kWeightIh, kWeightHh, kBiasIh, kBiasHh, kLengths, kInitial };
  // Its outputs. `kFinal + s` is the last value of state s, and the by-products follow.
  enum : uint8_t { kY, kFinal };
  constexpr size_t gates_output() const { return kFinal + states; }
  constexpr size_t previous_output(size_t state) const { return gates_output() + 1 + state; }
  constexpr size_t num_outputs() const { return previous_output(states); }

  // The backward op's inputs. `kUpstream + i` is the gradient of the forward op's output i.
  enum : uint8_t { kSavedGates, kSavedCarried, kSavedWeightHh, kSavedLengths, kUpstream };
  // Its outputs. `kOfInitial + s` is the gradient of the first value of state s.
  enum : uint8_t { kOfGates, kOfInitial };

  constexpr bool is_lstm() const { return states == 2; }
  constexpr size_t carried() const { return states - 1; }
  constexpr bool is_final_output(size_t i) const { return i >= kFinal && i < gates_output(); }

  size_t states;
  // The rows of each weight, in units of the state's width.
  int64_t weight_blocks;
};

inline constexpr RecurrentCell kLstmCell = {.states = 2, .weight_blocks = 4};
inline constexpr RecurrentCell kGruCell = {.states = 1, .weight_blocks = 3};

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_RECURRENT_ATTRIBUTES_H_

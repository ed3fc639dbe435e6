// A picture of what a tape has recorded, in Graphviz's DOT language.

#ifndef BACKTAPE_C_EAGER_TAPE_GRAPH_H_
#define BACKTAPE_C_EAGER_TAPE_GRAPH_H_

#include <string>

#include "absl/status/statusor.h"
#include "c/eager/tape.h"

namespace backtape {

// An ellipse per watched source and a box per recorded op, with the dtypes and shapes of their
// tensors. Inputs that the tape does not watch are left out. FailedPrecondition for a one-shot tape
// that has computed its gradients, and so has freed its records.
absl::StatusOr<std::string> ToGraphviz(const Tape& tape);

}  // namespace backtape

#endif  // BACKTAPE_C_EAGER_TAPE_GRAPH_H_

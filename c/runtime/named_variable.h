// Variables with names: what a layer lists as its state, and what a file is loaded into.

#ifndef BACKTAPE_C_RUNTIME_NAMED_VARIABLE_H_
#define BACKTAPE_C_RUNTIME_NAMED_VARIABLE_H_

#include <string>
#include <vector>

#include "c/runtime/variable.h"

namespace backtape {

struct NamedVariable {
  // Parts are joined by dots, as in "encoder.0.weight".
  std::string name;
  Variable variable;
};

// Tied weights are one variable under several names.
using NamedVariables = std::vector<NamedVariable>;

}  // namespace backtape

#endif  // BACKTAPE_C_RUNTIME_NAMED_VARIABLE_H_

// A model's variables, saved to and loaded from safetensors files by name.
//
//   NamedVariables model = {{"dense.weight", w}, {"dense.bias", b}};
//   absl::Status status = LoadWeights("model.safetensors", model);

#ifndef BACKTAPE_C_IO_WEIGHTS_H_
#define BACKTAPE_C_IO_WEIGHTS_H_

#include <string>

#include "absl/status/status.h"
#include "c/autodiff/named_variable.h"
#include "c/io/safetensors.h"

namespace backtape {

struct LoadOptions {
  // Leaves alone the variables for which there is no value.
  bool allow_missing = false;
  // Ignores the values for which there is no variable.
  bool allow_extra = false;
};

// Gives each variable, on its own device, the value of its name. That has its shape, and its dtype
// or a narrower floating one. Tied weights need a value under any one of their names, and several
// must be equal.
//
// After any error no variable has changed. InvalidArgument lists every name that is missing, extra
// or of the wrong type.
absl::Status AssignWeights(const NamedVariables& model, const TensorMap& values,
                           const LoadOptions& options = {});

// Likewise from a file, whose names and types are checked before any data is read.
absl::Status LoadWeights(const std::string& path, const NamedVariables& model,
                         const LoadOptions& options = {});

// As `SaveSafetensors`. Tied weights are written under each of their names.
absl::Status SaveWeights(const std::string& path, const NamedVariables& model,
                         const FileMetadata& metadata = {});

}  // namespace backtape

#endif  // BACKTAPE_C_IO_WEIGHTS_H_

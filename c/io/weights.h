// A model's variables, saved to and loaded from files by name.
//
//   NamedVariables model = {{"dense.weight", w}, {"dense.bias", b}};
//   absl::Status status = LoadWeights("model.safetensors", model);

#ifndef BACKTAPE_C_IO_WEIGHTS_H_
#define BACKTAPE_C_IO_WEIGHTS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "c/io/safetensors.h"
#include "c/runtime/named_variable.h"

namespace backtape {

struct LoadOptions {
  // Leaves alone the variables for which there is no value.
  bool allow_missing = false;
  // Ignores the values for which there is no variable. In a file, those may have any dtype.
  bool allow_extra = false;
};

// What `LoadOptions` let a load pass over, in alphabetical order.
struct SkippedNames {
  // The variables that were left alone.
  std::vector<std::string> missing;
  // The values that were ignored.
  std::vector<std::string> extra;
};

// Gives each variable, on its own device, the value of its name. That has its shape, and its dtype
// or a narrower floating one. Tied weights need a value under any one of their names, and several
// must be equal. A load that succeeds sets any `skipped`.
//
// After any error no variable has changed. InvalidArgument lists every name that is missing, extra
// or of the wrong type. With any options, it is an error if there are names and none matches.
absl::Status AssignWeights(const NamedVariables& model, const TensorMap& values,
                           const LoadOptions& options = {}, SkippedNames* skipped = nullptr);

// Likewise from a safetensors file, an index of safetensors shards, or a .npz file. The names and
// types are checked before any tensor is allocated. A model whose layers have not been used yet
// needs little more memory than its weights; docs/files.md says what other loads need.
absl::Status LoadWeights(const std::string& path, const NamedVariables& model,
                         const LoadOptions& options = {}, SkippedNames* skipped = nullptr);

// As `SaveSafetensors`. Tied weights are written under each of their names.
absl::Status SaveWeights(const std::string& path, const NamedVariables& model,
                         const FileMetadata& metadata = {});

}  // namespace backtape

#endif  // BACKTAPE_C_IO_WEIGHTS_H_

#include "c/io/weights.h"

#include "c/core/status_macros.h"
#include "c/io/byte_source.h"
#include "c/io/errors.h"
#include "c/io/matching.h"
#include "c/io/safetensors_file.h"

namespace backtape {

absl::Status AssignWeights(const NamedVariables& model, const TensorMap& values,
                           const LoadOptions& options) {
  return internal::FileFunction(
      "AssignWeights", "", [&] { return internal::AssignFromTensors(model, values, options); });
}

absl::Status LoadWeights(const std::string& path, const NamedVariables& model,
                         const LoadOptions& options) {
  return internal::FileFunction("LoadWeights", path, [&] {
    BACKTAPE_ASSIGN_OR_RETURN(const auto source, internal::ByteSource::Open(path));
    BACKTAPE_ASSIGN_OR_RETURN(const auto header, internal::ReadSafetensorsHeader(source));
    return internal::AssignFromFile(model, source, header, options);
  });
}

absl::Status SaveWeights(const std::string& path, const NamedVariables& model,
                         const FileMetadata& metadata) {
  return internal::FileFunction("SaveWeights", path, [&] {
    BACKTAPE_ASSIGN_OR_RETURN(const TensorMap resources, internal::ResourcesByName(model));
    return internal::WriteSafetensors(path, resources, metadata);
  });
}

}  // namespace backtape

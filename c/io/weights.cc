#include "c/io/weights.h"

#include <string>
#include <utility>

#include "c/core/status_macros.h"
#include "c/io/byte_source.h"
#include "c/io/elements.h"
#include "c/io/errors.h"
#include "c/io/matching.h"
#include "c/io/safetensors_file.h"

namespace backtape {
namespace internal {
namespace {

absl::Status AssignFromTensors(const NamedVariables& model, const TensorMap& values,
                               const LoadOptions& options, SkippedNames* skipped) {
  ValueTypes types;
  for (const auto& [name, value] : values) {
    if (!value.ok()) return WithPrefix(Quoted(name), value.status());
    types.emplace(name, TensorSpec{value.dtype(), value.shape()});
  }
  const auto fetch = [&](const std::string& name) -> absl::StatusOr<Tensor> {
    // The C API's values may be variables.
    const Tensor& value = values.at(name);
    BACKTAPE_ASSIGN_OR_RETURN(HandlePtr snapshot, ValueOn(value.device(), value));
    return Tensor(std::move(snapshot));
  };
  return AssignByName(model, types, fetch, options, skipped);
}

absl::Status AssignFromFile(const std::string& path, const NamedVariables& model,
                            const LoadOptions& options, SkippedNames* skipped) {
  BACKTAPE_ASSIGN_OR_RETURN(const ByteSource source, ByteSource::Open(path));
  BACKTAPE_ASSIGN_OR_RETURN(const SafetensorsHeader header, ReadSafetensorsHeader(source));
  const auto fetch = [&](const std::string& name) {
    return ReadArray(source, header.arrays.at(name));
  };
  return AssignByName(model, TypesIn(header), fetch, options, skipped);
}

}  // namespace
}  // namespace internal

absl::Status AssignWeights(const NamedVariables& model, const TensorMap& values,
                           const LoadOptions& options, SkippedNames* skipped) {
  return internal::FileFunction("AssignWeights", "", [&] {
    return internal::AssignFromTensors(model, values, options, skipped);
  });
}

absl::Status LoadWeights(const std::string& path, const NamedVariables& model,
                         const LoadOptions& options, SkippedNames* skipped) {
  return internal::FileFunction(
      "LoadWeights", path, [&] { return internal::AssignFromFile(path, model, options, skipped); });
}

absl::Status SaveWeights(const std::string& path, const NamedVariables& model,
                         const FileMetadata& metadata) {
  return internal::FileFunction("SaveWeights", path, [&] {
    BACKTAPE_ASSIGN_OR_RETURN(const TensorMap resources, internal::ResourcesByName(model));
    return internal::WriteSafetensors(path, resources, metadata);
  });
}

}  // namespace backtape

#include "c/io/weights.h"

#include <string>
#include <utility>

#include "c/core/status_macros.h"
#include "c/io/byte_source.h"
#include "c/io/catalog.h"
#include "c/io/elements.h"
#include "c/io/errors.h"
#include "c/io/matching.h"
#include "c/io/npy_file.h"
#include "c/io/safetensors_file.h"
#include "c/io/shards.h"
#include "c/io/zip_directory.h"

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
  const auto fetch = [&](const std::string& name, DType /*dtype*/) -> absl::StatusOr<Tensor> {
    // The C API's values may be variables.
    const Tensor& value = values.at(name);
    BACKTAPE_ASSIGN_OR_RETURN(HandlePtr snapshot, ValueOn(value.device(), value));
    return Tensor(std::move(snapshot));
  };
  return AssignByName(model, types, fetch, ValuesFrom::kTensors, options, skipped);
}

// The file's first bytes tell its format, whatever its name.
absl::StatusOr<Catalog> ListWeights(const std::string& path) {
  BACKTAPE_ASSIGN_OR_RETURN(ByteSource source, ByteSource::Open(path));
  BACKTAPE_ASSIGN_OR_RETURN(const std::string start, source.ReadStart());
  if (StartsLikeZip(start)) return ListNpz(std::move(source));
  return ListSafetensorsOrShards(path, std::move(source));
}

absl::Status AssignFromFile(const std::string& path, const NamedVariables& model,
                            const LoadOptions& options, SkippedNames* skipped) {
  BACKTAPE_ASSIGN_OR_RETURN(const Catalog catalog, ListWeights(path));
  const auto fetch = [&](const std::string& name, DType dtype) {
    return ReadTensor(catalog.tensors.at(name), dtype);
  };
  return AssignByName(model, ValueTypesOf(catalog), fetch, ValuesFrom::kFile, options, skipped);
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

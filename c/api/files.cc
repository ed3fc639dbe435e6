// safetensors, .npy and .npz files, weights and checkpoints.

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "c/api/context.h"
#include "c/api/conversions.h"
#include "c/api/status.h"
#include "c/api/tensor_map.h"
#include "c/c_api.h"
#include "c/core/status_macros.h"
#include "c/io/checkpoint.h"
#include "c/io/npy.h"
#include "c/io/npz.h"
#include "c/io/safetensors.h"
#include "c/io/weights.h"
#include "c/tensor/current_context.h"

namespace backtape::internal {
namespace {

constexpr uint32_t kLoadFlags = BT_LOAD_ALLOW_MISSING | BT_LOAD_ALLOW_EXTRA;

LoadOptions ToLoadOptions(uint32_t flags) {
  return {.allow_missing = (flags & BT_LOAD_ALLOW_MISSING) != 0,
          .allow_extra = (flags & BT_LOAD_ALLOW_EXTRA) != 0};
}

absl::string_view Bytes(const void* data, int64_t num_bytes) {
  return {static_cast<const char*>(data), static_cast<size_t>(num_bytes)};
}

absl::Status Give(absl::StatusOr<TensorFile> file, BT_TensorMap*& map) {
  BACKTAPE_RETURN_IF_ERROR(file.status());
  map =
      new BT_TensorMap{IndexedMap(std::move(file->tensors)), IndexedMap(std::move(file->metadata))};
  return absl::OkStatus();
}

absl::Status Give(absl::StatusOr<TensorMap> tensors, BT_TensorMap*& map) {
  BACKTAPE_RETURN_IF_ERROR(tensors.status());
  return Give(TensorFile{.tensors = *std::move(tensors)}, map);
}

// Runs `load(variables, options, names)`. `skipped` may be null.
template <typename Load>
BT_Status* LoadInto(BT_Context* context, const BT_TensorMap* model, uint32_t flags,
                    BT_TensorMap* skipped, Load load) {
  const ContextScope scope(context);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const NamedVariables variables, VariablesIn(model, "model"));
    SkippedNames names;
    BACKTAPE_RETURN_IF_ERROR(load(variables, ToLoadOptions(flags), &names));
    if (skipped == nullptr) return absl::OkStatus();
    FileMetadata reasons;
    for (const std::string& name : names.missing) reasons[name] = "missing";
    for (const std::string& name : names.extra) reasons[name] = "extra";
    skipped->metadata = IndexedMap(std::move(reasons));
    return absl::OkStatus();
  });
}

auto FromMap(const BT_TensorMap* values) {
  return [values](const NamedVariables& model, const LoadOptions& options, SkippedNames* skipped) {
    return AssignWeights(model, values->tensors.map(), options, skipped);
  };
}

auto FromFile(const char* path) {
  return [path](const NamedVariables& model, const LoadOptions& options, SkippedNames* skipped) {
    return LoadWeights(path, model, options, skipped);
  };
}

absl::StatusOr<TrainingState> StateOf(const BT_Context& context, const BT_TensorMap* model,
                                      const BT_TensorMap* optimizer) {
  TrainingState state = {.generator = &context.runtime()->generator()};
  BACKTAPE_ASSIGN_OR_RETURN(state.model, VariablesIn(model, "model"));
  BACKTAPE_ASSIGN_OR_RETURN(state.optimizer, VariablesIn(optimizer, "optimizer"));
  return state;
}

}  // namespace

extern "C" {

BT_Status* BT_LoadSafetensors(BT_Context* context, const char* path, BT_TensorMap** map) {
  Clear(map);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(path);
  BACKTAPE_REQUIRE(map);
  const ContextScope scope(context);
  return Guard([&] { return Give(LoadSafetensors(path), *map); });
}

BT_Status* BT_ParseSafetensors(BT_Context* context, const void* data, int64_t num_bytes,
                               BT_TensorMap** map) {
  Clear(map);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(data, num_bytes);
  BACKTAPE_REQUIRE(map);
  const ContextScope scope(context);
  return Guard([&] { return Give(ParseSafetensors(Bytes(data, num_bytes)), *map); });
}

BT_Status* BT_SaveSafetensors(const char* path, const BT_TensorMap* map) {
  BACKTAPE_REQUIRE(path);
  BACKTAPE_REQUIRE(map);
  return Guard([&] { return SaveSafetensors(path, map->tensors.map(), map->metadata.map()); });
}

BT_Status* BT_LoadNpy(BT_Context* context, const char* path, BT_Tensor** tensor) {
  Clear(tensor);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(path);
  BACKTAPE_REQUIRE(tensor);
  const ContextScope scope(context);
  return Guard([&] { return GiveTensor(LoadNpy(path), *tensor); });
}

BT_Status* BT_ParseNpy(BT_Context* context, const void* data, int64_t num_bytes,
                       BT_Tensor** tensor) {
  Clear(tensor);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(data, num_bytes);
  BACKTAPE_REQUIRE(tensor);
  const ContextScope scope(context);
  return Guard([&] { return GiveTensor(ParseNpy(Bytes(data, num_bytes)), *tensor); });
}

BT_Status* BT_SaveNpy(const char* path, const BT_Tensor* tensor) {
  BACKTAPE_REQUIRE(path);
  BACKTAPE_REQUIRE(tensor);
  return Guard([&] { return SaveNpy(path, ShareTensor(tensor)); });
}

BT_Status* BT_LoadNpz(BT_Context* context, const char* path, BT_TensorMap** map) {
  Clear(map);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(path);
  BACKTAPE_REQUIRE(map);
  const ContextScope scope(context);
  return Guard([&] { return Give(LoadNpz(path), *map); });
}

BT_Status* BT_ParseNpz(BT_Context* context, const void* data, int64_t num_bytes,
                       BT_TensorMap** map) {
  Clear(map);
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE_ARRAY(data, num_bytes);
  BACKTAPE_REQUIRE(map);
  const ContextScope scope(context);
  return Guard([&] { return Give(ParseNpz(Bytes(data, num_bytes)), *map); });
}

BT_Status* BT_SaveNpz(const char* path, const BT_TensorMap* map) {
  BACKTAPE_REQUIRE(path);
  BACKTAPE_REQUIRE(map);
  return Guard([&] { return SaveNpz(path, map->tensors.map()); });
}

BT_Status* BT_AssignWeights(BT_Context* context, const BT_TensorMap* model,
                            const BT_TensorMap* values, uint32_t flags) {
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(model);
  BACKTAPE_REQUIRE(values);
  BACKTAPE_REQUIRE_FLAGS(flags, kLoadFlags);
  return LoadInto(context, model, flags, nullptr, FromMap(values));
}

BT_Status* BT_LoadWeights(BT_Context* context, const char* path, const BT_TensorMap* model,
                          uint32_t flags) {
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(path);
  BACKTAPE_REQUIRE(model);
  BACKTAPE_REQUIRE_FLAGS(flags, kLoadFlags);
  return LoadInto(context, model, flags, nullptr, FromFile(path));
}

BT_Status* BT_AssignMatchingWeights(BT_Context* context, const BT_TensorMap* model,
                                    const BT_TensorMap* values, uint32_t flags,
                                    BT_TensorMap* skipped) {
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(model);
  BACKTAPE_REQUIRE(values);
  BACKTAPE_REQUIRE_FLAGS(flags, kLoadFlags);
  BACKTAPE_REQUIRE(skipped);
  return LoadInto(context, model, flags, skipped, FromMap(values));
}

BT_Status* BT_LoadMatchingWeights(BT_Context* context, const char* path, const BT_TensorMap* model,
                                  uint32_t flags, BT_TensorMap* skipped) {
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(path);
  BACKTAPE_REQUIRE(model);
  BACKTAPE_REQUIRE_FLAGS(flags, kLoadFlags);
  BACKTAPE_REQUIRE(skipped);
  return LoadInto(context, model, flags, skipped, FromFile(path));
}

BT_Status* BT_SaveCheckpoint(BT_Context* context, const char* path, const BT_TensorMap* model,
                             const BT_TensorMap* optimizer, const BT_TensorMap* metadata) {
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(path);
  BACKTAPE_REQUIRE(model);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const TrainingState state, StateOf(*context, model, optimizer));
    return SaveCheckpoint(path, state,
                          metadata != nullptr ? metadata->metadata.map() : FileMetadata());
  });
}

BT_Status* BT_LoadCheckpoint(BT_Context* context, const char* path, const BT_TensorMap* model,
                             const BT_TensorMap* optimizer, BT_TensorMap* metadata) {
  BACKTAPE_REQUIRE(context);
  BACKTAPE_REQUIRE(path);
  BACKTAPE_REQUIRE(model);
  const ContextScope scope(context);
  return Guard([&] {
    BACKTAPE_ASSIGN_OR_RETURN(const TrainingState state, StateOf(*context, model, optimizer));
    BACKTAPE_ASSIGN_OR_RETURN(FileMetadata loaded, LoadCheckpoint(path, state));
    if (metadata != nullptr) metadata->metadata = IndexedMap(std::move(loaded));
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace backtape::internal

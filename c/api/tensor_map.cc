#include "c/api/tensor_map.h"

#include <cstdint>
#include <iterator>
#include <string>

#include "absl/status/status.h"
#include "c/api/conversions.h"
#include "c/api/status.h"

namespace backtape::internal {
namespace {

const char* KeyAt(const std::vector<const char*>& keys, int64_t index) {
  const char* const* key = ElementAt(keys, index);
  return key != nullptr ? *key : nullptr;
}

}  // namespace

absl::StatusOr<NamedVariables> VariablesIn(const BT_TensorMap* map, const char* argument) {
  NamedVariables variables;
  if (map == nullptr) return variables;
  for (const char* name : map->tensors.keys()) {
    const Tensor& tensor = *map->tensors.Find(name);
    if (!IsVariable(tensor.handle())) {
      return InvalidArgument("\"", name, "\" in `", argument, "` is not a variable");
    }
    variables.push_back({name, VariableOf(tensor)});
  }
  return variables;
}

extern "C" {

BT_Status* BT_NewTensorMap(BT_TensorMap** map) {
  Clear(map);
  BACKTAPE_REQUIRE(map);
  return Guard([&] {
    *map = new BT_TensorMap;
    return absl::OkStatus();
  });
}

void BT_ReleaseTensorMap(BT_TensorMap* map) { delete map; }

BT_Status* BT_TensorMapSet(BT_TensorMap* map, const char* name, BT_Tensor* tensor) {
  BACKTAPE_REQUIRE(map);
  BACKTAPE_REQUIRE(name);
  BACKTAPE_REQUIRE(tensor);
  return Guard([&] {
    map->tensors.Set(name, ShareTensor(tensor));
    return absl::OkStatus();
  });
}

int64_t BT_TensorMapSize(const BT_TensorMap* map) {
  return map != nullptr ? std::ssize(map->tensors.keys()) : 0;
}

const char* BT_TensorMapName(const BT_TensorMap* map, int64_t index) {
  return map != nullptr ? KeyAt(map->tensors.keys(), index) : nullptr;
}

BT_Tensor* BT_TensorMapGet(const BT_TensorMap* map, const char* name) {
  const Tensor* tensor = map != nullptr && name != nullptr ? map->tensors.Find(name) : nullptr;
  return tensor != nullptr ? ToC(tensor->handle()) : nullptr;
}

BT_Status* BT_TensorMapSetMetadata(BT_TensorMap* map, const char* key, const char* value) {
  BACKTAPE_REQUIRE(map);
  BACKTAPE_REQUIRE(key);
  BACKTAPE_REQUIRE(value);
  return Guard([&] {
    map->metadata.Set(key, value);
    return absl::OkStatus();
  });
}

int64_t BT_TensorMapMetadataSize(const BT_TensorMap* map) {
  return map != nullptr ? std::ssize(map->metadata.keys()) : 0;
}

const char* BT_TensorMapMetadataKey(const BT_TensorMap* map, int64_t index) {
  return map != nullptr ? KeyAt(map->metadata.keys(), index) : nullptr;
}

const char* BT_TensorMapGetMetadata(const BT_TensorMap* map, const char* key) {
  const std::string* value = map != nullptr && key != nullptr ? map->metadata.Find(key) : nullptr;
  return value != nullptr ? value->c_str() : nullptr;
}

}  // extern "C"
}  // namespace backtape::internal

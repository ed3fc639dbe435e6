// C's named tensors and metadata.

#ifndef BACKTAPE_C_API_TENSOR_MAP_H_
#define BACKTAPE_C_API_TENSOR_MAP_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "c/c_api.h"
#include "c/io/safetensors.h"
#include "c/runtime/named_variable.h"

namespace backtape::internal {

// A map whose keys C can also walk by index.
template <typename Map>
class IndexedMap {
 public:
  IndexedMap() = default;
  explicit IndexedMap(Map map) : map_(std::move(map)) {
    for (const auto& entry : map_) keys_.push_back(entry.first.c_str());
  }
  // Moving keeps the map's nodes, which `keys_` points into.
  IndexedMap(IndexedMap&&) = default;
  IndexedMap& operator=(IndexedMap&&) = default;

  const Map& map() const { return map_; }
  const std::vector<const char*>& keys() const { return keys_; }

  // Null if there is none. It does not allocate.
  const typename Map::mapped_type* Find(const char* key) const {
    const auto entry = map_.find(key);
    return entry != map_.end() ? &entry->second : nullptr;
  }

  void Set(const char* key, typename Map::mapped_type value) {
    if (keys_.size() == keys_.capacity()) keys_.reserve(2 * keys_.size() + 1);
    const auto [entry, is_new] = map_.insert_or_assign(key, std::move(value));
    if (is_new) keys_.push_back(entry->first.c_str());
  }

 private:
  Map map_;
  std::vector<const char*> keys_;
};

}  // namespace backtape::internal

struct BT_TensorMap {
  backtape::internal::IndexedMap<backtape::TensorMap> tensors;
  backtape::internal::IndexedMap<backtape::FileMetadata> metadata;
};

namespace backtape::internal {

// In the order of the map's names. Empty for null. `argument` is for the error about a tensor.
absl::StatusOr<NamedVariables> VariablesIn(const BT_TensorMap* map, const char* argument);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_API_TENSOR_MAP_H_

#include "c/eager/op_names.h"

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "c/core/fork.h"

namespace backtape::internal {
namespace {

struct Names {
  ForkSafeMutex mutex;
  std::map<std::string, size_t, std::less<>> indices;
};

Names& AllNames() {
  static Names& names = *new Names;
  return names;
}

absl::string_view WithoutAlias(absl::string_view name) {
  for (const OpAlias& entry : kOpAliases) {
    if (entry.alias == name) return entry.name;
  }
  return name;
}

const std::pair<const std::string, size_t>& Intern(absl::string_view name) {
  Names& names = AllNames();
  const std::lock_guard lock(names.mutex);
  return *names.indices.emplace(WithoutAlias(name), names.indices.size()).first;
}

}  // namespace

size_t InternOpName(absl::string_view name) { return Intern(name).second; }

absl::string_view LastingOpName(absl::string_view name) { return Intern(name).first; }

std::optional<size_t> FindOpName(absl::string_view name) {
  Names& names = AllNames();
  const std::lock_guard lock(names.mutex);
  const auto found = names.indices.find(WithoutAlias(name));
  if (found == names.indices.end()) return std::nullopt;
  return found->second;
}

}  // namespace backtape::internal

#include "c/eager/origins.h"

#include <algorithm>
#include <new>
#include <source_location>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace backtape::internal {
namespace {

// It has no destructor, so that ops may run while their thread exits.
struct ThreadScopes {
  std::source_location caller;
  BackwardScope::Step* step = nullptr;
  // Lives in `origin_storage` while an op call is open, and is null otherwise.
  OriginPtr* origin = nullptr;
  alignas(OriginPtr) char origin_storage[sizeof(OriginPtr)] = {};
};

constinit thread_local ThreadScopes scopes;

constexpr absl::string_view kLibraryFolders[] = {
    "c/diagnosis/", "c/runtime/", "c/tensor/",      "c/tracing/", "c/api/",
    "c/autodiff/",  "c/core/",    "c/distributed/", "c/eager/",   "c/experimental/",
    "c/io/",        "c/kernels/", "c/nn/",          "c/ops/"};

// A source has the path that the library was built with. A header may have been installed anywhere.
bool IsLibraryFile(absl::string_view file) {
  const bool is_header = absl::EndsWith(file, ".h");
  const absl::string_view root = absl::StripSuffix(__FILE__, "c/eager/origins.cc");
  if (absl::EndsWith(file, "_test.cc") || !(is_header || absl::ConsumePrefix(&file, root))) {
    return false;
  }
  return std::ranges::any_of(kLibraryFolders, [&](absl::string_view folder) {
    const size_t start = file.rfind(folder);
    return start == 0 || (is_header && start != absl::string_view::npos && file[start - 1] == '/');
  });
}

}  // namespace

bool IsUsersPlace(const std::source_location& place) {
  if (place.line() == 0) return false;
  const absl::string_view file = place.file_name();
  const absl::string_view function = place.function_name();
  // A container that makes operands gives them a line of its own.
  if (absl::StrContains(file, "include/c++/") || absl::StrContains(file, "absl/container/")) {
    return false;
  }
  return !IsLibraryFile(file) || !absl::StrContains(function, "backtape");
}

std::source_location CallerScope::Current() { return scopes.caller; }

void CallerScope::Open(const std::source_location& place) {
  is_open_ = IsUsersPlace(place);
  if (is_open_) outer_ = std::exchange(scopes.caller, place);
}

void CallerScope::Close() { scopes.caller = outer_; }

OriginPtr OpCallScope::origin() { return scopes.origin != nullptr ? *scopes.origin : nullptr; }

void OpCallScope::set_origin(OriginPtr origin) { *scopes.origin = std::move(origin); }

bool OpCallScope::Open() {
  if (scopes.origin != nullptr) return false;
  scopes.origin = new (scopes.origin_storage) OriginPtr;
  return true;
}

void OpCallScope::Close() { std::exchange(scopes.origin, nullptr)->~OriginPtr(); }

BackwardScope::BackwardScope()
    : outer_step_(std::exchange(scopes.step, &step_)),
      outer_caller_(std::exchange(scopes.caller, {})) {}

BackwardScope::~BackwardScope() {
  scopes.step = outer_step_;
  scopes.caller = outer_caller_;
}

BackwardScope::Step* BackwardScope::CurrentStep() { return scopes.step; }

}  // namespace backtape::internal

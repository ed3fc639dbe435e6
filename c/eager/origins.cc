#include "c/eager/origins.h"

#include <algorithm>
#include <new>
#include <source_location>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "c/eager/thread_state.h"

namespace backtape::internal {
namespace {

static_assert(sizeof(ThreadState::origin) == sizeof(OriginPtr));

// Valid while an op call is open.
OriginPtr& OpenOrigin() { return *std::launder(reinterpret_cast<OriginPtr*>(thread_state.origin)); }

// The build gives these, from c/layers.bzl.
constexpr absl::string_view kLibraryFolders[] = {BACKTAPE_LIBRARY_FOLDERS};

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

std::source_location CallerScope::Current() { return thread_state.caller; }

void CallerScope::Open(const std::source_location& place) {
  is_open_ = IsUsersPlace(place);
  if (is_open_) outer_ = std::exchange(thread_state.caller, place);
}

void CallerScope::Close() { thread_state.caller = outer_; }

OriginPtr OpCallScope::origin() { return thread_state.has_open_call ? OpenOrigin() : nullptr; }

void OpCallScope::set_origin(OriginPtr origin) { OpenOrigin() = std::move(origin); }

bool OpCallScope::Open() {
  if (std::exchange(thread_state.has_open_call, true)) return false;
  new (thread_state.origin) OriginPtr;
  return true;
}

void OpCallScope::Close() {
  thread_state.has_open_call = false;
  OpenOrigin().~OriginPtr();
}

BackwardScope::BackwardScope()
    : outer_step_(std::exchange(thread_state.gradient_step, &step_)),
      outer_caller_(std::exchange(thread_state.caller, {})) {}

BackwardScope::~BackwardScope() {
  thread_state.gradient_step = outer_step_;
  thread_state.caller = outer_caller_;
}

GradientStep* BackwardScope::CurrentStep() { return thread_state.gradient_step; }

}  // namespace backtape::internal

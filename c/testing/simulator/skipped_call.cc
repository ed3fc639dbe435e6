#include "c/testing/simulator/skipped_call.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"

namespace backtape::internal::simulator {

std::string NameOf(const Site& site) {
  const absl::string_view path = site.file_name();
  return absl::StrCat(path.substr(path.rfind('/') + 1), ":", site.line());
}

bool IsSkipped(const Site& site) {
  static const char* const skipped = std::getenv("BACKTAPE_SKIPPED_CALL");
  return skipped != nullptr && NameOf(site) == skipped;
}

}  // namespace backtape::internal::simulator

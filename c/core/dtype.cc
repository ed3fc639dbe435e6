#include "c/core/dtype.h"

#include <array>
#include <cstddef>
#include <optional>
#include <ostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "c/core/dtype_dispatch.h"
#include "c/core/status_macros.h"

namespace backtape {
namespace {

constexpr auto kNames = [] {
  std::array<const char*, internal::kNumDTypes> names = {"invalid"};
#define BACKTAPE_DTYPE(dtype, name, ...) names[static_cast<size_t>(DType::dtype)] = name;
#include "c/core/dtypes.def"
  return names;
}();

const char* NameOf(DType dtype) {
  const int index = static_cast<int>(dtype);
  return kNames[index < internal::kNumDTypes ? index : 0];
}

}  // namespace

absl::string_view DTypeName(DType dtype) { return NameOf(dtype); }

std::optional<DType> DTypeFromName(absl::string_view name) {
  for (int i = 1; i < internal::kNumDTypes; ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << DTypeName(dtype); }

std::string DTypeSet::ToString() const {
  std::string text;
  for (int i = 1; i < internal::kNumDTypes; ++i) {
    if (Contains(static_cast<DType>(i))) {
      absl::StrAppend(&text, text.empty() ? "" : ", ", kNames[i]);
    }
  }
  return text;
}

void internal::RefuseDType(DType dtype) { throw UnsupportedDType(NameOf(dtype)); }

}  // namespace backtape

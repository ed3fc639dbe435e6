#include "c/testing/rows/op_table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "c/kernels/device/kernel_set.h"
#include "c/ops/standard_ops.h"

namespace backtape::internal::op_table {

const Rows& AllRows() {
  static const Rows* const rows = [] {
    auto* all = new Rows;
    Rows (*const families[])() = {
#define BACKTAPE_FAMILY(name, kernels) name##Rows,
#include "c/ops/families.def"
    };
    for (const auto family : families) {
      for (Row& row : family()) all->push_back(std::move(row));
    }
    return all;
  }();
  return *rows;
}

bool RunsThroughHost(const OpDef& op) {
#define BACKTAPE_FAMILY(name, folders) \
  if (std::ranges::count(name##Ops(), &op) > 0) return ((folders) & (kGpu | kPortable)) == 0;
#include "c/ops/families.def"
  return true;
}

Rows RowsOfFamily(absl::string_view family) {
#define BACKTAPE_FAMILY(name, kernels) \
  if (family == absl::AsciiStrToLower(#name)) return name##Rows();
#include "c/ops/families.def"
  return {};
}

}  // namespace backtape::internal::op_table

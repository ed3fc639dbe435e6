#include "c/testing/tensor_matchers.h"

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "c/ops/elementwise_ops.h"
#include "c/tensor/current_context.h"

namespace backtape {
namespace {

struct ValuesMatcher {
  using is_gtest_matcher = void;

  bool MatchAndExplain(const Tensor& tensor, std::ostream* /*explanation*/) const {
    const ContextScope unrecorded(nullptr);
    const auto actual = Cast(tensor, DType::kFloat64).ToVector<double>();
    return actual.ok() && std::ranges::equal(*actual, expected, [&](double a, double e) {
             return a == e || (std::isnan(a) && std::isnan(e)) ||
                    (std::isfinite(e) && std::abs(a - e) <= tolerance * std::max(1.0, std::abs(e)));
           });
  }
  void DescribeTo(std::ostream* out) const { *out << "holds " << absl::StrJoin(expected, ", "); }
  void DescribeNegationTo(std::ostream* out) const { DescribeTo(&(*out << "is not one that ")); }

  std::vector<double> expected;
  double tolerance;
};

struct ErrorMatcher {
  using is_gtest_matcher = void;

  bool MatchAndExplain(const absl::Status& status, std::ostream* /*explanation*/) const {
    return status.code() == code && absl::StrContains(status.message(), text);
  }
  void DescribeTo(std::ostream* out) const { *out << "is " << code << " with \"" << text << '"'; }
  void DescribeNegationTo(std::ostream* out) const { DescribeTo(&(*out << "is not one that ")); }

  absl::StatusCode code;
  std::string text;
};

}  // namespace

testing::Matcher<const Tensor&> HasValues(std::vector<double> values, double tolerance) {
  return ValuesMatcher{std::move(values), tolerance};
}

testing::Matcher<const absl::Status&> FailsWith(absl::StatusCode code, std::string text) {
  return ErrorMatcher{code, std::move(text)};
}

testing::Matcher<const absl::Status&> IsInvalid(std::string text) {
  return FailsWith(absl::StatusCode::kInvalidArgument, std::move(text));
}

}  // namespace backtape

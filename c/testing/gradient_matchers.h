// `CheckGradients` as a GoogleTest matcher: #include <backtape/gradient_matchers.h>
//
//   const auto f = [](absl::Span<const Tensor> x) { return Cube(x[0]) * x[1]; };
//   EXPECT_THAT(f, HasCorrectGradientsAt({a, b}, {.order = 2}));
//
// A failure shows the worst element, or the error that kept the check from running.

#ifndef BACKTAPE_C_TESTING_GRADIENT_MATCHERS_H_
#define BACKTAPE_C_TESTING_GRADIENT_MATCHERS_H_

#include <ostream>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "c/autodiff/gradient_checker.h"
#include "c/tensor/tensor.h"
#include "gmock/gmock.h"

namespace backtape {
namespace internal {

class GradientMatcher {
 public:
  GradientMatcher(std::vector<Tensor> inputs, GradientCheckOptions options)
      : inputs_(std::move(inputs)), options_(std::move(options)) {}

  template <typename Function>
  bool MatchAndExplain(const Function& function, ::testing::MatchResultListener* listener) const {
    const absl::StatusOr<GradientCheckReport> report = CheckGradients(function, inputs_, options_);
    if (!report.ok()) {
      *listener << "which cannot be checked: " << report.status();
      return false;
    }
    *listener << "whose check " << *report;
    return report->passed;
  }

  void DescribeTo(std::ostream* stream) const {
    *stream << "has correct gradients to order " << options_.order;
  }
  void DescribeNegationTo(std::ostream* stream) const {
    *stream << "does not have correct gradients to order " << options_.order;
  }

 private:
  std::vector<Tensor> inputs_;
  GradientCheckOptions options_;
};

}  // namespace internal

// Matches a function that `CheckGradients` takes, if the check runs and passes.
inline ::testing::PolymorphicMatcher<internal::GradientMatcher> HasCorrectGradientsAt(
    std::vector<Tensor> inputs, GradientCheckOptions options = {}) {
  return ::testing::MakePolymorphicMatcher(
      internal::GradientMatcher(std::move(inputs), std::move(options)));
}

}  // namespace backtape

#endif  // BACKTAPE_C_TESTING_GRADIENT_MATCHERS_H_

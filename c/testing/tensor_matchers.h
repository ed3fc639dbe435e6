// Matchers for tensors and statuses, for the project's own tests.

#ifndef BACKTAPE_C_TESTING_TENSOR_MATCHERS_H_
#define BACKTAPE_C_TESTING_TENSOR_MATCHERS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "c/tensor/tensor.h"
#include "gtest/gtest.h"

namespace backtape {

// A tensor of any real dtype with these elements, each within `tolerance` times its size (or 1).
testing::Matcher<const Tensor&> HasValues(std::vector<double> values, double tolerance = 1e-12);

// An error with this code, whose message holds `text`.
testing::Matcher<const absl::Status&> FailsWith(absl::StatusCode code, std::string text);

// Likewise for InvalidArgument.
testing::Matcher<const absl::Status&> IsInvalid(std::string text);

}  // namespace backtape

#define ASSERT_OK(...) ASSERT_EQ((__VA_ARGS__), absl::OkStatus())
#define EXPECT_OK(...) EXPECT_EQ((__VA_ARGS__), absl::OkStatus())

#endif  // BACKTAPE_C_TESTING_TENSOR_MATCHERS_H_

load("//tools:rules.bzl", "ON_THE_CPU", "backtape_binary", "backtape_library", "backtape_test")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

backtape_library(
    name = "test_main",
    srcs = ["test_main.cc"],
    deps = [
        "//c/autodiff",
        "@com_google_googletest//:gtest",
    ],
)

backtape_library(
    name = "tensor_matchers",
    srcs = ["tensor_matchers.cc"],
    hdrs = ["tensor_matchers.h"],
    deps = [
        "//:backtape",
        "@com_google_googletest//:gtest",
    ],
)

backtape_library(
    name = "gradient_matchers",
    hdrs = ["gradient_matchers.h"],
    include_prefix = "backtape",
    deps = [
        "//c/autodiff:gradient_checker",
        "@com_google_googletest//:gtest",
    ],
)

# Under `bazel run`, this writes docs/ops.md anew.
backtape_test(
    name = "ops_page_test",
    data = ["//docs:ops.md"],
    deps = [
        "//:backtape",
        "//c/testing/rows",
    ],
)

backtape_test(
    name = "extensions_test",
    deps = [":tensor_matchers"],
)

backtape_test(
    name = "reductions_test",
    any_device = True,
    deps = [
        ":gradient_matchers",
        ":tensor_matchers",
    ],
)

backtape_test(
    name = "fused_ops_test",
    any_device = True,
    deps = [
        ":gradient_matchers",
        ":tensor_matchers",
    ],
)

# For tools/check_release.
backtape_binary(
    name = "large_tensor_check",
    srcs = ["large_tensor_check.cc"],
    env = ON_THE_CPU,
    tags = ["no_sanitizer"],
    deps = ["//:backtape"],
)

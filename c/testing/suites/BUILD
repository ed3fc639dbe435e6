load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

backtape_library(
    name = "suites",
    srcs = [
        "forward_suite.cc",
        "linearity_suite.cc",
        "op_calls.cc",
        "op_suites.cc",
        "traced_suite.cc",
    ],
    hdrs = [
        "forward_suite.h",
        "linearity_suite.h",
        "op_calls.h",
        "op_suites.h",
        "traced_suite.h",
    ],
    deps = [
        "//c/autodiff",
        "//c/autodiff:gradient_checker",
        "//c/testing/rows:op_row",
        "//c/tracing",
        "@com_google_absl//absl/base:config",
    ],
)

backtape_test(
    name = "op_table_test",
    size = "large",
    any_device = True,
    # Every kernel of a gradient has a row of its own, so sanitizers would see nothing new.
    emulated_args = select({
        "//tools:sanitized": ["--gtest_filter=-*.Gradients/*:*.Traced/*"],
        "//conditions:default": [],
    }),
    deps = [
        ":suites",
        "//:backtape",
        "//c/testing/rows",
    ],
)

backtape_test(
    name = "older_cpus_test",
    size = "large",
    data = [":op_table_test"],
    tags = ["no_sanitizer"],
)

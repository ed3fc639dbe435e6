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

backtape_library(
    name = "op_row",
    srcs = ["op_row.cc"],
    hdrs = ["op_row.h"],
    deps = ["//c/ops:tensor"],
)

backtape_library(
    name = "op_table",
    srcs = [
        "elementwise_row_makers.cc",
        "elementwise_row_makers.h",
        "op_table.cc",
        "running_fold.cc",
        "running_fold.h",
        "window_reference.cc",
        "window_reference.h",
    ] + glob(["*_rows.cc"]),
    hdrs = ["op_table.h"],
    # Rows are mostly initialisers, which are slow to optimise and run once. Their references are
    # not what a sanitizer is there to watch.
    copts = [
        "-Og",
        "-fno-inline",
        "-fno-sanitize=all",
    ],
    deps = [
        ":gamma_reference",
        ":op_row",
        "//c/ops",
    ],
)

backtape_library(
    name = "gamma_reference",
    srcs = ["gamma_reference.cc"],
    hdrs = ["gamma_reference.h"],
)

backtape_library(
    name = "op_suites",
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
        ":op_row",
        "//c/autodiff",
        "//c/autodiff:gradient_checker",
        "//c/autodiff:tracing",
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
        ":op_suites",
        ":op_table",
        "//:backtape",
    ],
)

# Under `bazel run`, this writes docs/ops.md anew.
backtape_test(
    name = "ops_page_test",
    data = ["//docs:ops.md"],
    deps = [
        ":op_table",
        "//:backtape",
        "//c/kernels/cuda:backend",
    ],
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

backtape_test(
    name = "older_cpus_test",
    size = "large",
    data = [":op_table_test"],
    tags = ["no_sanitizer"],
)

# For tools/check_release.
backtape_binary(
    name = "large_tensor_check",
    srcs = ["large_tensor_check.cc"],
    env = ON_THE_CPU,
    tags = ["no_sanitizer"],
    deps = ["//:backtape"],
)

load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "autodiff",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "gradient_checker*.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["gradient_checker*.h"],
    ),
    deps = [
        "//c/experimental/gradients/tape:tape_context",
        "//c/runtime",
    ],
)

backtape_test(
    name = "autodiff_test",
    srcs = [
        "derivatives_test.cc",
        "forward_accumulator_test.cc",
        "gradient_tape_test.cc",
        "transform_pairs_test.cc",
    ],
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

backtape_test(
    name = "lost_derivatives_test",
    srcs = [
        "cut_derivatives_test.cc",
        "interrupts_test.cc",
        "other_threads_test.cc",
        "unseen_errors_test.cc",
    ],
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

backtape_library(
    name = "gradient_checker",
    srcs = [
        "gradient_checker.cc",
        "gradient_checker_jacobian.cc",
        "gradient_checker_jacobian.h",
        "gradient_checker_report.cc",
        "gradient_checker_values.cc",
        "gradient_checker_values.h",
    ],
    hdrs = ["gradient_checker.h"],
    deps = [":autodiff"],
)

backtape_test(
    name = "gradient_checker_test",
    any_device = True,
    deps = [
        "//:backtape",
        "//:gradient_matchers",
    ],
)

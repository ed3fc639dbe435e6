load("//tools:rules.bzl", "backtape_library", "backtape_test")

# The folders below this one in the layering; see docs/architecture.md.
package(default_visibility = [
    "//c:__pkg__",
    "//c/autodiff:__subpackages__",
    "//c/experimental:__subpackages__",
    "//c/kernels:__subpackages__",
    "//c/nn:__subpackages__",
    "//c/testing:__subpackages__",
])

backtape_library(
    name = "tensor",
    srcs = [
        "current_context.cc",
        "operand.cc",
        "run_op.cc",
        "tensor.cc",
        "tensor_format.cc",
    ],
    hdrs = [
        "current_context.h",
        "device_scope.h",
        "operand.h",
        "run_op.h",
        "tensor.h",
        "whole_list.h",
    ],
    deps = [
        "//c/core:half",
        "//c/eager:abstract",
        "//c/eager:origins",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings:str_format",
    ],
)

backtape_library(
    name = "shape_rules",
    srcs = [
        "shape_rules.cc",
        "slice_region.cc",
    ],
    hdrs = [
        "shape_rules.h",
        "slice_region.h",
    ],
    deps = ["//c/eager:abstract"],
)

backtape_library(
    name = "einsum_plan",
    srcs = ["einsum_plan.cc"],
    hdrs = ["einsum_plan.h"],
    deps = ["//c/eager:abstract"],
)

backtape_library(
    name = "image_modes",
    srcs = ["image_modes.cc"],
    hdrs = ["image_modes.h"],
    deps = ["//c/core:types"],
)

backtape_library(
    name = "matrix_shapes",
    hdrs = ["matrix_shapes.h"],
    deps = [":shape_rules"],
)

backtape_library(
    name = "sliding_window",
    hdrs = ["sliding_window.h"],
)

backtape_library(
    name = "window_plans",
    srcs = ["window_plans.cc"],
    hdrs = ["window_plans.h"],
    deps = [
        ":sliding_window",
        "//c/eager:abstract",
    ],
)

backtape_library(
    name = "elementwise_def",
    textual_hdrs = ["elementwise.def"],
)

backtape_library(
    name = "ops",
    srcs = glob(["*_ops.cc"]),
    hdrs = glob(["*_ops.h"]),
    deps = [
        ":einsum_plan",
        ":elementwise_def",
        ":image_modes",
        ":matrix_shapes",
        ":shape_rules",
        ":tensor",
        ":window_plans",
    ],
)

backtape_test(
    name = "tensor_test",
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

backtape_test(
    name = "index_ops_test",
    any_device = True,
    deps = [
        "//:gradient_matchers",
        "//c/testing:tensor_matchers",
    ],
)

backtape_test(
    name = "plain_numbers_test",
    deps = ["//c/testing:tensor_matchers"],
)

backtape_test(
    name = "half_test",
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

backtape_test(
    name = "convolution_ops_test",
    any_device = True,
    deps = [
        "//:gradient_matchers",
        "//c/testing:tensor_matchers",
    ],
)

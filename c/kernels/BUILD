load("//tools:rules.bzl", "backtape_library")

package(default_visibility = ["//c/kernels:__subpackages__"])

backtape_library(
    name = "host_device",
    hdrs = ["host_device.h"],
)

backtape_library(
    name = "kernel_set",
    hdrs = ["kernel_set.h"],
    deps = ["//c/eager:eager_context"],
)

backtape_library(
    name = "math",
    hdrs = [
        "complex_math.h",
        "complex_number.h",
        "math.h",
    ],
    deps = [
        ":host_device",
        "//c/core:types",
    ],
)

backtape_library(
    name = "half_cast",
    hdrs = ["half_cast.h"],
    deps = [
        ":host_device",
        ":math",
        "//c/core:half",
        "//c/core:types",
    ],
)

backtape_library(
    name = "elementwise_functors",
    hdrs = [
        "activation_math.h",
        "elementwise_functors.h",
        "gamma_functions.h",
        "generic_math.h",
        "math_functions.h",
    ],
    deps = [
        ":host_device",
        ":math",
        "//c/core:types",
        "//c/ops:elementwise_def",
    ],
)

backtape_library(
    name = "broadcast_plan",
    srcs = ["broadcast_plan.cc"],
    hdrs = ["broadcast_plan.h"],
    deps = [
        "//c/core:types",
        "@com_google_absl//absl/types:span",
    ],
)

backtape_library(
    name = "optimizer_updates",
    hdrs = [
        "optimizer_coefficients.h",
        "optimizer_updates.h",
    ],
    deps = [
        ":elementwise_functors",
        ":host_device",
        ":math",
    ],
)

backtape_library(
    name = "view_kernels",
    srcs = ["view_kernels.cc"],
    hdrs = ["view_kernels.h"],
    deps = [
        ":kernel_set",
        "//c/eager:eager_context",
    ],
)

backtape_library(
    name = "signed_of_size",
    hdrs = ["signed_of_size.h"],
)

backtape_library(
    name = "cross_entropy",
    hdrs = [
        "cross_entropy.h",
        "row_differences.h",
    ],
    deps = [":host_device"],
)

backtape_library(
    name = "moments",
    hdrs = ["moments.h"],
    deps = [
        ":host_device",
        ":math",
    ],
)

backtape_library(
    name = "attention_plan",
    srcs = ["attention_plan.cc"],
    hdrs = ["attention_plan.h"],
    deps = [
        ":host_device",
        ":math",
        ":strided_layout",
        "//c/core:types",
        "//c/eager:eager_context",
    ],
)

backtape_library(
    name = "random",
    hdrs = ["random.h"],
    deps = [":host_device"],
)

backtape_library(
    name = "reducers",
    hdrs = [
        "reducers.h",
        "square_sum.h",
        "wide_sum.h",
    ],
    deps = [
        ":host_device",
        ":math",
        "//c/core:types",
    ],
)

backtape_library(
    name = "row_adder",
    hdrs = ["row_adder.h"],
    deps = [
        ":math",
        ":reducers",
        "//c/core:memory",
    ],
)

backtape_library(
    name = "axis_plans",
    srcs = [
        "reduction_plan.cc",
        "transpose_plan.cc",
    ],
    hdrs = [
        "gather_plan.h",
        "reduction_plan.h",
        "transpose_plan.h",
    ],
    deps = [
        ":host_device",
        "//c/core:types",
        "//c/ops:shape_rules",
    ],
)

backtape_library(
    name = "window",
    srcs = ["window.cc"],
    hdrs = ["window.h"],
    deps = ["//c/core:types"],
)

backtape_library(
    name = "window_ranges",
    hdrs = ["window_ranges.h"],
    deps = [
        ":host_device",
        "//c/ops:sliding_window",
    ],
)

backtape_library(
    name = "image_warp",
    srcs = ["image_warp.cc"],
    hdrs = [
        "image_taps.h",
        "image_warp.h",
        "unfused_product.h",
    ],
    deps = [
        ":elementwise_functors",
        ":host_device",
        "//c/eager:eager_context",
        "//c/ops:image_modes",
    ],
)

backtape_library(
    name = "top_k_key",
    hdrs = ["top_k_key.h"],
    deps = [":host_device"],
)

backtape_library(
    name = "value_errors",
    srcs = ["value_errors.cc"],
    hdrs = ["value_errors.h"],
    deps = [
        ":host_device",
        "//c/core:status_macros",
        "//c/core:types",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

backtape_library(
    name = "launch",
    hdrs = ["launch.h"],
    deps = ["//c/core:types"],
)

backtape_library(
    name = "device_call",
    srcs = [
        "device_call.cc",
        "error_flag.cc",
        "portable_backend.cc",
    ],
    hdrs = [
        "device_call.h",
        "error_flag.h",
        "portable_backend.h",
    ],
    deps = [
        ":host_device",
        ":launch",
        ":value_errors",
        "//c/eager:eager_context",
        "//c/kernels/cuda:gpu_runtime",
    ],
)

backtape_library(
    name = "strided_layout",
    hdrs = ["strided_layout.h"],
    deps = [
        ":host_device",
        "//c/core:types",
    ],
)

backtape_library(
    name = "map_plan",
    srcs = ["map_plan.cc"],
    hdrs = ["map_plan.h"],
    deps = [
        ":broadcast_plan",
        ":device_call",
        ":strided_layout",
    ],
)

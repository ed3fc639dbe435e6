load("//tools:rules.bzl", "backtape_library")

package(default_visibility = ["//c/kernels:__subpackages__"])

SHARED_SOURCES = glob(
    ["*.cc"],
    exclude = ["host_drivers.cc"],
)

GPU_SOURCES = glob(["gpu/*.cc"])

# What nvcc compiles, against :headers.
filegroup(
    name = "sources",
    srcs = SHARED_SOURCES + GPU_SOURCES,
)

backtape_library(
    name = "headers",
    hdrs = glob(["**/*.h"]),
    deps = [
        "//c/core:types",
        "//c/kernels:attention_plan",
        "//c/kernels:axis_plans",
        "//c/kernels:broadcast_plan",
        "//c/kernels:cross_entropy",
        "//c/kernels:device_call",
        "//c/kernels:elementwise_functors",
        "//c/kernels:half_cast",
        "//c/kernels:host_device",
        "//c/kernels:image_warp",
        "//c/kernels:map_plan",
        "//c/kernels:math",
        "//c/kernels:moments",
        "//c/kernels:optimizer_updates",
        "//c/kernels:random",
        "//c/kernels:reducers",
        "//c/kernels:row_adder",
        "//c/kernels:signed_of_size",
        "//c/kernels:strided_layout",
        "//c/kernels:top_k_key",
        "//c/kernels:value_errors",
        "//c/kernels:window",
        "//c/kernels:window_ranges",
        "//c/ops:einsum_plan",
        "//c/ops:elementwise_def",
        "//c/ops:matrix_shapes",
        "//c/ops:shape_rules",
        "//c/ops:window_plans",
    ],
)

# The host build of the kernels that the CPU shares.
backtape_library(
    name = "shared_kernels",
    srcs = SHARED_SOURCES + ["host_drivers.cc"],
    deps = [":headers"],
)

# The host build of the others, for the emulated device.
backtape_library(
    name = "gpu_kernels",
    testonly = True,
    srcs = GPU_SOURCES,
    # They only have to be right.
    copts = ["-O1"],
    visibility = ["//c/testing/emulator:__pkg__"],
    deps = [
        ":headers",
        ":shared_kernels",
    ],
)

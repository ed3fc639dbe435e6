load("//tools:rules.bzl", "backtape_library")
load(":variants.bzl", "simd_variants")

package(default_visibility = ["//c/kernels:__subpackages__"])

config_setting(
    name = "clang",
    flag_values = {"@bazel_tools//tools/cpp:compiler": "clang"},
)

config_setting(
    name = "never",
    constraint_values = ["@platforms//os:none"],
)

# Sanitized builds have only the baseline, which takes a third of the time to compile.
alias(
    name = "has_avx_variants",
    actual = select({
        "//tools:sanitized": ":never",
        "//conditions:default": "@platforms//cpu:x86_64",
    }),
)

backtape_library(
    name = "simd_kernels",
    hdrs = [
        "attention_loops.h",
        "convolution_loops.h",
        "elementwise_loops.h",
        "gemm_kernels.h",
        "image_loops.h",
        "normalization_loops.h",
        "optimizer_loops.h",
        "pooling_loops.h",
        "random_loops.h",
        "reduction_loops.h",
        "simd_kernels.h",
        "softmax_loops.h",
        "transpose_loops.h",
    ],
    deps = [
        "//c/core:types",
        "//c/kernels/math",
        "//c/kernels/plans",
    ],
)

simd_variants(
    name = "variants",
    srcs = [
        "attention_loops.cc",
        "complex_loops.h",
        "convolution_loops.cc",
        "double_lanes.h",
        "elementwise_loops.cc",
        "fill_kernels.cc",
        "gemm_kernels.cc",
        "gemm_pack.h",
        "gemm_tile.h",
        "gemm_vector.h",
        "image_loops.cc",
        "normalization_loops.cc",
        "optimizer_loops.cc",
        "pooling_loops.cc",
        "random_loops.cc",
        "reduce_row.h",
        "reduction_loops.cc",
        "softmax_loops.cc",
        "transpose_loops.cc",
        "vector.h",
        "vector_functions.h",
        "vector_math.h",
    ],
    deps = [
        ":simd_kernels",
        "//c/core:memory",
        "//c/core:types",
        "//c/kernels/math",
        "//c/kernels/plans",
        "@backtape_eigen//:eigen",
    ],
)

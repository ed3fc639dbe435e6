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

config_setting(
    name = "sanitized_with_avx",
    define_values = {
        "backtape_sanitized_avx": "on",
        "backtape_sanitizer": "on",
    },
)

# Sanitized builds have only the baseline, which takes a third of the time to compile.
# --config=asan_avx is the exception.
alias(
    name = "has_avx_variants",
    actual = select({
        ":sanitized_with_avx": "@platforms//cpu:x86_64",
        "//tools:sanitized": ":never",
        "//conditions:default": "@platforms//cpu:x86_64",
    }),
)

# What code outside the variants sees.
TABLE_HEADERS = [
    "attention_loops.h",
    "convolution_loops.h",
    "elementwise_loops.h",
    "gemm_kernels.h",
    "image_loops.h",
    "normalization_loops.h",
    "optimizer_loops.h",
    "pooling_loops.h",
    "random_loops.h",
    "recurrent_loops.h",
    "reduction_loops.h",
    "simd_kernels.h",
    "softmax_loops.h",
    "transpose_loops.h",
]

backtape_library(
    name = "simd_kernels",
    hdrs = TABLE_HEADERS,
    deps = [
        "//c/core:types",
        "//c/kernels/math",
        "//c/kernels/plans",
    ],
)

simd_variants(
    name = "variants",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = TABLE_HEADERS,
    ),
    deps = [
        ":simd_kernels",
        "//c/core:linux",
        "//c/core:memory",
        "//c/core:types",
        "//c/kernels/math",
        "//c/kernels/plans",
        "@backtape_eigen//:eigen",
    ],
)

load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "instruction_set",
    srcs = ["instruction_set.cc"],
    hdrs = ["instruction_set.h"],
    local_defines = select({
        "//c/kernels/cpu/simd:has_avx_variants": ["BACKTAPE_HAS_AVX_VARIANTS"],
        "//conditions:default": [],
    }),
    deps = [
        "//c/kernels/cpu/simd:simd_kernels",
        "//c/kernels/cpu/simd:variants",
        "@com_google_absl//absl/strings",
    ],
)

backtape_library(
    name = "gemm",
    srcs = [
        "complex_gemm.cc",
        "gemm.cc",
    ],
    hdrs = ["gemm.h"],
    deps = [
        "//c/core:memory",
        "//c/core:thread_pool",
        "//c/kernels/cpu/simd:simd_kernels",
        "//c/kernels/math",
    ],
)

backtape_test(
    name = "gemm_test",
    size = "medium",
    # The reference multiplies large matrices.
    copts = ["-O1"],
    deps = [
        ":gemm",
        ":instruction_set",
        "//c/core:thread_pool",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
    ],
)

backtape_library(
    name = "backend",
    srcs = [
        "broadcast.cc",
        "broadcast.h",
        "check_indices.h",
        "convolver.cc",
        "convolver.h",
        "cpu_backend.cc",
        "formula_kernels.h",
        "fused_map.cc",
        "patches.cc",
        "patches.h",
        "single_query_attention.cc",
        "single_query_attention.h",
        "step_product.h",
    ] + glob(["*_kernels.cc"]),
    hdrs = [
        "cpu_backend.h",
        "cpu_kernels.h",
        "fused_map.h",
    ],
    deps = [
        ":gemm",
        ":instruction_set",
        "//c/core:cpu_count",
        "//c/core:memory",
        "//c/core:status_macros",
        "//c/core:thread_pool",
        "//c/core:types",
        "//c/eager:eager_context",
        "//c/kernels/cpu/linalg",
        "//c/kernels/cpu/simd:simd_kernels",
        "//c/kernels/math",
        "//c/kernels/portable:headers",
        "//c/kernels/portable:host_kernels",
        "//c/ops/plans",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

backtape_test(
    name = "structured_kernels_test",
    size = "medium",
    any_device = True,
    deps = [
        ":instruction_set",
        "//c/core:types",
        "//c/kernels/math",
        "//c/ops",
        "//c/ops/plans",
        "//c/tensor",
        "//c/testing:tensor_matchers",
        "@com_google_googletest//:gtest",
    ],
)

backtape_test(
    name = "vector_math_test",
    deps = [
        ":instruction_set",
        "//c/core:types",
        "//c/kernels/cpu/simd:simd_kernels",
        "//c/testing/rows:gamma_reference",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
    ],
)

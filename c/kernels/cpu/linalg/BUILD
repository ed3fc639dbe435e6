load("//c/kernels/cpu/simd:variants.bzl", "sealed_object")
load("//tools:rules.bzl", "backtape_library")

package(default_visibility = ["//c/kernels/cpu:__pkg__"])

backtape_library(
    name = "factorizations",
    hdrs = ["factorizations.h"],
)

sealed_object(
    name = "eigen",
    srcs = ["eigen_factorizations.cc"],
    entry = "backtape_factorizations",
    local_defines = [
        "EIGEN_DONT_PARALLELIZE",
        "EIGEN_NO_DEBUG",
    ],
    deps = [
        ":factorizations",
        "@backtape_eigen//:eigen",
    ],
)

backtape_library(
    name = "linalg",
    srcs = [
        "determinant.cc",
        ":eigen_sealed",
    ],
    hdrs = [
        "determinant.h",
        "matrix.h",
    ],
    deps = [
        ":factorizations",
        "//c/core:memory",
        "@com_google_absl//absl/types:span",
    ],
)

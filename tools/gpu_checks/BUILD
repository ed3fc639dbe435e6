load("//python:rules.bzl", "backtape_python_test")
load("//tools:cuda.bzl", "NEEDS_CUDA", "nvcc_refusal")
load("//tools:rules.bzl", "backtape_binary", "backtape_library")

package(default_testonly = True)

# For tools/gpu_bundle. With BACKTAPE_DEVICE=SIMULATED it needs no GPU.
backtape_binary(
    name = "op_table",
    srcs = [
        "enlarged_rows.cc",
        "enlarged_rows.h",
        "op_table.cc",
    ],
    tags = ["no_sanitizer"],
    deps = [
        "//:backtape",
        "//c/testing/rows",
        "//c/testing/simulator",
        "//c/testing/suites",
    ],
)

backtape_python_test(
    name = "bundle_test",
    size = "medium",
    data = [
        ":op_table",
        "//:.bazelrc",
    ] + glob(
        ["*.py"],
        exclude = ["bundle_test.py"],
    ),
    package = "//python:simulated_package",
)

backtape_library(
    name = "host_call",
    hdrs = ["host_call.h"],
    deps = ["//c/kernels/gpu/cuda:headers"],
)

nvcc_refusal(
    name = "host_call_is_refused",
    src = "host_call.cu",
    error = "calling a __host__ function",
    local_defines = ["BACKTAPE_GPU_BUILD=cuda_build"],
    target_compatible_with = NEEDS_CUDA,
    deps = [":host_call"],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "archive_test",
    size = "small",
    srcs = ["archive_test.sh"],
    args = ["$(rootpath //:libbacktape_cxx.a)"],
    data = ["//:libbacktape_cxx.a"],
    target_compatible_with = NEEDS_CUDA,
)

# buildifier: disable=native-sh-test
sh_test(
    name = "no_driver_test",
    size = "small",
    srcs = ["no_driver_test.sh"],
    args = [
        "$(rootpath //examples:train_from_c)",
        "$(rootpath //:libbacktape.so)",
    ],
    data = [
        "//:libbacktape.so",
        "//examples:train_from_c",
    ],
    target_compatible_with = NEEDS_CUDA,
)

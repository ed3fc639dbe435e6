load("//c:layers.bzl", "later_layers")
load("//tools:cuda.bzl", "backtape_cuda_library")
load("//tools:rules.bzl", "backtape_binary", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

# Defines OpenCudaDevices.
alias(
    name = "open_cuda_devices",
    actual = select({
        "//tools:with_cuda": ":with_cuda",
        "//conditions:default": ":no_cuda",
    }),
)

backtape_library(
    name = "no_cuda",
    srcs = ["no_cuda.cc"],
    visibility = ["//visibility:private"],
    deps = ["//c/kernels/device"],
)

# The code that a GPU runs, and the code that calls CUDA. The simulated GPU compiles both too.
filegroup(
    name = "device_sources",
    srcs = [
        "cuda_drivers.cc",
        "//c/kernels/gpu:sources",
        "//c/kernels/portable:sources",
    ],
)

filegroup(
    name = "host_sources",
    srcs = [
        "cublas.cc",
        "cuda_gpu.cc",
        "cuda_memory_pool.cc",
        "cuda_stream.cc",
        "cuda_uploader.cc",
    ],
)

# Whoever uses these brings CUDA's headers, or stand-ins for them.
backtape_library(
    name = "headers",
    hdrs = ["cublas.h"] + glob(["cuda_*.h"]),
    visibility = later_layers() + ["//tools/gpu_checks:__pkg__"],
    deps = [
        "//c/core:fork",
        "//c/core:status_macros",
        "//c/kernels/device",
        "//c/kernels/gpu:headers",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

backtape_cuda_library(
    name = "with_cuda",
    srcs = [":device_sources"],
    host_srcs = [
        "with_cuda.cc",
        ":host_sources",
    ],
    local_defines = ["BACKTAPE_GPU_BUILD=cuda_build"],
    visibility = ["//visibility:private"],
    deps = [
        ":cublas_search",
        ":headers",
    ],
)

backtape_library(
    name = "cublas_search",
    srcs = ["cublas_search.cc"],
    hdrs = ["cublas_search.h"],
    linkopts = ["-ldl"],
    deps = [
        "//c/core:fork",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
    ],
)

# Any library will do, under the name of a cuBLAS that no machine has.
backtape_binary(
    name = "libcublas.so.99",
    testonly = True,
    linkshared = True,
    tags = ["no_sanitizer"],
)

backtape_test(
    name = "cublas_search_test",
    size = "small",
    data = [":libcublas.so.99"],
    tags = ["no_sanitizer"],
    deps = [
        ":cublas_search",
        "//:c_api",
    ],
)

# For the test that looks for barriers and waits.
filegroup(
    name = "all_sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)

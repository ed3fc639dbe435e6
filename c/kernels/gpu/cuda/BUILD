load("//c:layers.bzl", "later_layers")
load("//tools:cuda.bzl", "backtape_cuda_library")
load("//tools:rules.bzl", "backtape_library")

package(default_visibility = later_layers())

# Defines OpenCudaDevices.
alias(
    name = "open_cuda_devices",
    actual = select({
        "//tools:with_cuda": ":cuda_runtime",
        "//conditions:default": ":no_cuda",
    }),
)

backtape_library(
    name = "no_cuda",
    srcs = ["no_cuda.cc"],
    visibility = ["//visibility:private"],
    deps = ["//c/kernels/device"],
)

# One library, since the runtime adds the kernels and the sort runs on the runtime's stream.
backtape_cuda_library(
    name = "cuda_runtime",
    srcs = [
        "cuda_drivers.cu",
        "//c/kernels/gpu:sources",
        "//c/kernels/portable:sources",
    ],
    hdrs = [
        "cuda_drivers.cuh",
        "cuda_stream.h",
        "cuda_team.cuh",
    ],
    host_srcs = [
        "cublas.cc",
        "cublas.h",
        "cuda_memory_pool.cc",
        "cuda_memory_pool.h",
        "cuda_runtime.cc",
        "cuda_stream.cc",
        "cuda_uploader.cc",
        "cuda_uploader.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        "//c/core:status_macros",
        "//c/kernels/device",
        "//c/kernels/gpu:headers",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:str_format",
    ],
)

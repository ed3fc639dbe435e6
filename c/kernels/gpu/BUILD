load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library")

package(default_visibility = later_layers())

KERNELS = glob(["*_kernels.cc"]) + ["gpu_families.cc"]

BACKEND_HEADERS = [
    "gpu_backend.h",
    "gpu_device.h",
    "gpu_options.h",
]

# What nvcc compiles, against :headers.
filegroup(
    name = "sources",
    srcs = KERNELS,
)

backtape_library(
    name = "headers",
    hdrs = glob(
        ["*.h"],
        exclude = BACKEND_HEADERS,
    ),
    deps = ["//c/kernels/portable:headers"],
)

# The host build of the kernels, for the emulated device. It only has to be right.
backtape_library(
    name = "host_kernels",
    testonly = True,
    srcs = KERNELS,
    copts = ["-O1"],
    visibility = ["//c/testing:__subpackages__"],
    deps = [
        ":headers",
        "//c/kernels/portable:host_kernels",
    ],
)

backtape_library(
    name = "backend",
    srcs = [
        "gpu_backend.cc",
        "gpu_device.cc",
    ],
    hdrs = BACKEND_HEADERS,
    deps = ["//c/kernels/device"],
)

load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library")

package(default_visibility = later_layers())

KERNELS = glob(["*_kernels.cc"]) + ["gpu_families.cc"]

BACKEND_HEADERS = [
    "gpu_backend.h",
    "gpu_device.h",
    "gpu_options.h",
]

# What nvcc and the simulated GPU compile, against :headers.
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

backtape_library(
    name = "backend",
    srcs = [
        "gpu_backend.cc",
        "gpu_device.cc",
    ],
    hdrs = BACKEND_HEADERS,
    deps = ["//c/kernels/device"],
)

# For the test that looks for barriers and waits.
filegroup(
    name = "all_sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)

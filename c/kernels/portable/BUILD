load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library")

package(default_visibility = later_layers())

SOURCES = glob(
    ["*.cc"],
    exclude = ["host_drivers.cc"],
)

# What nvcc and the simulated GPU compile, against :headers.
filegroup(
    name = "sources",
    srcs = SOURCES,
)

backtape_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    deps = [
        "//c/core:memory",
        "//c/kernels/device",
    ],
)

# The host build, for the CPU.
backtape_library(
    name = "host_kernels",
    srcs = ["host_drivers.cc"] + SOURCES,
    deps = [":headers"],
)

# For the test that looks for barriers and waits.
filegroup(
    name = "all_sources",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
)

load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library")

package(default_visibility = later_layers())

backtape_library(
    name = "device",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//c/eager:eager_context",
        "//c/kernels/math",
        "//c/kernels/plans",
    ],
)

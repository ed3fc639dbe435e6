load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library")

package(default_visibility = later_layers())

backtape_library(
    name = "math",
    hdrs = glob(["*.h"]),
    deps = [
        "//c/core:half",
        "//c/core:types",
        "//c/ops:definitions",
        "//c/ops/plans",
    ],
)

load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "definitions",
    textual_hdrs = glob(["*.def"]),
)

backtape_library(
    name = "ops",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        ":definitions",
        "//c/ops/plans",
        "//c/tensor",
    ],
)

backtape_test(
    name = "ops_test",
    srcs = glob(["*_test.cc"]),
    any_device = True,
    deps = [
        "//:gradient_matchers",
        "//c/testing:tensor_matchers",
    ],
)

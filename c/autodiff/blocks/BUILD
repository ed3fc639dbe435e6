load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "blocks",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = ["//c/autodiff"],
)

backtape_test(
    name = "blocks_test",
    srcs = glob(["*_test.cc"]),
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

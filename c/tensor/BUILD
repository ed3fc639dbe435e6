load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "tensor",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//c/core:half",
        "//c/eager:abstract",
        "//c/eager:origins",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings:str_format",
    ],
)

backtape_test(
    name = "tensor_test",
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

backtape_test(
    name = "plain_numbers_test",
    deps = ["//c/testing:tensor_matchers"],
)

load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "diagnosis",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//c/core:linux",
        "//c/eager:origins",
        "//c/runtime",
        "@com_google_absl//absl/strings:str_format",
    ],
)

backtape_test(
    name = "diagnosis_test",
    srcs = glob(["*_test.cc"]),
    any_device = True,
    deps = [
        "//:backtape",
        "//c/testing:tensor_matchers",
    ],
)

load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "gradients",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//c/eager:tape",
        "//c/ops",
    ],
)

backtape_test(
    name = "complex_test",
    deps = [
        "//:backtape",
        "//c/testing:gradient_matchers",
        "//c/testing:tensor_matchers",
    ],
)

backtape_test(
    name = "image_test",
    any_device = True,
    deps = [
        "//:backtape",
        "//c/testing:gradient_matchers",
        "//c/testing:tensor_matchers",
    ],
)

backtape_test(
    name = "linalg_test",
    deps = [
        "//:backtape",
        "//c/testing:gradient_matchers",
        "//c/testing:tensor_matchers",
    ],
)

backtape_test(
    name = "second_derivatives_test",
    deps = ["//:backtape"],
)

backtape_test(
    name = "scattered_sums_test",
    any_device = True,
    deps = [
        "//:backtape",
        "//c/testing:tensor_matchers",
    ],
)

backtape_test(
    name = "tails_test",
    any_device = True,
    deps = [
        "//:backtape",
        "//c/testing:tensor_matchers",
    ],
)

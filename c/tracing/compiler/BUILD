load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library")

package(default_visibility = later_layers())

backtape_library(
    name = "compiler",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//c/autodiff/blocks",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

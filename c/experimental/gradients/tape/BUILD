load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library")

package(default_visibility = later_layers())

backtape_library(
    name = "tape_context",
    srcs = [
        "tape_context.cc",
        "unregistered_gradients.cc",
        "unregistered_gradients.h",
    ],
    hdrs = ["tape_context.h"],
    deps = [
        "//c/eager:tape",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

load("//tools:rules.bzl", "backtape_library")

# The folders below this one in the layering; see docs/architecture.md.
package(default_visibility = [
    "//c:__pkg__",
    "//c/autodiff:__subpackages__",
    "//c/nn:__subpackages__",
    "//c/testing:__subpackages__",
])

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

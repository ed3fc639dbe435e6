load("//tools:rules.bzl", "backtape_binary", "backtape_library", "backtape_test")

backtape_library(
    name = "workloads",
    srcs = ["workloads.cc"],
    hdrs = ["workloads.h"],
    deps = ["//:backtape"],
)

backtape_binary(
    name = "steps",
    srcs = ["steps.cc"],
    deps = [
        ":workloads",
        "@com_google_absl//absl/strings",
    ],
)

backtape_binary(
    name = "recomputation",
    srcs = ["recomputation.cc"],
    deps = [
        "//:backtape",
        "@com_google_absl//absl/strings",
    ],
)

backtape_test(
    name = "workloads_test",
    size = "medium",
    # Full-size steps are too slow there, and the op table covers the same kernels.
    tags = ["no_sanitizer"],
    deps = [
        ":workloads",
        "@com_google_googletest//:gtest",
    ],
)

load("//tools:rules.bzl", "backtape_binary", "backtape_library", "backtape_test")

backtape_library(
    name = "workloads",
    srcs = ["workloads.cc"],
    hdrs = ["workloads.h"],
    deps = ["//:backtape"],
)

backtape_library(
    name = "harness",
    srcs = ["harness.cc"],
    hdrs = [
        "harness.h",
        "timing.h",
    ],
    deps = [
        "//:backtape",
        "@com_google_absl//absl/strings",
    ],
)

backtape_binary(
    name = "steps",
    srcs = ["steps.cc"],
    deps = [
        ":harness",
        ":workloads",
    ],
)

backtape_binary(
    name = "sweep",
    srcs = [
        "sweep.cc",
        "sweep_cases.h",
    ],
    deps = [":harness"],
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

backtape_test(
    name = "gpu_counts_test",
    size = "small",
    env = {"BACKTAPE_DEVICE": "SIMULATED"},
    tags = ["no_sanitizer"],
    deps = [
        ":workloads",
        "//c/testing/simulator",
    ],
)

backtape_binary(
    name = "data_parallel",
    srcs = ["data_parallel.cc"],
    deps = [
        ":workloads",
        "//:distributed",
    ],
)

backtape_binary(
    name = "loading",
    srcs = ["loading.cc"],
    deps = ["//:backtape"],
)

load("//tools:rules.bzl", "TEST_OPTIONS", "backtape_library")

# tools/check_install builds and runs these programs outside the checkout. This target only keeps
# them compiling, and shows them to tools/lint.
backtape_library(
    name = "programs",
    srcs = [
        "own_abseil/main.cc",
        "own_eigen/train.cc",
        "train.cc",
    ],
    batch = False,
    copts = TEST_OPTIONS,
    precompiled = False,
    tags = ["no_sanitizer"],
    deps = [
        "//:backtape",
        "@backtape_eigen//:eigen",
    ],
)

load("//tools:rules.bzl", "backtape_library", "backtape_test")

backtape_library(
    name = "data",
    srcs = [
        "fashion_mnist.cc",
        "fetch.cc",
        "idx.cc",
    ],
    hdrs = [
        "fashion_mnist.h",
        "fetch.h",
        "idx.h",
    ],
    visibility = [
        "//c/testing/fuzz:__pkg__",
        "//examples:__subpackages__",
    ],
    deps = [
        "@backtape_zlib//:zlib",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

backtape_test(
    name = "data_test",
    deps = [
        ":data",
        "@backtape_zlib//:zlib",
        "@com_google_googletest//:gtest",
    ],
)

backtape_library(
    name = "png",
    srcs = ["png.cc"],
    hdrs = ["png.h"],
    visibility = ["//examples:__subpackages__"],
    deps = [
        "@backtape_zlib//:zlib",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

backtape_test(
    name = "png_test",
    size = "small",
    deps = [
        ":png",
        "@backtape_zlib//:zlib",
        "@com_google_googletest//:gtest",
    ],
)

load("//tools:rules.bzl", "backtape_library")

exports_files([
    "c_api.h",
    "c_api_distributed.h",
])

backtape_library(
    name = "backtape",
    hdrs = ["backtape.h"],
    include_prefix = "backtape",
    visibility = ["//:__pkg__"],
    deps = [
        "//c/autodiff",
        "//c/autodiff:gradient_checker",
        "//c/autodiff/blocks",
        "//c/diagnosis",
        "//c/io",
        "//c/nn:layers",
        "//c/nn:optimizers",
        "//c/tracing",
    ],
)

backtape_library(
    name = "distributed",
    hdrs = ["distributed.h"],
    include_prefix = "backtape",
    visibility = ["//:__pkg__"],
    deps = ["//c/distributed"],
)

# The declarations alone, for the implementation and for programs that link a packaged library.
backtape_library(
    name = "c_api_header",
    hdrs = [
        "c_api.h",
        "c_api_distributed.h",
    ],
    include_prefix = "backtape",
    visibility = ["//:__subpackages__"],
)

backtape_library(
    name = "c_api",
    visibility = ["//:__pkg__"],
    deps = [
        ":c_api_header",
        "//c/api",
    ],
)

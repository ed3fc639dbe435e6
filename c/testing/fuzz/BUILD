load("//tools:rules.bzl", "backtape_binary", "backtape_library", "backtape_test")

package(default_testonly = True)

backtape_library(
    name = "targets",
    srcs = [
        "op_call_target.cc",
        "parser_targets.cc",
    ],
    hdrs = ["targets.h"],
    deps = [
        "//:backtape",
        "//:c_api",
        "//c/io:test_archives",
        "//c/testing/rows",
        "//c/testing/suites",
        "//examples/data",
    ],
)

backtape_test(
    name = "targets_test",
    deps = [":targets"],
)

backtape_library(
    name = "entry",
    srcs = ["entry.cc"],
    deps = [":targets"],
    alwayslink = True,
)

# It needs Clang and --config=fuzz; see tools/fuzz.
backtape_binary(
    name = "fuzzer",
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [":entry"],
)

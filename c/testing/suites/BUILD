load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

backtape_library(
    name = "suites",
    srcs = [
        "forward_suite.cc",
        "linearity_suite.cc",
        "op_calls.cc",
        "op_suites.cc",
        "traced_suite.cc",
        "traits_suite.cc",
    ],
    hdrs = [
        "forward_suite.h",
        "linearity_suite.h",
        "op_calls.h",
        "op_suites.h",
        "traced_suite.h",
        "traits_suite.h",
    ],
    deps = [
        "//c/autodiff",
        "//c/autodiff:gradient_checker",
        "//c/testing/rows:op_row",
        "//c/tracing",
        "@com_google_absl//absl/base:config",
    ],
)

# The whole table. //c/testing/rows has a test for each family, which runs this on its rows.
backtape_test(
    name = "op_table_test",
    size = "large",
    srcs = [
        "op_table_test.cc",
        "targets_test_fixture.h",
    ],
    tags = ["manual"],
    deps = [
        ":suites",
        "//:backtape",
        "//c/testing/rows",
        "//c/testing/simulator",
    ],
)

backtape_test(
    name = "suites_test",
    srcs = [
        "families_test.cc",
        "suites_test.cc",
        "targets_test_fixture.h",
    ],
    # For the names of the GPU's kernels.
    local_defines = ["BACKTAPE_GPU_BUILD=simulated_build"],
    deps = [
        ":suites",
        "//:backtape",
        "//c/testing/rows",
        "//c/testing/simulator",
    ],
)

backtape_test(
    name = "older_cpus_test",
    size = "large",
    data = [":op_table_test"],
    tags = ["no_sanitizer"],
)

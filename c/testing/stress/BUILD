load("//tools:rules.bzl", "backtape_c_test", "backtape_library", "backtape_test")

package(default_testonly = True)

backtape_library(
    name = "failing_allocation",
    srcs = ["failing_allocation.cc"],
    hdrs = ["failing_allocation.h"],
    linkopts = ["-Wl,--wrap=_Znwm,--wrap=_Znam,--wrap=_ZnwmSt11align_val_t,--wrap=posix_memalign"],
    visibility = ["//c/testing:__subpackages__"],
    deps = ["//c/testing/simulator"],
    alwayslink = True,
)

backtape_test(
    name = "out_of_memory_test",
    size = "large",
    any_device = True,
    deps = [
        ":failing_allocation",
        "//:c_api",
        "//c/testing:tensor_matchers",
        "//c/testing/suites",
        "@com_google_absl//absl/base:config",
    ],
)

backtape_test(
    name = "loading_test",
    any_device = True,
    deps = [
        ":failing_allocation",
        "//c/testing:tensor_matchers",
        "@com_google_absl//absl/base:config",
    ],
)

backtape_test(
    name = "broken_rules_test",
    size = "large",
    tags = ["no_sanitizer"],
    deps = [
        "//c/testing:tensor_matchers",
        "//c/testing/rows",
        "//c/testing/suites",
    ],
)

backtape_test(
    name = "random_programs_test",
    srcs = [
        "random_program.cc",
        "random_program.h",
        "random_programs_test.cc",
    ],
    env = {"BACKTAPE_DEVICE": "SIMULATED"},
    deps = [
        "//c/testing:tensor_matchers",
        "//c/testing/rows",
        "//c/testing/simulator",
        "//c/testing/suites",
    ],
)

backtape_test(
    name = "odd_calls_test",
    env = {"BACKTAPE_DEVICE": "SIMULATED"},
    deps = [
        "//:backtape",
        "//c/testing/rows",
        "//c/testing/simulator",
        "//c/testing/suites",
    ],
)

backtape_test(
    name = "process_test",
    deps = [
        "//c/testing:tensor_matchers",
        "@com_google_absl//absl/base:config",
    ],
)

backtape_test(
    name = "limits_test",
    tags = ["no_sanitizer"],
    deps = ["//c/testing:tensor_matchers"],
)

backtape_c_test(
    name = "unloading_test",
    srcs = ["unloading_test.c"],
    args = ["$(rootpath //:libbacktape.so)"],
    data = ["//:libbacktape.so"],
    linkopts = [
        "-ldl",
        "-pthread",
    ],
    tags = ["no_sanitizer"],
    deps = ["//c:c_api_header"],
)

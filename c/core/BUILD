load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "status_macros",
    srcs = ["status_macros.cc"],
    hdrs = ["status_macros.h"],
    deps = [
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/strings:cord",
    ],
)

backtape_library(
    name = "types",
    srcs = [
        "attribute.cc",
        "dtype.cc",
        "int_list.cc",
        "shape.cc",
    ],
    hdrs = [
        "attribute.h",
        "dtype.h",
        "dtype_dispatch.h",
        "element_types.h",
        "int_list.h",
        "shape.h",
    ],
    textual_hdrs = ["dtypes.def"],
    deps = [
        ":status_macros",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

backtape_library(
    name = "linux",
    srcs = ["linux.cc"],
    hdrs = ["linux.h"],
    linkopts = ["-pthread"],
)

backtape_library(
    name = "fork",
    srcs = ["fork.cc"],
    hdrs = ["fork.h"],
    linkopts = ["-pthread"],
    deps = [":linux"],
)

backtape_library(
    name = "memory",
    srcs = [
        "block_pool.cc",
        "byte_count.cc",
        "host_allocator.cc",
        "host_device.cc",
    ],
    hdrs = [
        "block_pool.h",
        "buffer.h",
        "byte_count.h",
        "device.h",
        "host_allocator.h",
        "ref_counted.h",
        "thread_cache.h",
    ],
    linkopts = ["-pthread"],
    deps = [
        ":fork",
        ":linux",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

backtape_library(
    name = "cpu_count",
    srcs = ["cpu_count.cc"],
    hdrs = ["cpu_count.h"],
    deps = [
        ":linux",
        "@com_google_absl//absl/strings",
    ],
)

backtape_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    linkopts = ["-pthread"],
    deps = [
        ":fork",
        ":linux",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

backtape_test(
    name = "core_test",
    deps = [
        ":memory",
        ":types",
        "@com_google_absl//absl/base:config",
        "@com_google_absl//absl/strings",
        "@com_google_googletest//:gtest",
    ],
)

backtape_test(
    name = "host_pools_test",
    deps = [
        ":memory",
        "@com_google_absl//absl/base:config",
        "@com_google_googletest//:gtest",
    ],
)

backtape_test(
    name = "threading_test",
    srcs = [
        "fork_test.cc",
        "threading_test.cc",
    ],
    deps = [
        ":cpu_count",
        ":fork",
        ":memory",
        ":thread_pool",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_googletest//:gtest",
    ],
)

backtape_library(
    name = "half",
    hdrs = ["half.h"],
    deps = [":types"],
)

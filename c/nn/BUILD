load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "distinct_variables",
    hdrs = ["distinct_variables.h"],
    deps = ["//c/autodiff"],
)

backtape_library(
    name = "optimizers",
    srcs = [
        "clipping.cc",
        "lbfgs.cc",
        "line_search.cc",
        "line_search.h",
        "moving_average.cc",
        "optimizer_groups.cc",
        "optimizer_groups.h",
        "optimizers.cc",
        "schedules.cc",
        "step_counter.h",
    ],
    hdrs = [
        "clipping.h",
        "lbfgs.h",
        "moving_average.h",
        "optimizers.h",
        "schedules.h",
    ],
    deps = [
        ":distinct_variables",
        "//c/autodiff",
    ],
)

backtape_test(
    name = "optimizers_test",
    srcs = [
        "clipping_test.cc",
        "lbfgs_test.cc",
        "moving_average_test.cc",
        "optimizer_groups_test.cc",
        "optimizers_test.cc",
        "refused_steps_test.cc",
        "row_sparse_test.cc",
        "schedules_test.cc",
    ],
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

backtape_library(
    name = "layers",
    srcs = [
        "affine.cc",
        "affine.h",
        "distribution.h",
        "initializers.cc",
        "key_value_cache.cc",
        "layer_variables.cc",
        "layer_variables.h",
        "model.cc",
    ] + glob(["*layers.cc"]),
    hdrs = [
        "initializers.h",
        "key_value_cache.h",
        "model.h",
    ] + glob(["*layers.h"]),
    deps = [
        ":distinct_variables",
        "//c/autodiff",
    ],
)

backtape_test(
    name = "layers_test",
    srcs = [
        "deferred_weights_test.cc",
        "initializers_test.cc",
        "key_value_cache_test.cc",
    ] + glob(["*layers_test.cc"]),
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

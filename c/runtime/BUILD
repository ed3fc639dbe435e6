load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "runtime",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//c/eager:eager_context",
        "//c/experimental/gradients",
        "//c/kernels/cpu:backend",
        "//c/kernels/gpu:backend",
        "//c/kernels/gpu/cuda:open_cuda_devices",
        "//c/ops",
        "@com_google_absl//absl/cleanup",
    ],
)

backtape_test(
    name = "runtime_test",
    srcs = [
        "dispatch_test.cc",
        "memory_info_test.cc",
        "user_op_test.cc",
        "variable_test.cc",
    ],
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

backtape_test(
    name = "failed_runtime_test",
    # Has the runtime call the test's function in the place of RegisterStandardGradients.
    linkopts = ["-Wl,--wrap=_ZN8backtape25RegisterStandardGradientsEPNS_16GradientRegistryE"],
    deps = ["//c/testing:tensor_matchers"],
)

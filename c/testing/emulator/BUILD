load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

backtape_library(
    name = "emulator",
    srcs = glob(["emulated_*.cc"]),
    hdrs = glob(["emulated_*.h"]),
    # For the products' inner loop.
    copts = ["-ftree-vectorize"],
    deps = [
        "//c/autodiff",
        "//c/kernels/gpu:backend",
        "//c/kernels/gpu:host_kernels",
    ],
    # Linking it is what lets BACKTAPE_DEVICE ask for it.
    alwayslink = True,
)

backtape_test(
    name = "gpu_test",
    srcs = [
        "faults_test.cc",
        "gpu_test.cc",
    ],
    env = {"BACKTAPE_DEVICE": "EMULATED"},
    deps = [
        ":emulator",
        "//:backtape",
        "//c/testing/rows",
        "@com_google_absl//absl/cleanup",
    ],
)

load("//tools:batches.bzl", "batched")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_testonly = True)

exports_files(["python_exports.lds"])

SIMULATED_BUILD = ["BACKTAPE_GPU_BUILD=simulated_build"]

# For `#pragma unroll`.
DEVICE_OPTIONS = ["-Wno-unknown-pragmas"]

backtape_library(
    name = "stand_in_headers",
    hdrs = glob(["stand_ins/**"]),
    strip_include_prefix = "stand_ins",
)

backtape_library(
    name = "machine",
    srcs = [
        "address_space.cc",
        "cub.cc",
        "cublas.cc",
        "cuda_devices.cc",
        "cuda_memory.cc",
        "cuda_streams.cc",
        "fiber.cc",
        "machine.cc",
        "skipped_call.cc",
        "thread_block.cc",
    ],
    hdrs = [
        "address_space.h",
        "fiber.h",
        "machine.h",
        "simulated_gpu.h",
        "skipped_call.h",
        "thread_block.h",
    ],
    # For the products' inner loop.
    copts = ["-ftree-vectorize"],
    deps = [
        ":stand_in_headers",
        "//c/kernels/device",
        "@com_google_absl//absl/cleanup",
    ],
)

# The backend's own sources, against the stand-ins. They only have to be right.
backtape_library(
    name = "backend",
    srcs = batched(
        name = "backend",
        sources = [
            "//c/kernels/gpu/cuda:device_sources",
            "//c/kernels/gpu/cuda:host_sources",
        ],
    ),
    copts = DEVICE_OPTIONS + ["-O1"],
    local_defines = SIMULATED_BUILD,
    deps = [
        ":machine",
        "//c/kernels/gpu/cuda:headers",
    ],
)

backtape_library(
    name = "simulator",
    srcs = [
        "peer.cc",
        "simulated_gpu.cc",
        "simulated_runtime.cc",
    ],
    hdrs = [
        "peer.h",
        "simulated_gpu.h",
        "simulated_runtime.h",
    ],
    local_defines = SIMULATED_BUILD,
    visibility = ["//:__subpackages__"],
    deps = [
        ":backend",
        "//c/autodiff",
    ],
    # Linking it is what lets BACKTAPE_DEVICE ask for it.
    alwayslink = True,
)

SIMULATED = {"BACKTAPE_DEVICE": "SIMULATED"}

# Through the public API.
backtape_test(
    name = "gpu_test",
    srcs = [
        "gpu_test.cc",
        "kernel_costs_test.cc",
    ],
    env = SIMULATED,
    deps = [
        ":simulator",
        "//:backtape",
        "//c/testing/rows",
        "@com_google_absl//absl/cleanup",
    ],
)

backtape_test(
    name = "backend_test",
    srcs = [
        "drivers_test.cc",
        "planted_faults_test.cc",
        "runtime_test.cc",
        "test_support.h",
    ],
    copts = DEVICE_OPTIONS,
    env = SIMULATED,
    local_defines = SIMULATED_BUILD,
    deps = [
        ":simulator",
        "//:backtape",
    ],
)

backtape_test(
    name = "startup_test",
    env = {"BACKTAPE_SIMULATE_CUDA": "1"},
    deps = [
        ":simulator",
        "//:backtape",
        "//c/testing/stress:failing_allocation",
    ],
)

BACKEND_SOURCES = [
    "//c/kernels/gpu:all_sources",
    "//c/kernels/gpu/cuda:all_sources",
    "//c/kernels/portable:all_sources",
]

# buildifier: disable=native-sh-test
sh_test(
    name = "mutation_test",
    srcs = ["mutation_test.sh"],
    args = ["$(rootpath :backend_test)"] + ["$(rootpaths %s)" % files for files in BACKEND_SOURCES],
    data = [":backend_test"] + BACKEND_SOURCES,
    env = SIMULATED,
    tags = ["no_sanitizer"],
)

load("//c/distributed:jobs.bzl", "job_test")
load("//tools:rules.bzl", "backtape_binary", "backtape_library", "backtape_test")
load(":archive.bzl", "merged_archive", "sealed_archive")

backtape_library(
    name = "api",
    srcs = [
        "accumulators.cc",
        "attributes.cc",
        "attributes.h",
        "blocks.cc",
        "call.cc",
        "call.h",
        "checker.cc",
        "context.cc",
        "context.h",
        "context_stack.cc",
        "conversions.h",
        "derivatives.cc",
        "devices.cc",
        "diagnosis.cc",
        "distributed.cc",
        "dlpack.cc",
        "execute.cc",
        "files.cc",
        "host_memory.cc",
        "host_memory.h",
        "images.cc",
        "indexing.cc",
        "initializers.cc",
        "layer.h",
        "layer_adapter.h",
        "layer_kinds.cc",
        "layers.cc",
        "norms.cc",
        "optimizer_options.cc",
        "optimizer_options.h",
        "optimizers.cc",
        "option_values.h",
        "schedules.cc",
        "schedules.h",
        "schemas.cc",
        "status.cc",
        "status.h",
        "strings.h",
        "tapes.cc",
        "tapes.h",
        "tensor_callback.h",
        "tensor_map.cc",
        "tensor_map.h",
        "tensors.cc",
        "tracing.cc",
        "user_data.h",
        "user_function.cc",
        "user_function.h",
        "user_gradients.cc",
        "user_ops.cc",
        "version.cc",
    ],
    visibility = ["//c:__pkg__"],
    deps = [
        "//c:c_api_header",
        "//c/autodiff",
        "//c/autodiff:gradient_checker",
        "//c/diagnosis",
        "//c/distributed",
        "//c/io",
        "//c/kernels/gpu:backend",
        "//c/kernels/gpu/cuda:cublas_search",
        "//c/nn:layers",
        "//c/nn:optimizers",
        "//c/tracing",
        "@backtape_dlpack//:dlpack",
        "@com_google_absl//absl/container:inlined_vector",
        "@com_google_absl//absl/strings:cord",
    ],
    # Nothing in the shared library refers to the functions that it is there to export.
    alwayslink = True,
)

merged_archive(
    name = "cxx_archive",
    out = "libbacktape_cxx.a",
    visibility = ["//:__subpackages__"],
    deps = [
        "//:backtape",
        "//:c_api",
    ],
)

# Some of Abseil's symbols have no version in their names, and would clash with a program's own.
sealed_archive(
    name = "archive",
    out = "libbacktape.a",
    archive = ":cxx_archive",
    prefix = "BT_",
    tags = ["no_sanitizer"],
    visibility = ["//:__subpackages__"],
)

backtape_binary(
    name = "libbacktape.so.1",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,-soname,libbacktape.so.1",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,--gc-sections",
        "-Wl,-z,defs",
        # Threads and their caches run this code until the process ends, so dlclose must keep it.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    tags = ["no_sanitizer"],
    visibility = ["//:__subpackages__"],
    deps = [":api"],
)

# A library, so that symbols_test can see which functions the tests use.
backtape_library(
    name = "test_cases",
    testonly = True,
    srcs = [
        "callbacks_test.cc",
        "context_stack_test.cc",
        "contexts_test.cc",
        "diagnosis_test.cc",
        "distributed_test.cc",
        "files_test.cc",
        "images_test.cc",
        "indexing_test.cc",
        "layers_test.cc",
        "norms_test.cc",
        "optimizers_test.cc",
        "sharing_test.cc",
        "tapes_test.cc",
        "tensors_test.cc",
        "test_support.h",
        "tracing_test.cc",
        "transforms_test.cc",
        "users_gradients_test.cc",
    ],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        "//:backtape",
        "//:c_api",
        "@backtape_dlpack//:dlpack",
        "@com_google_googletest//:gtest",
    ],
    alwayslink = True,
)

backtape_test(
    name = "c_api_test",
    srcs = ["test_support.h"],
    deps = [":test_cases"],
)

job_test(
    name = "distributed_test_on_2",
    args = ["--gtest_filter=DistributedTest.*"],
    program = ":c_api_test",
    ranks = 2,
)

backtape_library(
    name = "gpu_test_cases",
    testonly = True,
    srcs = [
        "gpu_test.cc",
        "test_support.h",
    ],
    copts = [
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    deps = [
        "//:c_api",
        "//c/testing/simulator",
        "@backtape_dlpack//:dlpack",
        "@com_google_googletest//:gtest",
    ],
    alwayslink = True,
)

backtape_test(
    name = "gpu_test",
    srcs = ["test_support.h"],
    env = {"BACKTAPE_DEVICE": "SIMULATED"},
    deps = [":gpu_test_cases"],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "symbols_test",
    size = "small",
    srcs = ["symbols_test.sh"],
    args = [
        "$(rootpath //c:c_api_distributed.h)",
        "$(rootpath :libbacktape.so.1)",
        "$(rootpath :archive)",
        "$(rootpath :cxx_archive)",
        "$(rootpath :test_cases)",
        "$(rootpath :gpu_test_cases)",
    ],
    data = [
        ":archive",
        ":cxx_archive",
        ":gpu_test_cases",
        ":libbacktape.so.1",
        ":test_cases",
        "//c:c_api.h",
        "//c:c_api_distributed.h",
    ],
    tags = ["no_sanitizer"],
)

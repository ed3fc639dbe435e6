load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "io",
    srcs = [
        "atomic_file.cc",
        "byte_source.cc",
        "byte_source.h",
        "checkpoint.cc",
        "checksum.cc",
        "checksum.h",
        "elements.cc",
        "elements.h",
        "errors.h",
        "matching.cc",
        "matching.h",
        "npy.cc",
        "npy_dtypes.cc",
        "npy_dtypes.h",
        "safetensors.cc",
        "safetensors_file.h",
        "safetensors_header.cc",
        "safetensors_header.h",
        "weights.cc",
    ],
    hdrs = [
        "atomic_file.h",
        "checkpoint.h",
        "npy.h",
        "posix.h",
        "safetensors.h",
        "weights.h",
    ],
    deps = [
        "//c/autodiff",
        "//c/core:linux",
        "@backtape_json//:json",
        "@backtape_xxhash//:xxhash",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

backtape_test(
    name = "io_test",
    srcs = [
        "checkpoint_test.cc",
        "formats_test.cc",
        "saving_test.cc",
        "test_files.h",
        "weights_test.cc",
    ],
    any_device = True,
    data = glob(["testdata/*.safetensors"]),
    deps = [
        ":io",
        "//c/testing:tensor_matchers",
    ],
)

load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")
load(":zlib.bzl", "sealed_zlib")

package(default_visibility = later_layers())

sealed_zlib(
    name = "sealed_zlib",
    functions = [
        "crc32_z",
        "inflate",
        "inflateEnd",
        "inflateInit2_",
    ],
    visibility = ["//visibility:private"],
)

backtape_library(
    name = "zlib",
    srcs = [":sealed_zlib"],
    precompiled = False,
    visibility = ["//visibility:private"],
)

backtape_library(
    name = "io",
    srcs = [
        "atomic_file.cc",
        "byte_source.cc",
        "byte_source.h",
        "catalog.cc",
        "catalog.h",
        "checkpoint.cc",
        "checksum.cc",
        "checksum.h",
        "elements.cc",
        "elements.h",
        "errors.h",
        "inflater.cc",
        "inflater.h",
        "lookalikes.cc",
        "lookalikes.h",
        "matching.cc",
        "matching.h",
        "npy.cc",
        "npy_dtypes.cc",
        "npy_dtypes.h",
        "npy_file.h",
        "npz.cc",
        "replacement.cc",
        "replacement.h",
        "safetensors.cc",
        "safetensors_file.h",
        "safetensors_header.cc",
        "safetensors_header.h",
        "shards.cc",
        "shards.h",
        "weights.cc",
        "zip_directory.cc",
        "zip_directory.h",
        "zip_member_reader.cc",
        "zip_member_reader.h",
    ],
    hdrs = [
        "atomic_file.h",
        "checkpoint.h",
        "npy.h",
        "npz.h",
        "posix.h",
        "safetensors.h",
        "weights.h",
    ],
    # So that zlib's header is not on the include path of a program that has its own.
    implementation_deps = [
        ":zlib",
        "@backtape_zlib//:headers",
    ],
    deps = [
        "//c/autodiff",
        "//c/core:linux",
        "@backtape_json//:json",
        "@backtape_xxhash//:xxhash",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

backtape_library(
    name = "test_archives",
    testonly = True,
    hdrs = ["test_archives.h"],
    deps = [
        "@backtape_zlib//:zlib",
        "@com_google_absl//absl/strings",
    ],
)

backtape_test(
    name = "io_test",
    srcs = [
        "checkpoint_test.cc",
        "formats_test.cc",
        "loading_memory_test.cc",
        "npz_test.cc",
        "saving_test.cc",
        "shards_test.cc",
        "test_files.h",
        "weights_test.cc",
    ],
    any_device = True,
    data = glob(["testdata/*.safetensors"]),
    deps = [
        ":io",
        ":test_archives",
        "//c/testing:tensor_matchers",
    ],
)

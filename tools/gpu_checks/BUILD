load("//python:rules.bzl", "backtape_python_package")
load("//tools:cuda.bzl", "NEEDS_CUDA")
load("//tools:rules.bzl", "backtape_binary")

package(default_testonly = True)

# tools/gpu_bundle gathers these two. With BACKTAPE_DEVICE=EMULATED they need no GPU.
backtape_binary(
    name = "op_table",
    srcs = [
        "enlarged_rows.cc",
        "enlarged_rows.h",
        "op_table.cc",
    ],
    tags = ["no_sanitizer"],
    deps = [
        "//:backtape",
        "//c/testing/emulator",
        "//c/testing/rows",
        "//c/testing/suites",
    ],
)

backtape_python_package(
    name = "python",
    testonly = True,
    deps = ["//c/testing/emulator"],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "no_driver_test",
    size = "small",
    srcs = ["no_driver_test.sh"],
    args = [
        "$(rootpath //examples:train_from_c)",
        "$(rootpath //:libbacktape.so)",
    ],
    data = [
        "//:libbacktape.so",
        "//examples:train_from_c",
    ],
    target_compatible_with = NEEDS_CUDA,
)

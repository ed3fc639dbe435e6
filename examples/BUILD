load("//c/distributed:jobs.bzl", "job_test")
load("//tools:rules.bzl", "SANITIZED_FOR_RELEASE", "backtape_binary", "backtape_c_test", "backtape_library", "backtape_test")

backtape_library(
    name = "classifiers",
    srcs = ["training.cc"],
    hdrs = [
        "classifiers.h",
        "training.h",
    ],
    visibility = ["//examples:__subpackages__"],
    deps = [
        "//:backtape",
        "//examples/data",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

backtape_library(
    name = "command_line",
    hdrs = ["command_line.h"],
    visibility = ["//examples:__subpackages__"],
    deps = [
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/flags:usage",
        "@com_google_absl//absl/status",
    ],
)

backtape_library(
    name = "run_file",
    srcs = ["run_file.cc"],
    hdrs = ["run_file.h"],
    visibility = ["//examples:__subpackages__"],
    deps = [
        "//:backtape",
        "@com_google_absl//absl/strings",
    ],
)

FASHION_MNIST_DEPS = [
    ":classifiers",
    ":command_line",
    ":run_file",
    "//:backtape",
    "//examples/data",
    "@com_google_absl//absl/flags:flag",
    "@com_google_absl//absl/strings",
]

backtape_binary(
    name = "fashion_mnist",
    srcs = ["fashion_mnist.cc"],
    deps = FASHION_MNIST_DEPS,
)

# The same program, in which BACKTAPE_DEVICE can ask for a simulated GPU.
backtape_binary(
    name = "simulated_fashion_mnist",
    testonly = True,
    srcs = ["fashion_mnist.cc"],
    deps = FASHION_MNIST_DEPS + ["//c/testing/simulator"],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "simulated_fashion_mnist_test",
    size = "small",
    srcs = ["fashion_mnist_test.sh"],
    args = ["$(rootpath :simulated_fashion_mnist)"],
    data = [
        "test_helpers.sh",
        ":simulated_fashion_mnist",
    ],
    env = {"BACKTAPE_DEVICE": "SIMULATED"},
    tags = [SANITIZED_FOR_RELEASE],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "fashion_mnist_test",
    size = "small",
    srcs = ["fashion_mnist_test.sh"],
    args = ["$(rootpath :fashion_mnist)"],
    data = [
        "test_helpers.sh",
        ":fashion_mnist",
    ],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "fashion_mnist_resume_test",
    size = "medium",
    srcs = ["fashion_mnist_resume_test.sh"],
    args = ["$(rootpath :fashion_mnist)"],
    data = [
        "test_helpers.sh",
        ":fashion_mnist",
    ],
)

backtape_binary(
    name = "fashion_mnist_distributed",
    srcs = ["fashion_mnist_distributed.cc"],
    deps = [
        ":classifiers",
        ":command_line",
        "//:backtape",
        "//:distributed",
        "//examples/data",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/strings",
    ],
)

job_test(
    name = "fashion_mnist_distributed_test",
    data = ["test_helpers.sh"],
    program = ":fashion_mnist_distributed",
    script = "fashion_mnist_distributed_test.sh",
)

backtape_binary(
    name = "spatial_transformer",
    srcs = ["spatial_transformer.cc"],
    deps = [
        ":classifiers",
        ":command_line",
        "//:backtape",
        "//examples/data:png",
        "@com_google_absl//absl/flags:flag",
    ],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "spatial_transformer_test",
    size = "medium",
    srcs = ["spatial_transformer_test.sh"],
    args = ["$(rootpath :spatial_transformer)"],
    data = [
        "test_helpers.sh",
        ":spatial_transformer",
    ],
)

backtape_library(
    name = "burgers_reference",
    srcs = ["burgers_reference.cc"],
    hdrs = ["burgers_reference.h"],
    precompiled = False,
)

backtape_test(
    name = "burgers_reference_test",
    size = "small",
    deps = [":burgers_reference"],
)

backtape_binary(
    name = "burgers",
    srcs = ["burgers.cc"],
    deps = [
        ":burgers_reference",
        "//:backtape",
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/flags:parse",
        "@com_google_absl//absl/flags:usage",
    ],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "burgers_test",
    size = "medium",
    srcs = ["burgers_test.sh"],
    args = ["$(rootpath :burgers)"],
    data = [":burgers"],
)

backtape_c_test(
    name = "train_from_c",
    srcs = ["train_from_c.c"],
    visibility = ["//tools/gpu_checks:__pkg__"],
    deps = ["//:c_api"],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "train_from_c_test",
    size = "small",
    srcs = ["train_from_c_test.sh"],
    args = ["$(rootpath :train_from_c)"],
    data = [":train_from_c"],
)

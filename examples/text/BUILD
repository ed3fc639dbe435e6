load("//tools:rules.bzl", "backtape_binary", "backtape_library", "backtape_test")

backtape_library(
    name = "language_model",
    srcs = [
        "fine_tuning.cc",
        "llama_config.cc",
        "projection.cc",
        "training.cc",
        "transformer.cc",
    ],
    hdrs = [
        "fine_tuning.h",
        "llama_config.h",
        "projection.h",
        "training.h",
        "transformer.h",
    ],
    deps = [
        ":arguments",
        "//:backtape",
    ],
)

backtape_library(
    name = "arguments",
    hdrs = ["arguments.h"],
    deps = [
        "@com_google_absl//absl/flags:flag",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/strings",
    ],
)

DEPS = [
    ":arguments",
    ":language_model",
    "//:backtape",
    "//examples:command_line",
    "@com_google_absl//absl/flags:flag",
]

backtape_binary(
    name = "byte_transformer",
    srcs = ["byte_transformer.cc"],
    data = ["//third_party:licenses/eigen.txt"],
    deps = DEPS + ["@bazel_tools//tools/cpp/runfiles"],
)

backtape_binary(
    name = "distilgpt2",
    srcs = ["distilgpt2.cc"],
    deps = DEPS,
)

backtape_binary(
    name = "smollm2",
    srcs = ["smollm2.cc"],
    deps = DEPS,
)

backtape_test(
    name = "transformer_test",
    size = "small",
    data = [":smollm2"],
    env = {
        "BACKTAPE_DEVICE": "CPU:0",
        "SMOLLM2": "$(rootpath :smollm2)",
    },
    deps = [
        ":language_model",
        "//c/testing:tensor_matchers",
    ],
)

# buildifier: disable=native-sh-test
sh_test(
    name = "text_test",
    size = "small",
    srcs = ["text_test.sh"],
    args = [
        "$(rootpath :byte_transformer)",
        "$(rootpath :distilgpt2)",
    ],
    data = [
        ":byte_transformer",
        ":distilgpt2",
    ],
)

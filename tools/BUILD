load(":cuda.bzl", "cuda_architectures_flag", "cuda_flag", "cuda_state")

exports_files(["environment"])

config_setting(
    name = "sanitized",
    define_values = {"backtape_sanitizer": "on"},
    visibility = ["//visibility:public"],
)

config_setting(
    name = "unbatched",
    define_values = {"backtape_batches": "off"},
    visibility = ["//visibility:public"],
)

# --no//tools:cuda builds without CUDA even where there is a toolkit.
cuda_flag(
    name = "cuda",
    build_setting_default = True,
    visibility = ["//visibility:public"],
)

# The GPUs that get machine code, such as --//tools:cuda_architectures=sm_80,sm_90.
cuda_architectures_flag(
    name = "cuda_architectures",
    build_setting_default = ["sm_90"],
    visibility = ["//visibility:public"],
)

cuda_state(
    name = "cuda_state",
    flag = ":cuda",
)

config_setting(
    name = "with_cuda",
    flag_values = {":cuda_state": "on"},
    visibility = ["//visibility:public"],
)

constraint_setting(name = "unmet")

# No platform has this. Unlike @platforms//:incompatible, it needs no download.
constraint_value(
    name = "has_cuda_toolkit",
    constraint_setting = ":unmet",
    visibility = ["//visibility:public"],
)

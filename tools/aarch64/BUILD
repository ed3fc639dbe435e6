# For tools/check_aarch64, which makes the local toolchain's compiler a cross-compiler.

platform(
    name = "platform",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:linux",
    ],
)

toolchain(
    name = "toolchain",
    tags = ["manual"],
    target_compatible_with = ["@platforms//cpu:aarch64"],
    toolchain = "@local_config_cc//:cc-compiler-k8",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

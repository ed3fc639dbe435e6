load("//tools:rules.bzl", "backtape_library", "backtape_test")

# The folders below this one in the layering; see docs/architecture.md.
package(default_visibility = [
    "//c:__pkg__",
    "//c/api:__pkg__",
    "//c/distributed:__pkg__",
    "//c/io:__subpackages__",
    "//c/nn:__subpackages__",
    "//c/testing:__subpackages__",
])

backtape_library(
    name = "autodiff",
    srcs = [
        "block_script.cc",
        "blocks.cc",
        "custom_block.cc",
        "custom_block_gradient.cc",
        "derivatives.cc",
        "devices.cc",
        "escaped_tensors.cc",
        "followed_tensors.cc",
        "forward_accumulator.cc",
        "forward_context.cc",
        "gpus.cc",
        "gradient_tape.cc",
        "host_data.cc",
        "linearity.cc",
        "memory_info.cc",
        "random.cc",
        "recomputed_block.cc",
        "recording_scope.cc",
        "runtime.cc",
        "tape_jacobian.cc",
        "tensor_lists.cc",
        "trace.cc",
        "trace_replay.cc",
        "transposer.cc",
        "variable.cc",
    ],
    hdrs = [
        "block_script.h",
        "blocks.h",
        "custom_block.h",
        "custom_block_gradient.h",
        "derivatives.h",
        "devices.h",
        "escaped_tensors.h",
        "followed_tensors.h",
        "forward_accumulator.h",
        "forward_context.h",
        "gpus.h",
        "gradient_tape.h",
        "host_data.h",
        "linearity.h",
        "memory_info.h",
        "named_variable.h",
        "random.h",
        "recomputed_block.h",
        "recording_scope.h",
        "runtime.h",
        "tape_jacobian.h",
        "tensor_lists.h",
        "trace.h",
        "trace_replay.h",
        "transposer.h",
        "variable.h",
    ],
    deps = [
        "//c/eager:eager_context",
        "//c/experimental/gradients",
        "//c/experimental/gradients/tape:tape_context",
        "//c/kernels/cpu:backend",
        "//c/kernels/cuda:backend",
        "//c/kernels/cuda:open_cuda_devices",
        "//c/ops",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/functional:function_ref",
    ],
)

backtape_test(
    name = "autodiff_test",
    srcs = [
        "gradient_tape_test.cc",
        "memory_info_test.cc",
        "user_op_test.cc",
        "variable_test.cc",
    ],
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

backtape_test(
    name = "transforms_test",
    srcs = [
        "blocks_test.cc",
        "derivatives_test.cc",
        "forward_accumulator_test.cc",
        "transform_pairs_test.cc",
        "users_gradients_test.cc",
    ],
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

backtape_test(
    name = "lost_derivatives_test",
    srcs = [
        "cut_derivatives_test.cc",
        "interrupts_test.cc",
        "other_threads_test.cc",
        "unseen_errors_test.cc",
    ],
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

backtape_library(
    name = "gradient_checker",
    srcs = ["gradient_checker.cc"],
    hdrs = ["gradient_checker.h"],
    deps = [":autodiff"],
)

backtape_test(
    name = "gradient_checker_test",
    any_device = True,
    deps = [
        "//:backtape",
        "//:gradient_matchers",
    ],
)

backtape_library(
    name = "diagnosis",
    srcs = [
        "check_numerics.cc",
        "non_finite.cc",
        "non_finite.h",
        "profiler.cc",
    ],
    hdrs = [
        "check_numerics.h",
        "profiler.h",
    ],
    deps = [
        ":autodiff",
        "//c/eager:origins",
        "@com_google_absl//absl/strings:str_format",
    ],
)

backtape_test(
    name = "diagnosis_test",
    srcs = [
        "check_numerics_test.cc",
        "profiler_test.cc",
        "tape_graph_test.cc",
    ],
    any_device = True,
    deps = [
        "//:backtape",
        "//c/testing:tensor_matchers",
    ],
)

backtape_test(
    name = "failed_runtime_test",
    # Has the runtime call the test's function in the place of RegisterStandardGradients.
    linkopts = ["-Wl,--wrap=_ZN8backtape25RegisterStandardGradientsEPNS_16GradientRegistryE"],
    deps = ["//c/testing:tensor_matchers"],
)

backtape_library(
    name = "tracing",
    srcs = [
        "trace_context.cc",
        "trace_context.h",
        "trace_fusion.cc",
        "trace_fusion.h",
        "trace_layout.cc",
        "trace_layout.h",
        "trace_plan.cc",
        "trace_plan.h",
        "traced_function.cc",
    ],
    hdrs = ["traced_function.h"],
    deps = [
        ":autodiff",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

backtape_test(
    name = "tracing_test",
    srcs = [
        "trace_plan_test.cc",
        "traced_blocks_test.cc",
        "traced_diagnosis_test.cc",
        "traced_function_signature_test.cc",
        "traced_function_test.cc",
    ],
    any_device = True,
    deps = ["//c/testing:tensor_matchers"],
)

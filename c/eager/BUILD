load("//c:layers.bzl", "LAYERS", "later_layers")
load("//tools:rules.bzl", "backtape_library", "backtape_test")

package(default_visibility = later_layers())

backtape_library(
    name = "abstract",
    srcs = [
        "abstract_tensor_handle.cc",
        "announcement.cc",
        "block_call.cc",
        "deferred_value.cc",
        "delegated_reads.cc",
        "dense_tensor.cc",
        "failure.cc",
        "following.cc",
        "host_reads.cc",
        "op_def.cc",
        "op_names.cc",
        "op_registry.cc",
        "placement.cc",
        "read_variable_op.cc",
        "row_sparse_tensor.cc",
        "trace_recording.cc",
        "traced_setting.cc",
    ],
    hdrs = [
        "abstract_context.h",
        "abstract_tensor_handle.h",
        "announcement.h",
        "block_call.h",
        "carried_function.h",
        "deferred_value.h",
        "delegated_reads.h",
        "dense_tensor.h",
        "failure.h",
        "following.h",
        "host_reads.h",
        "op_def.h",
        "op_map.h",
        "op_names.h",
        "op_registry.h",
        "owned_handles.h",
        "placement.h",
        "placing_context.h",
        "read_variable_op.h",
        "row_sparse_tensor.h",
        "thread_state.h",
        "trace_recording.h",
        "traced_handle.h",
        "traced_setting.h",
    ],
    deps = [
        "//c/core:memory",
        "//c/core:status_macros",
        "//c/core:types",
        "@com_google_absl//absl/status",
        "@com_google_absl//absl/status:statusor",
        "@com_google_absl//absl/strings",
        "@com_google_absl//absl/types:span",
    ],
)

backtape_library(
    name = "origins",
    srcs = ["origins.cc"],
    hdrs = ["origins.h"],
    local_defines = ["BACKTAPE_LIBRARY_FOLDERS=" + ",".join(['\\"c/%s/\\"' % layer for layer in LAYERS])],
    deps = [":abstract"],
)

backtape_library(
    name = "eager_context",
    srcs = [
        "eager_context.cc",
        "kernel_registry.cc",
        "variable_locks.cc",
        "variable_locks.h",
    ],
    hdrs = [
        "eager_context.h",
        "kernel_registry.h",
        "row_sparse_rules.h",
    ],
    deps = [
        ":abstract",
        "@com_google_absl//absl/container:inlined_vector",
    ],
)

backtape_library(
    name = "tape",
    srcs = [
        "backward_pass.cc",
        "backward_pass.h",
        "gradients.cc",
        "tape.cc",
        "tape_graph.cc",
        "tape_records.cc",
        "users_rules.cc",
    ],
    hdrs = [
        "deferred_gradient.h",
        "gradients.h",
        "tape.h",
        "tape_graph.h",
        "tape_records.h",
        "users_rules.h",
    ],
    # Kernels never see a tape.
    visibility = [
        "//c:__pkg__",
        "//c/autodiff:__subpackages__",
        "//c/experimental:__subpackages__",
        "//c/runtime:__subpackages__",
    ],
    deps = [
        ":abstract",
        ":origins",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/container:flat_hash_map",
    ],
)

backtape_test(
    name = "context_test",
    deps = ["//c/testing:tensor_matchers"],
)

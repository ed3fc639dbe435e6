load("//c:layers.bzl", "later_layers")
load("//tools:rules.bzl", "backtape_binary", "backtape_library", "backtape_test")
load(":jobs.bzl", "job_test")

package(default_visibility = later_layers())

exports_files(
    ["launch.sh"],
    visibility = ["//:__subpackages__"],
)

backtape_library(
    name = "distributed",
    srcs = [
        "agreement.cc",
        "channel.cc",
        "collective_ops.cc",
        "communicator.cc",
        "data_parallel.cc",
        "gradient_buckets.cc",
        "group.cc",
        "launchers.cc",
        "machine.cc",
        "mpi_library.cc",
        "mpi_session.cc",
        "progress_thread.cc",
        "replica.cc",
        "shared_state.cc",
        "transfers.cc",
    ],
    hdrs = [
        "agreement.h",
        "channel.h",
        "collective_ops.h",
        "communicator.h",
        "data_parallel.h",
        "gradient_buckets.h",
        "group.h",
        "launchers.h",
        "machine.h",
        "mpi_library.h",
        "mpi_session.h",
        "progress_thread.h",
        "replica.h",
        "shared_state.h",
        "transfers.h",
    ],
    # For the division of the gradients' sums.
    copts = ["-ftree-vectorize"],
    linkopts = ["-ldl"],
    deps = [
        "//c/autodiff",
        "//c/core:linux",
        "//c/io",
        "//c/nn:distinct_variables",
        "//c/nn:layers",
        "@com_google_absl//absl/cleanup",
        "@com_google_absl//absl/functional:function_ref",
        "@com_google_absl//absl/strings",
    ],
)

backtape_library(
    name = "test_problem",
    testonly = True,
    srcs = ["test_problem.cc"],
    hdrs = ["test_problem.h"],
    deps = [
        "//:backtape",
        "//:distributed",
    ],
)

backtape_test(
    name = "launchers_test",
    deps = [
        ":distributed",
        "//c/testing:tensor_matchers",
    ],
)

# By itself it is a world of one, without MPI.
backtape_test(
    name = "ranks_test",
    srcs = [
        "communicator_test.cc",
        "data_parallel_test.cc",
        "machine_test.cc",
    ],
    any_device = True,
    deps = [
        ":distributed",
        ":test_problem",
        "//c/testing:tensor_matchers",
    ],
)

[
    job_test(
        name = "ranks_test_on_%d" % ranks,
        program = ":ranks_test",
        ranks = ranks,
    )
    for ranks in (1, 2, 3)
]

job_test(
    name = "ranks_test_on_5",
    args = ["--gtest_filter=*.GivesAllRanksTheSameBitsOfALargeGradient"],
    program = ":ranks_test",
    ranks = 5,
)

job_test(
    name = "simulated_ranks_test_on_2",
    env = {"BACKTAPE_DEVICE": "SIMULATED"},
    program = ":ranks_test",
    ranks = 2,
)

backtape_binary(
    name = "own_mpi",
    testonly = True,
    srcs = ["own_mpi_test.cc"],
    tags = ["no_sanitizer"],
    deps = [
        ":distributed",
        "//:backtape",
        "//c/testing:tensor_matchers",
        "@backtape_openmpi//:mpi",
        "@com_google_googletest//:gtest",
    ],
)

job_test(
    name = "own_mpi_test",
    program = ":own_mpi",
    ranks = 3,
)

backtape_binary(
    name = "faulty_job",
    testonly = True,
    srcs = ["faulty_job.cc"],
    tags = ["no_sanitizer"],
    deps = [":test_problem"],
)

job_test(
    name = "faults_test",
    size = "large",
    program = ":faulty_job",
    script = "faults_test.sh",
)

# For tools/check_release.
backtape_binary(
    name = "large_transfer_check",
    srcs = ["large_transfer_check.cc"],
    tags = ["no_sanitizer"],
    deps = [
        "//:backtape",
        "//:distributed",
    ],
)

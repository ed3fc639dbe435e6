load("//tools:rules.bzl", "backtape_library")
load(":shards.bzl", "family_tests")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

backtape_library(
    name = "op_row",
    srcs = ["op_row.cc"],
    hdrs = ["op_row.h"],
    deps = ["//c/tensor"],
)

backtape_library(
    name = "rows",
    srcs = [
        "elementwise_row_makers.cc",
        "elementwise_row_makers.h",
        "op_table.cc",
        "resampling_row_makers.cc",
        "resampling_row_makers.h",
        "running_fold.cc",
        "running_fold.h",
        "scan_references.cc",
        "scan_references.h",
        "unit_axes.h",
        "window_reference.cc",
        "window_reference.h",
    ] + glob(["*_rows.cc"]),
    hdrs = ["op_table.h"],
    # Rows are mostly initialisers, which are slow to optimise and run once. Their references are
    # not what a sanitizer is there to watch.
    copts = [
        "-Og",
        "-fno-inline",
        "-fno-sanitize=all",
    ],
    deps = [
        ":gamma_reference",
        ":op_row",
        "//c/kernels/device",
        "//c/ops",
    ],
)

backtape_library(
    name = "gamma_reference",
    srcs = ["gamma_reference.cc"],
    hdrs = ["gamma_reference.h"],
)

[family_tests(name = rows.removesuffix("_rows.cc")) for rows in glob(["*_rows.cc"])]

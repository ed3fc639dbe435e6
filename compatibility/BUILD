load("//python:rules.bzl", "backtape_python_program_test")
load("//tools:rules.bzl", "backtape_c_test", "backtape_program_test")

# Every later release must build and run the programs in v1/ unchanged.

backtape_c_test(
    name = "v1_regression_c",
    srcs = ["v1/regression.c"],
    deps = ["//:c_api"],
)

[
    backtape_program_test(
        name = "v1_%s_cpp" % name,
        srcs = ["v1/%s.cc" % name],
        deps = ["//:backtape"],
    )
    for name in [
        "lstm",
        "transforms",
    ]
]

[
    backtape_python_program_test(
        name = "v1_%s_python" % name,
        srcs = ["v1/%s.py" % name],
    )
    for name in [
        "lstm",
        "transforms",
    ]
]

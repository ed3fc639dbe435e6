load("//python:rules.bzl", "backtape_python_test")
load("//tools:rules.bzl", "backtape_binary")

backtape_binary(
    name = "fit_ode",
    srcs = ["fit_ode.cc"],
    deps = ["//:backtape"],
)

backtape_python_test(
    name = "fitting_test",
    data = [
        "fit_with_scipy.py",
        ":fit_ode",
    ],
)

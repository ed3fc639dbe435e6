load(":rules.bzl", "backtape_python_package")

package(default_visibility = ["//visibility:public"])

exports_files([
    "backtape/raw_ops.pyi",
    "run_pytest.sh",
])

filegroup(
    name = "sources",
    srcs = ["backtape/py.typed"] + glob([
        "backtape/**/*.py",
        "backtape/**/*.pyi",
    ]),
)

# PYTHONPATH=bazel-bin/python/package python -c "import backtape"
backtape_python_package(name = "package")

# The same, in which BACKTAPE_DEVICE=SIMULATED asks for simulated GPUs.
backtape_python_package(
    name = "simulated_package",
    testonly = True,
    exports = "//c/testing/simulator:python_exports.lds",
    deps = ["//c/testing/simulator"],
)
